// The network as the daemon has laid it out, with each node's belief or finding.

import { headline, isAnythingAmiss } from "./beliefs.js";
import { h } from "./dom.js";
import { renderBasis } from "./evidence.js";
import { percent } from "./format.js";
import { label, widthOf } from "./lettering.js";
import { entry, note, panel } from "./parts.js";
import { amend } from "./route.js";

const INSET = 8;
const SMALLEST_SCALE = 0.8; // below which it scrolls instead
const FRAME = 80; // of the window's width, around the drawing
const ARROW = 6;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const edgeLayers = new WeakMap();

export function networkPanel(scene, isWhole) {
  const { model, detail, basis, shown, whatIf, node: chosen } = scene;
  const hasNoData = !whatIf && !detail.row.has_data && basis.source === "current";
  const { width, height, boxes, edges } = model.layout;
  const tabStop = entry(boxes, chosen) ? chosen : model.nodes[0].node;
  const context = { ...scene, isAmiss: isAnythingAmiss(scene) };
  if (!edgeLayers.has(model)) edgeLayers.set(model, h("g.edges", edges.map(edgeView)));
  return panel("network", whatIf ? "Hypothetical network" : "Network",
    width * SMALLEST_SCALE > innerWidth - FRAME && h("div.choices",
      h("button", { "aria-pressed": isWhole, onclick: () => amend({ whole: !isWhole }) }, "Fit width"),
    ),
    h("div.canvas",
      h("svg", {
        viewBox: `0 0 ${width} ${height}`,
        "--widest": `${width}px`,
        "--narrowest": `${isWhole ? 0 : width * SMALLEST_SCALE}px`,
        role: "group",
        "aria-label": "Nodes. The arrow keys move between them.",
        onkeydown: (event) => step(event, boxes),
      },
        edgeLayers.get(model),
        h("g.edges.chosen", edges.filter((edge) => [edge.parent, edge.child].includes(chosen)).map(edgeView)),
        model.nodes.map((node) => nodeView(node, boxes[node.node], context, node.node === tabStop)),
      ),
    ),
    !shown.beliefs && note(model.nodes[0].priors
      ? "There are no beliefs, as the model rules these findings out together."
      : "This model is too large for a belief on every node, so only findings are shown."),
    shown.beliefs && !whatIf &&
      (hasNoData ? note("With no data, these figures are the model's expectation, not a diagnosis.") : renderBasis(basis)),
    h("p.legend",
      [["finding", "has a finding"], ["inferred", "inferred"], ["missing", "no finding from its sensor"],
        ["unusual", "unusual"]].map(([kind, meaning]) => h("span", h(`span.swatch.${kind}`), meaning)),
    ),
  );
}

export function reveal(name) {
  const view = [...document.querySelectorAll(".node")].find((each) => each.dataset.node === name);
  const canvas = view?.closest(".canvas");
  if (!canvas) return null;
  const [inner, outer] = [view.getBoundingClientRect(), canvas.getBoundingClientRect()];
  const excess = (start, end) => Math.min(inner[start] - outer[start], 0) + Math.max(inner[end] - outer[end], 0);
  canvas.scrollBy(excess("left", "right"), excess("top", "bottom"));
  return view;
}

function inspect(node) {
  amend({ node });
  document.querySelector(".inspector").scrollIntoView({ block: "nearest" });
}

function edgeView({ points: [start, ...rest] }) {
  let [x0, y0] = start;
  const curves = rest.map(([x, y], index) => {
    const end = index === rest.length - 1 ? x - ARROW : x;
    const curve = `C${(x0 + end) / 2},${y0} ${(x0 + end) / 2},${y} ${end},${y}`;
    [x0, y0] = [x, y];
    return curve;
  });
  return h("path", { d: `M${start}${curves.join("")}H${x0}m-5,-3.5l5,3.5l-5,3.5` });
}

function nodeView(node, { x, y, width, height }, context, isTabStop) {
  const { detail, basis, shown, whatIf, isAmiss, node: chosen } = context;
  const { state, probability, hasFinding, isUnusual } = headline(node, shown);
  const isSupposed = whatIf?.supposed.has(node.node);
  const byHand = detail.entered.some((each) => each.node === node.node);
  const alarm = !whatIf && detail.row.alarms.find((a) => a.active && node.alarms.includes(a.alarm));
  const source = isSupposed ? "supposed" : byHand ? "by hand" : basis.held.includes(node.node) ? basis.source : "";
  const figure = hasFinding && (source || probability === 1 || probability === null) ? source : percent(probability);
  // A bare "true" on a node that is probably false would mislead at a glance.
  const [value, aside] = state === "true" && !hasFinding ? [figure, isSupposed ? source : ""] : [state ?? "", figure];
  const inner = width - 2 * INSET;
  const description = `${node.node}: ${state ?? "unknown"} ${figure}${hasFinding ? " (finding)" : ""}`;
  return h("g.node", {
    key: node.node,
    class: [
      hasFinding ? "finding" : node.has_evidence && "missing",
      isSupposed ? "supposed" : isAmiss && isUnusual && (alarm ? `alarmed ${alarm.severity}` : "unusual"),
    ],
    transform: `translate(${x} ${y})`,
    role: "button",
    tabindex: isTabStop ? 0 : -1,
    "data-node": node.node,
    "aria-label": description,
    "aria-pressed": node.node === chosen,
    onclick: () => inspect(node.node),
  },
    h("title", description),
    h("rect.ring", { x: -3, y: -3, width: width + 6, height: height + 6, rx: 8 }),
    h("rect.box", { width, height, rx: 5 }),
    label("text.name", { x: INSET, y: 17 }, node.node, inner),
    label("text.value", { x: INSET, y: 33 }, value, inner - widthOf(aside) - 4),
    h("text.figure", { x: width - INSET, y: 33 }, aside),
    !hasFinding && h("rect.belief", { x: INSET, y: height - 7, width: inner * probability, height: 3 }),
  );
}

/** An arrow key chooses the nearest node that way. */
function step(event, boxes) {
  const from = entry(boxes, event.target.dataset.node);
  const isPress = event.key === "Enter" || event.key === " ";
  if (!from || event.altKey || !(isPress || event.key in DIRECTIONS)) return;
  event.preventDefault();
  let [nearest, least] = [event.target.dataset.node, Infinity];
  for (const [name, box] of isPress ? [] : Object.entries(boxes)) {
    const [[right, down], dx, dy] = [DIRECTIONS[event.key], box.x - from.x, box.y - from.y];
    const distance = 100 * Math.abs(dx) + Math.abs(dy);
    if (dx * right + dy * down > 0 && (right || !dx) && distance < least) [nearest, least] = [name, distance];
  }
  amend({ node: nearest });
  reveal(nearest).focus();
}
