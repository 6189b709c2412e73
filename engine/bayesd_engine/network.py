"""A loaded model, ready to be compiled."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from bayesd_engine.inference.plan import Plan
from bayesd_engine.model.graph import Graph, as_names
from bayesd_engine.model.node import Floats, Node
from bayesd_engine.model.sampling import States, sample

MEMORY_BUDGET = 512 * 2**20
CACHE_BUDGET = 32 * 2**20
EXPECTED_UPDATES = 100_000
MAX_DRAWN_ENTRIES = 2**24


class Network(Graph):
    def __init__(
        self,
        nodes: Iterable[Node],
        description: str = "",
        remarks: tuple[str, ...] = (),
        step: float | None = None,
    ) -> None:
        """`remarks` are what a user should know about how its file was read. `step` is in seconds."""
        super().__init__(nodes)
        self.description, self.remarks, self.step = description, remarks, step
        self.draws: Floats | None = None  # of the tables that have counts, where MCMC has sampled them

    @property
    def has_counts(self) -> bool:
        return not self.linking and any(node.counts is not None for node in self.nodes.values())

    def first_step(self) -> Network:
        """With no links through time."""
        if not self.linking:
            return self
        nodes = (replace(node, previous=(), transition=None) for node in self.nodes.values())
        return Network(nodes, self.description, self.remarks)

    def compile(
        self,
        observed: Iterable[str] | None = None,
        targets: Iterable[str] | None = None,
        *,
        conditions: Iterable[Mapping[str, str]] = (),
        memory_budget: int = MEMORY_BUDGET,
        cache_budget: int = CACHE_BUDGET,
        updates: int = EXPECTED_UPDATES,
    ) -> Plan:
        """Plan inference from the `observed` nodes to the `targets`. Both default to every node.

        Each of `conditions` is a set of states whose joint probability will be asked for often.
        A plan that needs more than `memory_budget` bytes raises `OverBudget`. Beliefs keep their
        own messages until those fill `cache_budget`; later ones share, and are slower for it.
        Planning takes about as long as that many `updates` will, within limits.
        """
        budgets = memory_budget, cache_budget, updates
        return Plan(self, self._names(observed), self._names(targets), list(conditions), *budgets)

    def with_forecast(self, name: str, states: Mapping[str, str], steps: int) -> Network:
        """With one more node, which is true if these states hold now or in any of the next steps."""
        parents, chances = self.compile([], []).chain.within(states, steps)
        node = Node(name, ("false", "true"), tuple(parents), np.stack([1 - chances, chances], axis=-1))
        return Network([*self.nodes.values(), node], self.description, self.remarks, self.step)

    def sample(self, count: int, seed: int) -> dict[str, States]:
        """Draw cases from the prior: for each node, the index of its state in each case."""
        return sample(self, count, seed)

    def _names(self, names: Iterable[str] | None) -> tuple[str, ...]:
        return as_names(self.nodes if names is None else names)
