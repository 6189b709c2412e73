"""Which of a network's numbers a posterior probability depends on most."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesd_engine.model.node import Floats, Node, NoisyMax
from bayesd_engine.model.spreading import owner, spread
from bayesd_engine.network import MEMORY_BUDGET, Network

NEGLIGIBLE = 1e-9


class Influence(NamedTuple):
    """An entry, and the posterior if its odds against the rest of its row were halved or doubled."""

    node: str
    state: str
    given: dict[str, str]  # in a noisy-MAX, the one cause that acts, or none for the leak
    alone: bool  # whether it is of a noisy-MAX
    value: float
    halved: float
    doubled: float


class Sensitivity:
    """Exact, and for all entries at once: each family's posterior gives the slopes along its own."""

    def __init__(self, network: Network, observed: Iterable[str], memory_budget: int = MEMORY_BUDGET) -> None:
        """`observed` has every node that a finding or a condition will name."""
        observed = list(observed)
        first_step = network.first_step().nodes.values()
        kept = network.ancestry(observed)
        plain = Network(part for node in first_step if node.name in kept for part in spread(node))
        self._tables = [node for node in plain.nodes.values() if not isinstance(node.distribution, NoisyMax)]
        self._plan = plain.compile(observed, [], memory_budget=memory_budget, updates=1)

    def of(
        self, condition: Mapping[str, str], findings: Mapping[str, str | ArrayLike], count: int
    ) -> list[Influence]:
        """The entries that move P(condition | findings) most, at most one a row. None if it is certain."""
        belief = self._plan.start()
        for node, finding in findings.items():
            belief.observe(node, finding)
        if not NEGLIGIBLE < (chance := belief.probability(condition)) < 1 - NEGLIGIBLE:
            return []
        families = [(*node.parents, node.name) for node in self._tables]
        either = belief.joints(families)
        for node, state in condition.items():
            belief.observe(node, state)
        found = (
            influence
            for node, holding, anyhow in zip(self._tables, belief.joints(families), either, strict=True)
            for influence in self._strongest(node, chance, holding, anyhow, count)
        )
        return heapq.nlargest(count, found, key=lambda influence: abs(influence.doubled - influence.halved))

    def _strongest(
        self, node: Node, chance: float, holding: Floats, either: Floats, count: int
    ) -> Iterator[Influence]:
        width = len(node.states)
        table, holding, either = (each.reshape(-1, width) for each in (node.table, holding, either))

        def scaled(posterior: Floats, odds: float) -> Floats:
            """By what the probability of the evidence behind this posterior is multiplied."""
            row = posterior.sum(1, keepdims=True)
            return np.asarray(1 - row + (row + (odds - 1) * posterior) / (1 + (odds - 1) * table))

        halved, doubled = (chance * scaled(holding, odds) / scaled(either, odds) for odds in (0.5, 2.0))
        swing = np.abs(doubled - halved)
        # The two entries of a binary row are one number, and the smaller is how people think of it.
        states = table.argmin(1) if width == 2 else swing.argmax(1)
        best = swing[np.arange(len(table)), states]
        for row in np.argsort(-best)[:count]:
            if best[row] > NEGLIGIBLE * min(chance, 1 - chance):
                entry, indexes = (row, states[row]), np.unravel_index(row, node.table.shape[:-1])
                nodes = self._plan.network.nodes
                given = {p: nodes[p].states[i] for p, i in zip(node.parents, indexes, strict=True)}
                figures = (float(each[entry]) for each in (table, halved, doubled))
                name = owner(node)
                yield Influence(name, node.states[states[row]], given, name != node.name, *figures)
