// One node's states, each of which can be supposed.

import { h } from "./dom.js";
import { percent } from "./format.js";
import { reveal } from "./network.js";
import { entry, meter, note, panel, tag } from "./parts.js";
import { amend } from "./route.js";
import { suppose } from "./whatif.js";

const optionLists = new WeakMap();

export function inspector(scene) {
  const { model } = scene;
  const node = model.nodes.find((each) => each.node === scene.node);
  if (!optionLists.has(model)) {
    const names = model.nodes.map((each) => each.node).sort(new Intl.Collator([], { numeric: true }).compare);
    optionLists.set(model, names.map((name) => h("option", { key: name, value: name }, name)));
  }
  return panel("inspector", "What if…",
    h("select", { "aria-label": "Node", value: node?.node ?? "", onchange: choose },
      h("option", { value: "" }, "Choose a node"),
      optionLists.get(model),
    ),
    node ? statesOf(node, scene) : note("Suppose a state for any node, and see what follows. Nothing real changes."),
  );
}

function choose({ target }) {
  amend({ node: target.value });
  reveal(target.value);
}

function statesOf({ node, states, settable }, { detail, basis, shown, whatIf }) {
  const [finding, belief] = [entry(detail.explained.findings, node), entry(shown.beliefs, node)];
  const option = (state, ...content) => {
    const isSupposed = whatIf?.supposed.get(node) === state;
    const onclick = () => suppose(node, isSupposed ? null : state);
    return h("button.option", { key: state, disabled: !settable, "aria-pressed": isSupposed, onclick }, content);
  };
  return [
    note(settable ? "Pick a state to suppose it." : "In so large a model, only a node with a sensor can be set."),
    h("div.options",
      states.map((state) => option(state,
        h("span", state, " ", state === finding && tag(basis.held.includes(node) ? `${basis.source} finding` : "finding")),
        belief && [meter(belief[state]), h("span.chance", percent(belief[state]))],
      )),
      finding && option("", h("span", "Without its finding")),
    ),
  ];
}
