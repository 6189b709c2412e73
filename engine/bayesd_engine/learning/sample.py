"""Cases, and what they say about some tables: counts, expected counts, and counts of a random completion."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayesd_engine.kernels.evidence import NO_FINDING
from bayesd_engine.learning.runner import CHUNK_ENTRIES, Runner, States
from bayesd_engine.learning.tables import Tables
from bayesd_engine.model.graph import Graph
from bayesd_engine.model.node import Floats

Truths = NDArray[np.bool_]

EXPECTED_RUNS = 100_000


class Sample:
    """Like cases are merged. A blank with nothing known below it says nothing, so it is never filled in."""

    def __init__(
        self, graph: Graph, tables: Tables, cases: Mapping[str, States], weights: Floats, budget: int
    ) -> None:
        self._graph, self._tables, self._budget = graph, tables, budget
        self._columns = {name: column for column, name in enumerate(graph.nodes)}
        blank = np.full(len(weights), NO_FINDING, np.int32)
        states = np.column_stack([cases.get(name, blank) for name in graph.nodes])
        as_bytes = states.view(f"V{states.itemsize * states.shape[1]}").reshape(-1)
        _, self.firsts, kinds = np.unique(as_bytes, return_index=True, return_inverse=True)
        states, weights = states[self.firsts], np.bincount(kinds, weights).astype(float)
        matters = states != NO_FINDING
        for name in reversed(graph.parents_first):
            for parent in graph.nodes[name].parents:
                matters[:, self._columns[parent]] |= matters[:, self._columns[name]]
        open_ = (matters & (states == NO_FINDING)).any(axis=1)
        self.known = self._counted(states[~open_], weights[~open_])
        self.partly_known = self.known + self._counted(states[open_], weights[open_])
        self._keep(open_, states, weights, matters)

    @property
    def is_complete(self) -> bool:
        return not len(self._states)

    @property
    def blanks(self) -> int:
        """How many a completion may have to fill in, one by one."""
        per_case = (self._matters & (self._states == NO_FINDING)).sum(axis=1)
        return int((per_case * np.minimum(np.ceil(self._weights), 2.0 ** np.minimum(per_case / 2, 30))).sum())

    @cached_property
    def families(self) -> Runner:
        joints = tuple((*node.parents, node.name) for node in self._tables.nodes)
        return Runner(self._graph, self._tables, joints, self._budget, EXPECTED_RUNS)

    @cached_property
    def _singles(self) -> Runner:
        return Runner(
            self._graph,
            self._tables,
            tuple((name,) for name in self._graph.nodes),
            self._budget,
            EXPECTED_RUNS,
        )

    def drop_impossible(self, values: Floats) -> list[int]:
        """Returns where the first of each kind was among the cases."""
        self.families.use(values)
        possible = self.families.read(self._states, 0, 0)[1] > -np.inf
        dropped: list[int] = sorted(self.firsts[~possible].tolist())
        self._keep(possible, self._states, self._weights, self._matters)
        return dropped

    def expected(self, values: Floats) -> tuple[Floats, float]:
        """The counts, and the log probability of the cases that have blanks."""
        self.families.use(values)
        counts, log_likelihood, tables = self.known.copy(), 0.0, self._tables
        step = max(CHUNK_ENTRIES // len(values), 1)
        columns = [self._columns[node.name] for node in tables.nodes]
        for start in range(0, len(self._states), step):
            rows = slice(start, start + step)
            posteriors, logs = self.families.read(self._states[rows], 0, len(values))
            shares = self._matters[rows, columns].T * self._weights[rows]
            for span, share in zip(tables.spans, shares, strict=True):
                counts[span] += share @ posteriors[:, span]
            log_likelihood += float(logs @ self._weights[rows])
        return counts, log_likelihood

    def completed(self, values: Floats, rng: np.random.Generator) -> Floats:
        """The counts once every blank is drawn, each given all else. Like cases split among the states."""
        self._singles.use(values)
        copies = np.maximum(self._weights.round(), 1).astype(np.int64)
        states, origins, unit = self._states, np.arange(len(copies)), self._weights / copies
        for name in self._graph.parents_first:
            column = self._columns[name]
            if (blank := self._matters[origins, column] & (states[:, column] == NO_FINDING)).any():
                chances, _ = self._singles.read(states[blank], column, len(self._graph.nodes[name].states))
                split = rng.multinomial(copies[blank], chances.clip(0, 1))
                rows, drawn = split.nonzero()
                filled = states[blank][rows]
                filled[:, column] = drawn
                states = np.concatenate([states[~blank], filled])
                origins = np.concatenate([origins[~blank], origins[blank][rows]])
                copies = np.concatenate([copies[~blank], split[rows, drawn]])
        return self.known + self._counted(states, copies * unit[origins])

    def _keep(self, kept: Truths, states: States, weights: Floats, matters: Truths) -> None:
        self._states, self._weights, self._matters = states[kept], weights[kept], matters[kept]
        self.firsts = self.firsts[kept]

    def _counted(self, states: States, weights: Floats) -> Floats:
        """In each table, of the cases that have its whole family."""
        counts = np.zeros(len(self._tables.values))
        for node, span in zip(self._tables.nodes, self._tables.spans, strict=True):
            family = states[:, [self._columns[name] for name in (*node.parents, node.name)]]
            whole = (family != NO_FINDING).all(axis=1)
            entries = np.ravel_multi_index(tuple(family[whole].T), node.table.shape)
            counts[span] = np.bincount(entries, weights[whole], node.table.size)
        return counts
