// What would follow from other findings. All of it is violet and hatched, as nothing real is.

import { decisionView, explanationView } from "./advice.js";
import { h } from "./dom.js";
import { renderBasis } from "./evidence.js";
import { percent } from "./format.js";
import { entry, note, panel } from "./parts.js";
import { amend, current } from "./route.js";
import { hasTag } from "./tags.js";

/** A state of "" leaves the node's finding out, and null stops supposing anything of it. */
export function suppose(node, state) {
  const { supposed } = current();
  if (state === null) supposed.delete(node);
  else supposed.set(node, state);
  amend({ supposed });
}

/** With an `error`, nothing on the page is hypothetical, and the banner only offers to drop the suppositions. */
export function whatIfBanner(supposed, error) {
  return h("div.what-if", { role: "status", class: error && "rejected" },
    h("strong", error ? "What-if not applied" : "Hypothetical"),
    error ? h("span.error", error) : h("span.wide", "The hatched panels are not real. They suppose:"),
    [...supposed].map(([node, state]) =>
      h("button", { key: node, title: "Stop supposing this", onclick: () => suppose(node, null) },
        state ? `${node} is ${state}` : `no finding on ${node}`, h("span", { "aria-hidden": true }, " ×"),
      ),
    ),
    h("button.leave", { onclick: () => amend({ supposed: [] }) }, error ? "Dismiss" : "Back to live"),
  );
}

export function outcome(whatIf, detail) {
  const heading = "Hypothetical outcome";
  if (whatIf.impossible) return panel("outcome", heading, note("The model rules these findings out together."));
  const { decision, explanation } = whatIf.advice;
  return panel("outcome", heading,
    renderBasis(whatIf.basis, ", with the suppositions"),
    h("table",
      h("thead", h("tr",
        h("th", "Alarm"),
        h("th.number", whatIf.basis.source === "current" ? "Live" : "Before"),
        h("th.number", "If so"),
      )),
      h("tbody", detail.row.alarms.filter((alarm) => alarm.raise_at !== null).map((alarm) => renderRow(alarm, whatIf))),
    ),
    h("div.stack", decision && decisionView(decision), explanation && explanationView(explanation)),
  );
}

function renderRow(alarm, { baseline, probabilities, changed }) {
  const before = entry(baseline, alarm.alarm);
  const isChanged = changed.includes(alarm.alarm);
  const after = isChanged ? entry(probabilities, alarm.alarm) : before;
  const format = (probability) => (probability === null && hasTag(alarm, "no_data") ? "no data" : percent(probability));
  const isSame = percent(after) === percent(before);
  return h("tr", { key: alarm.alarm, class: isSame && "faint" },
    h("td", alarm.alarm, " ", isChanged && h("span.crossing", describeCrossing(alarm, after))),
    h("td.number.faint", format(before)),
    h("td.number", h(isSame ? "span" : "b", format(after))),
  );
}

/** It speaks only of thresholds: delays and latches also have a say in an event. */
function describeCrossing({ active, raise_at, clear_at }, probability) {
  if (active) return probability < clear_at && "low enough to clear";
  return probability >= raise_at && "high enough to raise";
}
