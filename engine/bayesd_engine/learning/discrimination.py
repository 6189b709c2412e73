"""How well a network tells one node's state from findings, and how that moves with its children's tables."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesd_engine.learning.runner import CHUNK_ENTRIES, Runner
from bayesd_engine.learning.tables import Tables
from bayesd_engine.model.graph import Graph
from bayesd_engine.model.node import Floats, NoisyMax
from bayesd_engine.network import MEMORY_BUDGET, Network

EXPECTED_RUNS = 1000
LEAST_PROBABILITY = 1e-15


class Labelled(NamedTuple):
    """Cases in which the target's state is known."""

    likelihoods: Mapping[str, Floats]  # for each observed node, a row per case
    truths: NDArray[np.intp]
    weights: Floats


class Discrimination:
    """The loss is the weighted sum of -log P(the true state | the findings)."""

    def __init__(self, network: Network, target: str, observed: Collection[str]) -> None:
        relevant = network.ancestry([target, *observed])
        self._graph = Graph(node for name, node in network.first_step().nodes.items() if name in relevant)
        self._states = len(network.node(target).states)
        # Those whose tables can be given anew.
        self.children = [
            node
            for node in self._graph.nodes.values()
            if target in node.parents and not isinstance(node.distribution, NoisyMax)
        ]
        self._tables = Tables(self.children)
        joints = (*((*node.parents, node.name) for node in self.children), (target,))
        self._runner = Runner(self._graph, self._tables, joints, MEMORY_BUDGET, EXPECTED_RUNS)
        # The target's state in each entry of those tables.
        states = (np.indices(node.table.shape)[node.parents.index(target)].ravel() for node in self.children)
        self._state_of = np.concatenate([np.zeros(0, int), *states])

    def loss(self, tables: Mapping[str, Floats], cases: Labelled) -> float:
        parts = self._posteriors(tables, cases, len(self.children), 0)
        return -sum(float(cases.weights[rows] @ np.log(of_truth)) for rows, of_truth, _ in parts)

    def loss_and_slopes(
        self, tables: Mapping[str, Floats], cases: Labelled
    ) -> tuple[float, dict[str, Floats]]:
        """A slope is by the log of an entry: its expected count, less that once the truth is known too."""
        size, loss = len(self._state_of), 0.0
        by_state = np.zeros((self._states, size))
        for rows, of_truth, families in self._posteriors(tables, cases, 0, size):
            loss -= float(cases.weights[rows] @ np.log(of_truth))
            is_true = np.equal.outer(np.arange(self._states), cases.truths[rows])
            by_state += (cases.weights[rows] * (1 - is_true / of_truth)) @ families
        slopes, pairs = (
            by_state[self._state_of, np.arange(size)],
            zip(self.children, self._tables.spans, strict=True),
        )
        return loss, {node.name: slopes[span].reshape(node.table.shape) for node, span in pairs}

    def _posteriors(
        self, tables: Mapping[str, Floats], cases: Labelled, probe: int, size: int
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """For some rows at a time: the probability of the truth, and the posteriors from that probe on."""
        self._runner.use(
            np.concatenate([np.zeros(0), *(tables[node.name].ravel() for node in self.children)])
        )
        findings = np.hstack(
            [
                cases.likelihoods[name]
                if name in cases.likelihoods
                else np.ones((len(cases.truths), len(node.states)))
                for name, node in self._graph.nodes.items()
            ],
            dtype=float,
        )
        for start in range(0, len(findings), step := max(CHUNK_ENTRIES // (size + self._states), 1)):
            rows = slice(start, start + step)
            out, _ = self._runner.read(np.ascontiguousarray(findings[rows]), probe, size + self._states)
            of_truth = out[np.arange(len(out)), size + cases.truths[rows]]
            yield rows, np.maximum(of_truth, LEAST_PROBABILITY), out[:, :size]
