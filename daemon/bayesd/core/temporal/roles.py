"""What each finding of a temporal model is to the nodes that it carries, going by the links alone."""

from functools import lru_cache

from bayesd_engine import Network, Plan


@lru_cache(maxsize=64)
def circumstances(plan: Plan) -> frozenset[int]:
    """The findings that say nothing of what is carried, except by explaining other findings."""
    behind_carried = _causes(plan.network, *plan.network.linking)
    return frozenset(
        number
        for number, name in enumerate(plan.observed)
        if behind_carried.isdisjoint(_causes(plan.network, name))
    )


@lru_cache(maxsize=64)
def signs_of(plan: Plan, nodes: tuple[str, ...]) -> frozenset[int]:
    """The findings that follow from these nodes, or from a carried cause. Else, any that bear on them."""
    network = plan.network
    causes = _causes(network, *nodes)
    lasting = {*nodes, *causes.intersection(network.linking)}
    behind = [_causes(network, name) for name in plan.observed]
    signs = [
        number
        for number, name in enumerate(plan.observed)
        if lasting & behind[number] and (name in nodes or name not in causes)
    ]
    return frozenset(signs or (number for number, each in enumerate(behind) if causes & each))


@lru_cache(maxsize=64)
def list_uncarried_conditions(plan: Plan) -> tuple[int, ...]:
    """Return the indexes of the conditions that the carried nodes alone do not determine."""
    network = plan.network
    carried, behind_findings = set(network.linking), network.ancestry(plan.observed)
    forecasts = {
        name
        for name, node in network.nodes.items()
        if name not in behind_findings and carried.issuperset(node.parents)
    }
    return tuple(index for index, when in enumerate(plan.conditions) if {*when} - carried - forecasts)


def _causes(network: Network, *names: str) -> set[str]:
    """These nodes and their ancestors, in this step or an earlier one."""
    found = network.ancestry(names)
    while earlier := {before for name in found for before in network.nodes[name].previous} - found:
        found |= network.ancestry(earlier)
    return found
