// Names the evidence behind a view, and says why an asset is not fully diagnosed.

import { h } from "./dom.js";
import { percent } from "./format.js";

const SOURCES = {
  current: "current findings",
  held: "current and held findings",
  last: "the last findings before it went silent",
};

/** `suffix` continues the first sentence. */
export function renderBasis({ source, held, excluded, includes_earlier_steps: isTemporal }, suffix = "") {
  return h("p.note.basis",
    "Based on ", h("b", SOURCES[source]), `${suffix}.`,
    source === "held" && held.length > 0 && ` Held: ${held.join(", ")}.`,
    excluded.length > 0 && ` Left out as conflicting: ${excluded.join(", ")}.`,
    isTemporal && " Readings from earlier time steps count too.",
  );
}

export function renderAlarmBasis(alarm, { basis, probability, findings }) {
  if (probability === null) return findings.length > 0 && renderBasis(basis);
  return renderBasis(basis, `, which give ${alarm.alarm} ${percent(probability)}`);
}

export function formatConflict({ conflict, blocked_alarms: blocked }) {
  const findings = Object.entries(conflict).map(([node, state]) => `${node} is ${state}`).join(", ");
  return `${findings}. ${blocked.length ? `Blocked: ${blocked.join(", ")}. Other alarms work.` : "No alarm is blocked."}`;
}

export function renderDiagnosisBanner(row) {
  if (row.impossible) {
    return h("p.banner.cut-off", h("strong", "The model rules these findings out together: "), formatConflict(row));
  }
  return !row.has_data && h("p.banner.cut-off",
    h("strong", "No data. "), "This asset has no current reading that an alarm can use.",
  );
}
