"""Which nodes a finding can affect. Two sets of nodes with no common ancestor are independent."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from bayesd.config.specs import Kind
from bayesd.core.advice.schema import Advice
from bayesd_engine import Network


def find_ancestors(network: Network, nodes: Iterable[str]) -> set[str]:
    """Return `nodes` and their ancestors, in this time step and earlier ones."""
    ancestors, pending = set[str](), list(nodes)
    while pending:
        if (name := pending.pop()) not in ancestors:
            ancestors.add(name)
            pending += (*network.nodes[name].parents, *network.nodes[name].previous)
    return ancestors


def remove_dependent_advice(advice: Advice, kind: Kind, excluded_nodes: Collection[str]) -> Advice:
    """Drop the parts that depend on `excluded_nodes`, as they would present a prior as a diagnosis."""
    network, spec = kind.plan.network, kind.advice
    excluded_ancestors = find_ancestors(network, excluded_nodes)

    def is_independent(nodes: Iterable[str]) -> bool:
        return excluded_ancestors.isdisjoint(find_ancestors(network, nodes))

    cost_nodes = (node for action in spec.actions for cost in action.costs for node in cost.when)
    return replace(
        advice,
        explanation=advice.explanation if is_independent(spec.causes) else None,
        causes=tuple(cause for cause in advice.causes if is_independent([cause.node])),
        decision=advice.decision if is_independent(cost_nodes) else None,
    )
