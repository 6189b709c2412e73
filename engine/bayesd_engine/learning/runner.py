"""A circuit in which some tables are inputs, so that new numbers need no new plan."""

import numpy as np
from numpy.typing import NDArray

from bayesd_engine.kernels import layout
from bayesd_engine.kernels.evidence import enrol, set_likelihood
from bayesd_engine.kernels.sweeping import sweep
from bayesd_engine.learning.tables import Tables
from bayesd_engine.model.graph import Graph
from bayesd_engine.model.node import Floats
from bayesd_engine.planning import compile_circuit
from bayesd_engine.planning.circuit import address
from bayesd_engine.planning.leaves import Question

States = NDArray[np.int32]

CHUNK_ENTRIES = 2**18  # of posteriors held at once, so that they stay in the processor's cache


class Runner:
    def __init__(
        self, graph: Graph, tables: Tables, joints: tuple[tuple[str, ...], ...], budget: int, runs: int
    ) -> None:
        question = Question(tuple(graph.nodes), joints, varied=tuple(node.name for node in tables.nodes))
        self.circuit, self._tables = compile_circuit(graph, question, budget, runs), tables
        self._inputs = np.arange(len(graph.nodes)) + layout.FIRST_INPUT
        likelihoods = np.ones(self.circuit.messages["states"].sum())
        self._block = np.concatenate([np.zeros(layout.EVIDENCE_BYTES // 8), likelihoods])
        enrol(address(self._block), self.circuit.shared_workspace, 1)

    def use(self, values: Floats) -> None:
        for number, span in enumerate(self._tables.spans, layout.FIRST_INPUT + len(self._inputs)):
            set_likelihood(self._block, number, values[span])

    def read(self, cases: States | Floats, probe: int, size: int) -> tuple[Floats, Floats]:
        """For each case, the posteriors from that probe on, and its log probability.

        A case is a state for each node, or else a likelihood for each state of each.
        """
        rows, every, none = len(cases), self._inputs, self._inputs[:0]
        out, logs, evidences = np.empty((rows, size)), np.empty(rows), np.full(rows, address(self._block))
        if cases.dtype == np.int32:
            sweep(evidences, every, cases.view(np.int32), none, np.empty((rows, 0)), probe, out, logs)
        else:
            sweep(evidences, none, np.empty((rows, 0), np.int32), every, cases.view(float), probe, out, logs)
        return out, logs
