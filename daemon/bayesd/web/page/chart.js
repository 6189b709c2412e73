// An alarm's probability over time, with its thresholds. Each point holds until the next.

import { tone } from "./alarms.js";
import { h } from "./dom.js";
import { clock, percent } from "./format.js";
import { entry, panel } from "./parts.js";
import { amend } from "./route.js";
import { hasTag } from "./tags.js";

const MINUTE = 60_000;
const SPANS = new Map([["15m", 15 * MINUTE], ["1h", 60 * MINUTE], ["6h", 360 * MINUTE], ["all", Infinity]]);
const SHORTEST = 2 * MINUTE;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE);
const DAY = 1440 * MINUTE;
const MOST_TICKS = 4;
const LABEL_HEIGHT = 0.12; // as a share of the plot's

export function chartPanel({ trail, time, row }, chosen, wantedSpan) {
  const alarm = [chosen, ...row.alarms].find((each) => each.raise_at !== null);
  if (!alarm || !trail.length || (hasTag(alarm, "no_data") && trail.length < 2)) return null;
  const current = hasTag(alarm, "no_data") ? null : alarm.probability;
  const points = trail.map(([at, levels]) => [Date.parse(at), entry(levels, alarm.alarm)]);
  const end = Date.parse(time);
  const span = SPANS.has(wantedSpan) ? wantedSpan : spanShowing(alarm.since ? end - Date.parse(alarm.since) : 0);
  const length = Math.min(Math.max(end - points[0][0], SHORTEST), SPANS.get(span));
  const x = (at) => Math.min(Math.max(100 - (100 * (end - at)) / length, 0), 100);
  const runs = stretches(points, end, x);
  const clearLabel = Math.min(alarm.clear_at, alarm.raise_at - LABEL_HEIGHT);
  return panel("chart", `Probability of ${alarm.alarm}${getQualifier(alarm)}`,
    h("svg.plot", { class: tone(alarm), role: "img", "aria-label": `Now ${percent(current)}` },
      [0, 0.5, 1].map((level) => [rule("grid", level), h("text.level", { x: -6, y: y(level) }, percent(level))]),
      ticks(end - length, end).map((at) => [
        h("line.grid", { x1: `${x(at)}%`, x2: `${x(at)}%`, y1: 0, y2: "100%" }),
        h("text.time", { x: `${x(at)}%`, y: "100%", dy: 16 }, clock(at, length < DAY ? at : end, { seconds: false })),
      ]),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        h("path.area", { d: runs.map((run) => `M${run[0][0]},100L${run.join(" ")}V100Z`).join("") }),
        h("path.trace", { d: runs.map((run) => `M${run.join(" ")}`).join("") }),
      ),
      current !== null && h("circle.now", { cx: "100%", cy: y(current), r: 3.5 }),
      rule("threshold", alarm.raise_at),
      rule("threshold.clears", alarm.clear_at),
      h("text", { x: "100%", dx: 6, y: y(alarm.raise_at) }, `raise ${percent(alarm.raise_at)}`),
      h("text", { x: "100%", dx: 6, y: y(clearLabel) }, `clear ${percent(alarm.clear_at)}`),
    ),
    h("div.choices", { role: "group", "aria-label": "Time shown" }, [...SPANS.keys()].map((name) =>
      h("button", { "aria-pressed": name === span, onclick: () => amend({ span: name }) }, name),
    )),
  );
}

function getQualifier(alarm) {
  if (hasTag(alarm, "no_data")) return ", which has no data now";
  return hasTag(alarm, "held", "degraded") ? ", without held findings" : "";
}

/** At least an hour, and enough to show what led up to a raise this long ago. */
const spanShowing = (age) => ["1h", "6h", "all"].find((name) => SPANS.get(name) > 1.5 * age);

const y = (level) => `${100 * (1 - level)}%`;

const rule = (kind, level) => h(`line.${kind}`, { x1: 0, x2: "100%", y1: y(level), y2: y(level) });

/** The corners of each unbroken stretch. A time of impossible findings is a gap. */
function stretches(points, end, x) {
  const runs = [[]];
  points.forEach(([at, level], index) => {
    const until = points[index + 1]?.[0] ?? end;
    if (level === null) runs.push([]);
    else if (x(until) > 0) runs.at(-1).push([x(at), 100 - 100 * level], [x(until), 100 - 100 * level]);
  });
  return runs.filter((run) => run.length);
}

/** At round times in the browser's zone. */
function ticks(start, end) {
  const least = (end - start) / MOST_TICKS;
  const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = new Date(end).getTimezoneOffset() * MINUTE;
  const first = Math.ceil((start - offset) / step) * step + offset;
  return Array.from({ length: Math.floor((end - first) / step) + 1 }, (_, index) => first + index * step);
}
