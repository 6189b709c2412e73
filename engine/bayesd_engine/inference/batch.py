"""Findings by the column: many beliefs updated, or many cases scored, in one kernel call."""

from collections.abc import Iterable, Iterator, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesd_engine.errors import QueryError
from bayesd_engine.inference.belief import Belief
from bayesd_engine.kernels.evidence import NO_FINDING
from bayesd_engine.kernels.sweeping import Integers, sweep
from bayesd_engine.model.node import Floats, Node

if TYPE_CHECKING:
    from bayesd_engine.inference.plan import Plan

# For each node, a finding per row: states' names or None, states' indexes or -1, or rows of likelihoods.
Columns = Mapping[str, ArrayLike | Iterable[str | None]]


class Scores(NamedTuple):
    """A row per belief or case. An impossible one has a `log_evidence` of -inf, and zeros elsewhere."""

    marginals: Floats
    conditions: Floats
    log_evidence: Floats


class Batch:
    """A fixed list of one plan's beliefs."""

    def __init__(self, plan: Plan, beliefs: Iterable[Belief]) -> None:
        self.plan, self.beliefs = plan, tuple(beliefs)
        if any(belief.plan is not plan for belief in self.beliefs):
            raise QueryError("every belief in a batch must come from the batch's plan")
        self._evidences = np.array([belief._evidence for belief in self.beliefs], np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (self.plan, self.beliefs)

    def update(self, findings: Columns) -> Scores:
        """Give each belief its row of findings. Other nodes keep theirs. A faulty column changes nothing."""
        return _sweep(self.plan, self._evidences, {n: _column(self.plan, n, c) for n, c in findings.items()})


def score(plan: Plan, cases: Columns) -> Scores:
    columns = {name: _column(plan, name, column) for name, column in cases.items()}
    scratch = plan.start()
    return _sweep(plan, np.full(max(map(len, columns.values()), default=0), scratch._evidence), columns)


def _sweep(plan: Plan, evidences: Integers, columns: Mapping[str, NDArray[Any]]) -> Scores:
    rows = len(evidences)
    for name, column in columns.items():
        if len(column) != rows:
            raise QueryError(f"{name}: expected {rows} rows, not {len(column)}")
    hard, soft = ([name for name in columns if columns[name].ndim == rank] for rank in (1, 2))
    states = np.empty((rows, len(hard)), np.int32)
    for index, name in enumerate(hard):
        states[:, index] = columns[name]
    likelihoods = np.ascontiguousarray(np.hstack([np.empty((rows, 0)), *(columns[name] for name in soft)]))
    hard_inputs, soft_inputs = (
        np.array([plan.inputs[n][0] for n in names], np.int64) for names in (hard, soft)
    )
    size = plan.marginals_size
    out, log_evidence = np.empty((rows, size + len(plan.conditions))), np.empty(rows)
    sweep(evidences, hard_inputs, states, soft_inputs, likelihoods, 0, out, log_evidence)
    return Scores(out[:, :size], out[:, size:], log_evidence)


def _column(plan: Plan, name: str, findings: Any) -> NDArray[Any]:
    """States' indexes, or a matrix of likelihoods."""
    node = plan.observed_node(name)
    if isinstance(findings, np.ma.MaskedArray):  # a masked state is no finding
        of_indexes = findings.dtype.kind in "iu"
        findings = np.ma.filled(findings.astype(int), NO_FINDING) if of_indexes else findings.tolist()
    try:
        column = np.asarray(list(findings) if isinstance(findings, Iterator | ValuesView) else findings)
        if column.ndim == 2:
            return _likelihoods(node, column.astype(float, copy=False))
    except QueryError:
        raise
    except ValueError, TypeError:
        raise QueryError(f"{name}: every row needs a likelihood for each state") from None
    if column.ndim != 1:
        raise QueryError(f"{name}: expected a finding per row")
    if column.dtype.kind in "iu":
        if (faulty := (column < NO_FINDING) | (column >= len(node.states))).any():
            raise QueryError(f"{name}: row {faulty.argmax()}: there is no state {column[faulty.argmax()]}")
        return column
    indexes: dict[Any, int] = {None: NO_FINDING, **plan.inputs[name][1]}
    return np.array(
        [indexes[state] if state in indexes else node.index(state) for state in column.tolist()], int
    )


def _likelihoods(node: Node, rows: Floats) -> Floats:
    if rows.shape[1] != len(node.states):
        raise QueryError(
            f"{node.name}: expected {len(node.states)} likelihoods in a row, not {rows.shape[1]}"
        )
    if (faulty := ~(np.isfinite(rows) & (rows >= 0)).all(1) | ~rows.any(1)).any():
        raise QueryError(f"{node.name}: row {faulty.argmax()} must be finite, not negative and not all zero")
    return rows
