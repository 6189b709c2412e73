// Events, newest first.

import { h } from "./dom.js";
import { clock, percent } from "./format.js";
import { note, panel } from "./parts.js";
import { link } from "./route.js";

export function historyPanel(heading, entries, now, { withAssets = false, alarms = [] } = {}) {
  const items = entries.map((entry) =>
    h("li", { key: [entry.time, entry.asset, entry.alarm, entry.event].join("/") },
      h("time", { datetime: entry.time, title: entry.time }, clock(entry.time, now)),
      h("span.what",
        withAssets && [h("a", { href: link({ asset: entry.asset }) }, entry.asset), " "],
        `${entry.alarm} `,
        h(entry.event === "raised" ? "strong" : "span", entry.event),
        entry.by && [" by ", h("bdi", entry.by)],
        entry.note && h("q", entry.note),
      ),
      h("span.chance", entry.probability !== null && percent(entry.probability)),
    ),
  );
  const isRaiseListed = ({ alarm }) => entries.some((entry) => entry.alarm === alarm && entry.event === "raised");
  const unlisted = alarms.filter((alarm) => alarm.since && !isRaiseListed(alarm));
  return panel("history", heading,
    items.length > 0 && h("ol", items),
    unlisted.map(({ alarm, since }) => note(`${alarm} was raised at ${clock(since, now)}. That event is not listed.`)),
    items.length + unlisted.length === 0 && note("No event is on record."),
  );
}
