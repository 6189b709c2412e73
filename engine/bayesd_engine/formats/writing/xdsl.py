"""XDSL for GeNIe, which wants parents first, plain identifiers, and a noisy-MAX's normal state last."""

import json
import re
from collections.abc import Iterator
from html import escape

from bayesd_engine.errors import ModelError
from bayesd_engine.formats import genie
from bayesd_engine.formats.writing.values import duration, idle_states, keeps_its_form, spelt
from bayesd_engine.model.node import Node, NoisyMax
from bayesd_engine.network import Network

HALF_WIDTH, HALF_HEIGHT, GRID_COLUMNS = 50, 20, 8


def write_xdsl(network: Network) -> str:
    if network.linking and any(map(keeps_its_form, network.nodes.values())):
        raise ModelError("a temporal model with so large a noisy-MAX can be written only as .toml")
    places = {name: place for place, name in enumerate(network.nodes)}
    in_order = all(places[p] < places[name] for name, node in network.nodes.items() for p in node.parents)
    turned = {name for name, node in network.nodes.items() if keeps_its_form(node) and not _descends(node)}
    originals = [
        genie.turned(network.nodes[name], turned) for name in (places if in_order else network.parents_first)
    ]
    names = dict(
        zip(
            (node.name for node in originals), genie.identifiers(node.name for node in originals), strict=True
        )
    )
    nodes = [genie.renamed(node, names, genie.identifiers(node.states)) for node in originals]
    fits = (
        in_order
        and not turned
        and [(n.name, n.states) for n in nodes] == [(n.name, n.states) for n in originals]
    )

    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<smile version="1.0" id="Network" numsamples="10000">',
        *([f"\t<properties>{step}</properties>"] if (step := _step(network)) else []),
        "\t<nodes>",
    ]
    for node, was in zip(nodes, originals, strict=True):
        original = {
            "name": was.name,
            "states": was.states,
            "place": places[was.name],
            "turned": was.name in turned,
        }
        lines += (
            f"\t\t{line}"
            for line in _definition(node, "" if fits else json.dumps(original), bool(network.linking))
        )
    lines += [
        "\t</nodes>",
        *_transitions(nodes),
        "\t<extensions>",
        '\t\t<genie version="1.0" app="bayesd" name="Network">',
    ]
    lines += (f"\t\t\t{line}" for line in _comment(network.description))
    for place, node in enumerate(nodes):
        lines += (f"\t\t\t{line}" for line in _drawing(node, place))
    return "\n".join([*lines, "\t\t</genie>", "\t</extensions>", "</smile>", ""])


def _step(network: Network) -> str:
    return f'<property id="{genie.STEP}">{duration(network.step)}</property>' if network.step else ""


def _transitions(nodes: list[Node]) -> list[str]:
    tables = [
        f'\t\t<cpt id="{node.name}" order="1"><parents>{" ".join(node.previous)}</parents>'
        f"<probabilities>{spelt(node.transition.ravel().tolist(), ' ')}</probabilities></cpt>"
        for node in nodes
        if node.transition is not None
    ]
    return ['\t<dynamic numslices="10">', *tables, "\t</dynamic>"] if tables else []


def _descends(node: Node) -> bool:
    return isinstance(node.distribution, NoisyMax) and node.distribution.descending


def _definition(node: Node, original: str, temporal: bool) -> Iterator[str]:
    noisy = node.distribution if isinstance(node.distribution, NoisyMax) and _descends(node) else None
    idle = [idle_states(noisy, effect) for effect in noisy.effects] if noisy else []
    if not (idle and all(idle)):
        noisy = None
        if keeps_its_form(node):
            raise ModelError(f"{node.name}: it cannot be spelt out as a table, and a cause has no idle state")
    tag = "noisymax" if noisy else "cpt"
    yield f'<{tag} id="{node.name}"' + ' dynamic="plate"' * temporal + ">"
    yield from (f'\t<state id="{state}" />' for state in node.states)
    if node.parents:
        yield f"\t<parents>{' '.join(node.parents)}</parents>"
    if noisy:
        # A cause's states go from the strongest to the one in which it does nothing.
        orders = [
            sorted(range(len(e)), key=states[-1].__eq__)
            for e, states in zip(noisy.effects, idle, strict=True)
        ]
        rows = [*(effect[order] for effect, order in zip(noisy.effects, orders, strict=True)), noisy.leak]
        yield f"\t<strengths>{' '.join(spelt(order, ' ') for order in orders)}</strengths>"
        yield f"\t<parameters>{' '.join(spelt(each.ravel().tolist(), ' ') for each in rows)}</parameters>"
    else:
        yield f"\t<probabilities>{spelt(node.table.ravel().tolist(), ' ')}</probabilities>"
    if node.counts is not None:
        yield f'\t<property id="{genie.COUNTS}">{spelt(node.counts.tolist(), " ")}</property>'
    if original:
        yield f'\t<property id="{genie.ORIGINAL}">{escape(original, quote=False)}</property>'
    yield f"</{tag}>"


def _drawing(node: Node, place: int) -> Iterator[str]:
    row, column = divmod(place, GRID_COLUMNS)
    x, y = map(round, node.position or ((3 * column + 2) * HALF_WIDTH, (4 * row + 2) * HALF_HEIGHT))
    yield f'<node id="{node.name}">'
    yield f"\t<name>{_text(node.label or node.name)}</name>"
    yield '\t<interior color="e5f6f7" /><outline color="000080" />'
    yield '\t<font color="000000" name="Arial" size="8" />'
    yield f"\t<position>{x - HALF_WIDTH} {y - HALF_HEIGHT} {x + HALF_WIDTH} {y + HALF_HEIGHT}</position>"
    yield from (f"\t{line}" for line in _comment(node.description))
    yield "</node>"


def _comment(text: str) -> list[str]:
    return [f"<comment>{_text(text)}</comment>"] if text else []


def _text(text: str) -> str:
    """GeNIe spells a line break as in C. XML cannot hold other control characters at all."""
    text = text.replace("\\", "\\\\").replace("\n", "\\n")
    return escape(
        re.sub("[\x00-\x1f\ufffe\uffff]|^\\s|\\s$", lambda found: f"\\u{ord(found[0]):04x}", text),
        quote=False,
    )
