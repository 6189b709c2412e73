"""Questions beyond a plan's targets. Each gets a circuit of its own, which all beliefs share."""

import heapq
import itertools
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from bayesd_engine.errors import OverBudget, QueryError
from bayesd_engine.kernels.jit import direct
from bayesd_engine.kernels.selection import ASK_SIGNATURE, ask
from bayesd_engine.model.graph import Graph
from bayesd_engine.model.node import Floats
from bayesd_engine.planning import compile_circuit
from bayesd_engine.planning.leaves import Question

Names = tuple[str, ...]
Key = tuple[tuple[Names, ...], Names, bool]  # joints, selected, maximise
States = tuple[tuple[str, str], ...]

EXPECTED_RUNS = 3000  # of a query's circuit, which sets how hard its tree is searched for
MOST_CIRCUITS = 64
# Past this many sets of nodes, `probability` is being asked at will, and one wide circuit serves better.
MOST_TAILORED = 8

NOTHING, NO_STATES = np.zeros(0), np.zeros(0, np.int64)


class Query:
    """A circuit, and how to address its selected nodes."""

    def __init__(self, graph: Graph, question: Question, budget: int) -> None:
        self.circuit = compile_circuit(graph, question, budget, EXPECTED_RUNS)
        self._ask: Callable[..., float] = direct(ask, ASK_SIGNATURE)
        self.nodes = [graph.nodes[name] for name in question.selected]
        ends = list(itertools.accumulate(len(node.states) for node in self.nodes))
        self.spans = {
            node.name: slice(end - len(node.states), end) for node, end in zip(self.nodes, ends, strict=True)
        }
        self.anything = np.ones(ends[-1] if ends else 0)
        self._states = [node.states for node in self.nodes]

    def allowing(self, states: Mapping[str, int]) -> Floats:
        allowed = self.anything.copy()
        for name, state in states.items():
            span = self.spans[name]
            allowed[span] = 0
            allowed[span.start + state] = 1
        return allowed

    def read(self, evidence: int, allowed: Floats, out: Floats = NOTHING) -> float:
        """Fill `out` from the probes. Returns the log of P(evidence, the allowed states)."""
        return self._ask(self.circuit.shared_workspace, evidence, allowed, out, NO_STATES)

    def maximise(self, evidence: int, allowed: Floats) -> tuple[float, list[int]]:
        best = np.empty(len(self.nodes), np.int64)
        return self._ask(self.circuit.shared_workspace, evidence, allowed, NOTHING, best), best.tolist()

    def named(self, states: Sequence[int]) -> dict[str, str]:
        return dict(zip(self.spans, map(tuple.__getitem__, self._states, states, strict=False), strict=True))

    def in_order(self, evidence: int) -> Iterator[tuple[float, list[int]]]:
        """Every possible assignment, likeliest first, by Lawler's partition of what is left."""
        spans, order = list(self.spans.values()), itertools.count()
        # A part holds the nodes before `free` as in `states`, and that one to anything not `barred`.
        parts: list[tuple[float, int, list[int], int, list[int]]] = [(0.0, next(order), [], 0, [])]
        while parts:
            _, _, states, free, barred = heapq.heappop(parts)
            allowed = self.allowing(dict(zip(self.spans, states[:free], strict=False)))
            if barred:
                allowed[spans[free]][barred] = 0
            score, states = self.maximise(evidence, allowed)
            yield score, states
            for index in range(free, len(spans)):
                own, state = allowed[spans[index]], states[index]
                own[state] = 0
                if (score := self.read(evidence, allowed)) > -math.inf:
                    excluded = [*barred, state] if index == free else [state]
                    heapq.heappush(parts, (-score, next(order), states, index, excluded))
                own[:] = 0
                own[state] = 1


class Queries:
    """A plan's compiled queries. The oldest make room for new ones."""

    def __init__(self, graph: Graph, observed: Names, budget: int) -> None:
        self.graph, self._observed, self._budget = graph, observed, budget
        self._compiled: dict[Key, Query] = {}
        self._refused: dict[Key, float] = {}  # with the bytes needed
        self._prepared: dict[States, tuple[Query, Floats]] = {}
        self._tailored: set[Names] = set()
        # Less the engine's own nodes. None once it has proved too large.
        self._everything: Names | None = tuple(name for name in graph.nodes if "\0" not in name)
        self._compiling = threading.Lock()

    def get(self, joints: tuple[Names, ...] = (), selected: Names = (), maximise: bool = False) -> Query:
        key = joints, selected, maximise
        return self._compiled.get(key) or self._compile(key)

    def holding(self, states: States) -> tuple[Query, Floats]:
        """A summing query, and what it must allow to hold these nodes to these states."""
        if (prepared := self._prepared.get(states)) is None:
            indexes = {name: self.graph.node(name).index(state) for name, state in states}
            query = self._selecting(tuple(indexes))
            if len(self._prepared) >= MOST_CIRCUITS:
                self._prepared.clear()
            prepared = self._prepared[states] = query, query.allowing(indexes)
        return prepared

    def _selecting(self, names: Names) -> Query:
        """A summing query whose selected nodes include these."""
        if names not in self._tailored:
            if len(self._tailored) >= MOST_TAILORED and self._everything:
                try:
                    return self.get(selected=self._everything)
                except OverBudget:
                    self._everything = None
            elif self._everything:
                self._tailored.add(names)
        return self.get(selected=names)

    def _compile(self, key: Key) -> Query:
        joints, selected, maximise = key
        for names in (*joints, selected):
            if len(set(names)) < len(names):
                raise QueryError(f"a node is named twice in {', '.join(names)}")
        if key in self._refused:
            raise OverBudget(self._refused[key], self._budget)
        with self._compiling:
            try:
                query = Query(
                    self.graph, Question(self._observed, joints, (), selected, maximise), self._budget
                )
            except OverBudget as refusal:
                self._refused = dict([*self._refused.items(), (key, refusal.needed)][-MOST_CIRCUITS:])
                raise
            self._compiled[key] = query
            kept = self._compiled
            while len(kept) > 1 and (
                len(kept) > MOST_CIRCUITS or sum(each.circuit.bytes for each in kept.values()) > self._budget
            ):
                del kept[next(iter(kept))]
                self._prepared.clear()
        return query
