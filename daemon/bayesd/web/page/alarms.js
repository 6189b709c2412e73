// An alarm's state. Only an active one has colour, and only one that needs attention is filled with it.

import { h } from "./dom.js";
import { between, percent } from "./format.js";
import { meter, panel, tag } from "./parts.js";
import { amend } from "./route.js";
import { describeTags, hasTag } from "./tags.js";

const HAS_ROOM = matchMedia("(min-width: 701px)").matches;

export const tone = (alarm) => (alarm.active ? [alarm.severity, alarm.attention && "attention"] : []);

export const isPending = (alarm) => !alarm.active && hasTag(alarm, "pending", "paused", "confirming");

export const isInhibited = (alarm) => hasTag(alarm, "incomplete_window", "neighbours_lost");

export const isStanding = (alarm) =>
  alarm.active || isPending(alarm) || isInhibited(alarm) || hasTag(alarm, "shelved", "closed");

export function gauge({ effective_probability: probability, raise_at: threshold }) {
  return probability !== null && [h("span.chance", percent(probability)), meter(probability, threshold)];
}

export function severity(alarm) {
  return alarm.active && h("span.severity", { class: tone(alarm) }, alarm.severity);
}

export function stateTags(alarm, now) {
  return describeTags(alarm, now).map(([word, meaning]) => h("span.tag", { key: word, title: meaning }, word));
}

export function alarmsPanel({ row, time }, chosen, basis) {
  const qualifier = basis.source !== "current" && row.has_data && ", on current findings";
  const cards = (alarms) => alarms.map((alarm) => card(alarm, alarm === chosen, time));
  const standing = row.alarms.filter(isStanding);
  const quiet = row.alarms.filter((alarm) => !isStanding(alarm) && alarm.raise_at !== null);
  return panel("alarms", "Alarms",
    cards(standing),
    !standing.some((alarm) => alarm.active) && h("p.verdict", getVerdict(row)),
    quiet.length > 0 &&
      h("details", { open: HAS_ROOM }, h("summary", `${quiet.length} not active`, qualifier), cards(quiet)),
  );
}

function getVerdict({ status, alarms_without_data: withoutData }) {
  if (status === "no_data") return "No data";
  if (status === "conflict") return "Conflicting findings";
  return withoutData.length ? `No active alarm; no data for ${withoutData.join(", ")}` : "No active alarm";
}

function renderLostSensors({ sensors }) {
  return [...Map.groupBy(sensors, (each) => each.reason)].map(([reason, group]) =>
    h("span.state.lost", { key: reason }, h("span", h("b", group.map((each) => each.sensor).join(", ")), `: ${reason}`)),
  );
}

function card(alarm, isChosen, now) {
  const choose = () => amend({ alarm: alarm.alarm });
  return h("button.alarm", { key: alarm.alarm, class: tone(alarm), "aria-pressed": isChosen, onclick: choose },
    h("span.summary", alarm.active ? alarm.summary : alarm.alarm),
    gauge(alarm),
    alarm.active && h("span.state",
      severity(alarm),
      h("span", alarm.alarm, alarm.since && `, for ${between(alarm.since, now)}`),
    ),
    renderLostSensors(alarm),
    describeTags(alarm, now).map(([label, meaning]) =>
      h("span.state", { key: label }, tag(label), (isChosen || isStanding(alarm)) && h("span", meaning)),
    ),
  );
}
