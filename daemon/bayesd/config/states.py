"""Matching readings, and the names in a configuration, to a node's states."""

from collections.abc import Iterable

from bayesd.config.section import Parser, Section, table
from bayesd.notation.values import Reading, fold, plain_meaning
from bayesd_engine import Network, Node, unknown


def picks_for(pairs: Iterable[tuple[str, str]]) -> dict[Reading, str]:
    """From (name, state) pairs, earlier ones first. "on" also picks for true, and "2" for 2.0."""
    picks: dict[Reading, str] = {}
    for name, state in pairs:
        folded = fold(name)
        if picks.setdefault(plain_meaning(folded), state) != state:
            picks.setdefault(folded, state)
    return picks


def state_parser(node: Node) -> Parser[str]:
    picks = picks_for(zip(node.states, node.states, strict=True))

    def parse(value: object) -> str:
        if value in node.states:
            return str(value)
        if state := picks.get(plain_meaning(fold(str(value)))):
            return state
        raise ValueError(unknown(f"state of {node.name}", value, node.states))

    return parse


def read_when(section: Section, network: Network) -> dict[str, str]:
    if not section.need("when", table):
        raise section.fault('expected at least one node and its state, as in { Fault = "true" }', "when")
    when = section.section("when")
    for name in when.entries:
        if name not in network.nodes:
            raise when.fault(unknown("node", name, network.nodes))
    return {name: when.need(name, state_parser(network.nodes[name])) for name in when.entries}
