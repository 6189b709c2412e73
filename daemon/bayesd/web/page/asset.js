// One asset. The panels that explain an alarm follow the chosen one, which at first is the worst.

import { actionPanel, causesPanel } from "./advice.js";
import { alarmsPanel } from "./alarms.js";
import { chartPanel } from "./chart.js";
import { h } from "./dom.js";
import { renderAlarmBasis, renderDiagnosisBanner } from "./evidence.js";
import { enteredPanel, findingsPanel } from "./findings.js";
import { historyPanel } from "./history.js";
import { inspector } from "./inspector.js";
import { networkPanel } from "./network.js";
import { entry, labels } from "./parts.js";
import { link, settings } from "./route.js";
import { sensorsPanel } from "./sensors.js";
import { outcome, whatIfBanner } from "./whatif.js";

export function assetView(data, route, fleetLink, isOffline) {
  const { detail, model, history, refusal } = data;
  const heading = h("div.heading.of-asset",
    h("a.back", { href: fleetLink }, "‹ Fleet"),
    h("h1", route.asset),
    detail && labels(detail.row),
  );
  if (refusal) {
    const plain = route.alarm && h("a", { href: link({ asset: route.asset }) }, "Show its worst alarm");
    return [heading, h("p.empty", "bayesd says: ", refusal, " ", plain)];
  }
  const alarm = detail.row.alarms.find((each) => each.alarm === detail.alarm);
  const reasons = entry(detail.reasons, alarm.alarm);
  // What is marked as hypothetical is always what was fetched as such.
  const isOutdated = `${settings(route.supposed)}` !== `${settings(data.route.supposed)}`;
  const error = isOutdated ? isOffline && "bayesd does not answer" : data.whatIf?.refusal;
  const isHypothetical = route.supposed.size > 0 && data.whatIf && !data.whatIf.refusal && !error;
  const whatIf = isHypothetical ? { ...data.whatIf, supposed: data.route.supposed } : null;
  const basis = whatIf?.basis ?? reasons.basis;
  const scene = { model, detail, whatIf, basis, shown: whatIf ?? detail.explained, node: route.node };
  return [
    heading,
    renderDiagnosisBanner(detail.row),
    renderAlarmBasis(alarm, reasons),
    h("div.diagnosis",
      h("div.stack", alarmsPanel(detail, alarm, reasons.basis), enteredPanel(detail)),
      h("div.stack", actionPanel(alarm, reasons), causesPanel(reasons.advice)),
      h("div.stack", findingsPanel(alarm, reasons, model), chartPanel(detail, alarm, route.span)),
    ),
    h("div.exploration", { class: whatIf && "hypothetical" },
      networkPanel(scene, route.whole),
      inspector(scene),
      whatIf && outcome(whatIf, detail),
    ),
    h("div.records",
      sensorsPanel(detail),
      historyPanel("Alarm history", history, detail.time, { alarms: detail.row.alarms }),
    ),
    h("p.note", `Model ${detail.model}`),
    route.supposed.size > 0 && (whatIf || error) && whatIfBanner(whatIf?.supposed ?? route.supposed, error),
  ];
}
