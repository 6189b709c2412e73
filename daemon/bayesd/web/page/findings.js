// The findings for and against an alarm, and those entered by hand.

import { h } from "./dom.js";
import { between, clock, counted, decibels, duration } from "./format.js";
import { note, panel, tag } from "./parts.js";

const LEAST_WEIGHT_DB = 0.05;
const [SHORTEST_SCALE_DB, LONGEST_SCALE_DB] = [10, 30];

export function findingsPanel(alarm, { findings, basis }, model) {
  const isHeld = ({ node }) => basis.source === "held" && basis.held.includes(node);
  const all = findings.map((finding) => ({ ...finding, isHeld: isHeld(finding) }));
  const isBuiltIn = alarm.raise_at === null;
  const heaviest = Math.max(...all.map((finding) => Math.abs(finding.weight_db)));
  const scale = Math.min(Math.max(heaviest, SHORTEST_SCALE_DB), LONGEST_SCALE_DB);
  const sides = Map.groupBy(all, side);
  const listed = new Set([...all.map((finding) => finding.node), ...basis.excluded]);
  const missing = model.nodes.filter((each) => each.has_evidence && !listed.has(each.node));
  const subject = isBuiltIn ? "Findings" : `Findings on ${alarm.alarm}`;
  const heading = basis.source === "last" ? "Last findings before it went silent" : subject;
  return panel("findings", heading,
    h("table.bars", ["For", "Against", "Not weighed"].filter((name) => sides.has(name)).map((name) =>
      h("tbody", { key: name, class: name === "Against" && "against" },
        h("tr",
          h("th", !isBuiltIn && name),
          h("th.number", { colspan: 2 }, name !== "Not weighed" && "Weight"),
          h("th.number", "Age"),
        ),
        sides.get(name).map((finding) => findingRow(finding, scale)),
      ),
    )),
    sides.has("No weight") && h("details",
      h("summary", `${counted(sides.get("No weight").length, "finding")} with no weight`),
      h("table.bars", h("tbody", sides.get("No weight").map((finding) => findingRow(finding, scale)))),
    ),
    missing.length > 0 && note(h("b", "No finding: "), missing.map((each) => each.node).join(", ")),
  );
}

function side({ weight_db: weight }) {
  if (weight === null) return "Not weighed";
  return Math.abs(weight) < LEAST_WEIGHT_DB ? "No weight" : weight > 0 ? "For" : "Against";
}

function findingRow({ node, state, weight_db: weight, age_s: age, entered_by: by, isHeld }, scale) {
  return h("tr", { key: `${node} ${isHeld}` },
    h("td",
      node, h("span.faint", " is "), h("b", state), " ",
      isHeld && tag("held", "unusual"), by && tag("by hand"),
    ),
    h("td.gauge", weight !== null && h("span.weight", { "--share": Math.min(Math.abs(weight) / scale, 1) })),
    h("td.number", weight !== null && decibels(weight)),
    h("td.number.faint", age === null ? "–" : duration(age)),
  );
}

export function enteredPanel({ entered, time }) {
  return entered.length > 0 && panel("entered", "Entered by hand", entered.map((each) =>
    h("p", { key: each.node },
      h("strong", `${each.node} is ${each.state}`),
      each.note && h("q", each.note),
      h("span.note", h("bdi", each.by),
        `, until ${clock(each.until, time, { seconds: false })} (${between(time, each.until)} more)`),
    ),
  ));
}
