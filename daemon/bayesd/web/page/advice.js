// What to do about an alarm, and what may be behind it.

import { h } from "./dom.js";
import { amount, percent, statement } from "./format.js";
import { meter, note, panel } from "./parts.js";

const NOTABLE_RISE = 1.5; // a cause that has risen less than this is greyed
const PARTS = {
  explanation: "the likeliest explanation",
  causes: "the causes",
  check_next: "the next check",
  disagrees: "sensors that disagree",
  decision: "the action",
  doubt: "the credible interval",
};

export function actionPanel(alarm, { advice, runbook }) {
  const { decision, check_next: next, disagrees, doubt, omitted } = advice;
  const isNews = next && next.node !== decision?.check_first?.node;
  const content = [
    decision && decisionView(decision),
    isNews && remark("Most informative check", next.summary ?? next.node, `${next.bits.toFixed(2)} bits`),
    disagrees.map(dissent),
    doubt && note(`Given the history behind the model, it is 90% sure of ${doubt.interval.map(percent).join(" to ")}.`),
    /^https?:\/\//i.test(runbook) &&
      h("a.button", { href: runbook, target: "_blank", rel: "noreferrer" }, "Open the runbook"),
    omitted.length > 0 && note(`Too costly for this model: ${omitted.map((part) => PARTS[part]).join(", ")}.`),
  ];
  return content.flat().some(Boolean) && panel("action", "What to do", content);
}

export function decisionView({ action, summary, expected_costs, check_first: first }) {
  const costs = Object.entries(expected_costs).sort(([, one], [, other]) => one - other);
  const dearest = Math.max(...costs.map(([, cost]) => Math.abs(cost))) || 1;
  return [
    h("p.verdict", summary),
    h("table.bars",
      h("thead", h("tr", h("th", "Action"), h("th.number", { colspan: 2 }, "Expected cost"))),
      h("tbody", costs.map(([name, cost]) =>
        h("tr", { key: name, class: name === action && "best" },
          h("td", name), h("td.gauge", meter(Math.abs(cost) / dearest)), h("td.number", amount(cost)),
        ),
      )),
    ),
    first && remark(
      first.worth > first.cost ? "Check first" : "Not worth checking first",
      first.summary ?? first.node,
      `saves ${amount(first.worth)} on average, and costs ${amount(first.cost)}`,
      first.worth <= first.cost && "dismissed",
    ),
  ];
}

export function causesPanel({ explanation, causes }) {
  return (explanation || causes.length > 0) && panel("causes", "Likeliest explanation",
    explanation && explanationView(explanation),
    causes.length > 0 && h("table.bars",
      h("thead", h("tr",
        h("th", "Each cause on its own"), h("th.number", { colspan: 2 }, "Now"), h("th.number", "Usually"),
      )),
      h("tbody", causes.map(({ node, state, probability, prior }) =>
        h("tr", { key: `${node}=${state}`, class: probability < NOTABLE_RISE * prior && "faint" },
          h("td", statement(node, state)),
          h("td.gauge", meter(probability)),
          h("td.number", percent(probability)),
          h("td.number.faint", percent(prior)),
        ),
      )),
    ),
  );
}

export function explanationView({ states, probability }) {
  const unusual = Object.entries(states).map((pair) => statement(...pair));
  return h("p.explanation",
    h("strong", unusual.join(" and ") || "Nothing unusual"),
    h("span.faint", `${unusual.length ? ", and nothing else" : ""}: ${percent(probability)}`),
  );
}

function dissent({ sensor, findings, probability }) {
  const says = Object.entries(findings).map(([node, state]) => `${node} is ${state}`);
  const detail = `it says ${says.join(" and ")}, which the others give ${percent(probability)}`;
  return remark("Disagrees with the other sensors", sensor, detail, "unusual");
}

function remark(heading, subject, detail, tone = null) {
  return h("p.remark", { class: tone },
    h("span.lead", heading), h("strong", subject), h("span.faint", ` (${detail})`),
  );
}
