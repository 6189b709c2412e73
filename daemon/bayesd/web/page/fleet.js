// The fleet, with the worst first.

import { gauge, isInhibited, isPending, isStanding, severity, stateTags, tone } from "./alarms.js";
import { PAGE_ROWS } from "./api.js";
import { h } from "./dom.js";
import { formatConflict } from "./evidence.js";
import { between, count, counted } from "./format.js";
import { historyPanel } from "./history.js";
import { labels, tag } from "./parts.js";
import { amend, link } from "./route.js";

export function fleetView(data, route, isOffline) {
  const { fleet, history } = data;
  // The rows answer an earlier request, and must not pass for the result of this one.
  const isUnanswered = isOffline && (route.find !== data.route.find || route.page !== data.route.page);
  return [
    h("div.heading", headline(fleet), search(route)),
    h("div.fleet",
      h("section.panel.assets", { "aria-label": "Assets, worst first" },
        isUnanswered ? h("p.empty", "No results: searching and paging need bayesd, which does not answer.") : [
          fleet.rows.length
            ? h("ol", fleet.rows.map((row) => assetRow(row, fleet.time)))
            : h("p.empty", whyEmpty(fleet, data.route)),
          pager(fleet, data.route),
        ],
      ),
      historyPanel("Latest events", history, fleet.time, { withAssets: true }),
    ),
  ];
}

function headline({ assets, active, attention, no_data: noData, conflicting }) {
  const needing = `${counted(attention, "asset")} ${attention === 1 ? "needs" : "need"} attention`;
  const alarms = attention ? needing : active ? "No alarm needs attention" : "No active alarms";
  const undiagnosed = [
    noData && `${count(noData)} with no data`,
    conflicting && `${count(conflicting)} with conflicting findings`,
  ];
  return h("div",
    h("h1", [alarms, ...undiagnosed].filter(Boolean).join(", ")),
    h("p.note", `${count(active)} of ${counted(assets, "asset")} in alarm`),
  );
}

function search(route) {
  return h("input", {
    id: "find",
    type: "search",
    value: route.find,
    maxlength: 200,
    placeholder: "Find an asset, label, alarm or tag",
    "aria-label": "Find an asset, label, alarm or tag",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: (event) => amend({ find: event.target.value, page: 1 }),
  });
}

function whyEmpty(fleet, route) {
  if (!fleet.assets) return "No asset has reported yet.";
  return fleet.matching ? "This page is past the end." : `Nothing matches “${route.find}”.`;
}

function assetRow(row, now) {
  const alarms = row.alarms.filter((alarm) => isStanding(alarm) || alarm.effective_probability !== null);
  const withoutData = row.alarms_without_data;
  return h("li", { key: row.asset },
    h("a.row", { href: link({ asset: row.asset }), class: tone(row.alarms[0]) },
      h("span.who", h("strong.name", row.asset), labels(row)),
      h("span.lines",
        alarms.map((alarm) => alarmLine(alarm, now)),
        row.impossible && h("span.gap", tag("conflict", "unusual"), " ", formatConflict(row)),
        !row.has_data && h("span.gap", tag("no data", "unusual"), " No usable reading"),
        row.has_data && withoutData.length > 0 && h("span.gap", tag("no data"), ` for ${withoutData.join(", ")}`),
      ),
    ),
  );
}

function alarmLine(alarm, now) {
  const summary = alarm.active ? alarm.summary : isStanding(alarm) ? alarm.alarm : `nearest: ${alarm.alarm}`;
  return h("span.line", { key: alarm.alarm, class: [...tone(alarm), !alarm.active && "quiet"] },
    h("span.level", severity(alarm) || getInactiveLevel(alarm)),
    h("span.what",
      h("span.summary", summary),
      alarm.alarm === "sensor_lost" && h("span.faint", alarm.sensors.map((each) => each.sensor).join(", ")),
      stateTags(alarm, now),
    ),
    h("span.lasted", alarm.since && between(alarm.since, now)),
    gauge(alarm),
  );
}

function getInactiveLevel(alarm) {
  if (isPending(alarm)) return alarm.severity;
  return alarm.effective_probability === null || isInhibited(alarm) ? "–" : "ok";
}

function pager({ matching, rows }, { page }) {
  const last = Math.max(Math.ceil(matching / PAGE_ROWS), 1);
  const first = (page - 1) * PAGE_ROWS;
  const turn = (text, to) =>
    h("button", { key: text, disabled: to === page, onclick: () => amend({ page: to }) }, text);
  return (last > 1 || page > 1) && h("nav.pager", { "aria-label": "Pages" },
    h("span", rows.length > 0 && `${count(first + 1)}–${count(first + rows.length)} of ${count(matching)}`),
    turn("First", 1),
    turn("Previous", Math.min(Math.max(page - 1, 1), last)),
    turn("Next", Math.min(page + 1, last)),
  );
}
