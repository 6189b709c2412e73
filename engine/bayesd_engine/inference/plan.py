"""A network compiled for one set of observed nodes and targets, and shared by all its beliefs."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesd_engine.errors import QueryError
from bayesd_engine.inference.batch import Batch, Columns, Scores, score
from bayesd_engine.inference.belief import TIMELESS, Belief
from bayesd_engine.inference.queries import Queries
from bayesd_engine.kernels import layout
from bayesd_engine.model.node import Node
from bayesd_engine.planning import compile_circuit
from bayesd_engine.planning.leaves import Question
from bayesd_engine.temporal.filtering import Chain, Filter
from bayesd_engine.temporal.unfolding import PAST, STARTED, unfolded

if TYPE_CHECKING:
    from bayesd_engine.network import Network


class Plan:
    """Made by `Network.compile`."""

    def __init__(
        self,
        network: Network,
        observed: Sequence[str],
        targets: Sequence[str],
        conditions: Sequence[Mapping[str, str]],
        memory_budget: int,
        cache_budget: int,
        updates: int,
    ) -> None:
        self.network = network
        self.observed = tuple(dict.fromkeys(observed))
        self.targets = tuple(targets)
        self.conditions = tuple(map(dict, conditions))
        self._budgets = memory_budget, cache_budget, updates
        graph = unfolded(network, memory_budget) if network.linking else network
        changing = (*self.observed, STARTED, PAST) if network.linking else self.observed
        question = Question(
            changing,
            joints=tuple((target,) for target in self.targets),
            conditions=tuple(tuple(condition.items()) for condition in self.conditions),
        )
        self.circuit = compile_circuit(graph, question, memory_budget, updates)
        spare = memory_budget - self.circuit.bytes
        self.cache_room = min(cache_budget, spare // 2)
        self.queries = Queries(graph, changing, spare - self.cache_room)

        states = {name: graph.nodes[name].states for name in changing}
        self.inputs = {
            name: (number, {state: index for index, state in enumerate(states[name])})
            for number, name in enumerate(changing, layout.FIRST_INPUT)
        }
        sizes = self.circuit.probe_sizes
        self.probes = {target: (number, sizes[number]) for number, target in enumerate(self.targets)}
        self.marginals_size = sum(sizes[: len(self.targets)])
        self.serials = itertools.count(1)
        self.state_count = sum(map(len, states.values()))
        self._no_findings = np.ones(self.state_count).tobytes()

    def __reduce__(self) -> tuple[Any, ...]:
        """A circuit holds addresses, so a copy is compiled anew."""
        return Plan, (self.network, self.observed, self.targets, self.conditions, *self._budgets)

    def __deepcopy__(self, memo: object) -> Plan:
        """A plan never changes, and copied beliefs still belong to it."""
        return self

    @property
    def bytes(self) -> int:
        """What the plan takes before any belief or further query."""
        return self.circuit.bytes

    def start(self) -> Belief:
        """A belief with no evidence yet."""
        return (Filter if self.network.linking else Belief)(self, self._no_findings)

    @cached_property
    def chain(self) -> Chain:
        if not self.network.linking:
            raise QueryError(TIMELESS)
        return Chain(self)

    def batch(self, beliefs: Iterable[Belief]) -> Batch:
        """These beliefs, to be updated together."""
        return Batch(self, beliefs)

    def score(self, cases: Columns) -> Scores:
        """Answer for each row of findings, starting from none."""
        return score(self, cases)

    def observed_node(self, name: str) -> Node:
        node = self.network.node(name)
        if name not in self.inputs:
            raise QueryError(f"{name} is not among this plan's observed nodes")
        return node
