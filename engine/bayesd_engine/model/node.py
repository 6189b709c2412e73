"""A node: its states, its parents, and how the one depends on the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesd_engine.errors import ModelError, OverBudget, QueryError, unknown

Floats = NDArray[np.float64]

ROW_SUM_TOLERANCE, ROUNDING = 0.01, 1e-13
MAX_TABLE_ENTRIES = 2**25


def _own_copy(table: ArrayLike) -> Floats:
    """Queries are compiled later than their plan, and must find the same numbers."""
    try:
        copy = np.array(table, dtype=np.float64, order="C")
    except TypeError, ValueError:
        raise ModelError("a table must be a rectangular array of numbers") from None
    copy.flags.writeable = False
    return copy


@dataclass(frozen=True, eq=False)
class NoisyMax:
    """Independent causes: each produces a state of the node, and the latest in order wins.

    `effects[p][s]` is the distribution that parent p produces on its own while in state s, and
    `leak` the one produced by everything outside the model. Noisy-OR is the two-state case.
    If the states are `descending`, from gravest to normal, the earliest wins.
    """

    effects: tuple[Floats, ...]
    leak: Floats
    descending: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "effects", tuple(map(_own_copy, self.effects)))
        object.__setattr__(self, "leak", _own_copy(self.leak))

    def expand(self) -> Floats:
        entries = math.prod(len(effect) for effect in self.effects) * len(self.leak)
        if entries > MAX_TABLE_ENTRIES:
            raise OverBudget(8 * entries, 8 * MAX_TABLE_ENTRIES)
        table = self.leak
        for effect in self.effects:
            table = np.tensordot(table, self.after_cause(effect), 1)
        return table

    def after_cause(self, effect: Floats) -> Floats:
        """P(state after | state before, the cause's state), with axes (before, cause, after)."""
        step = -1 if self.descending else 1
        gravity = np.arange(len(self.leak))[::step]
        before, no_graver = gravity[:, None, None], effect[:, ::step].cumsum(1)[:, ::step]
        return np.where(gravity > before, effect, np.where(gravity == before, no_graver, 0.0))


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    distribution: Floats | NoisyMax
    label: str = ""
    description: str = ""
    position: tuple[float, float] | None = None  # where its file draws it
    counts: Floats | None = None  # for each of its rows, how many cases stand behind it
    previous: tuple[str, ...] = ()  # its parents in the step before
    transition: Floats | None = None  # for all steps but the first: parents, then previous, then its own

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", tuple(self.states))
        object.__setattr__(self, "parents", tuple(self.parents))
        object.__setattr__(self, "previous", tuple(self.previous))
        for field in ("counts", "transition"):
            if (values := getattr(self, field)) is not None:
                object.__setattr__(self, field, _own_copy(values))
        if not isinstance(self.distribution, NoisyMax):
            object.__setattr__(self, "distribution", _own_copy(self.distribution))

    @cached_property
    def table(self) -> Floats:
        """P(state | parents), with an axis per parent and then the node's own."""
        return (
            _own_copy(self.distribution.expand())
            if isinstance(self.distribution, NoisyMax)
            else self.distribution
        )

    @property
    def rows(self) -> int:
        """Of its table. A noisy-MAX has one for each state of each cause, and then the leak."""
        if isinstance(noisy := self.distribution, NoisyMax):
            return sum(map(len, noisy.effects)) + 1
        return noisy.size // len(self.states)

    @property
    def is_logic(self) -> bool:
        """Whether its parents' states leave nothing to chance."""
        noisy = self.distribution
        tables = (*noisy.effects, noisy.leak) if isinstance(noisy, NoisyMax) else (noisy,)
        return all((table.max(axis=-1) == 1).all() for table in tables)

    def index(self, state: str) -> int:
        if state not in self.states:
            raise QueryError(f"{self.name}: {unknown('state', state, self.states)}")
        return self.states.index(state)


class Combination(Node):
    """A node, with no table, whose states are the combinations of its parents', the last fastest."""


def is_proper(table: Floats, tolerance: float) -> bool:
    """Whether each row holds probabilities that sum to one."""
    if table.size > 64:
        return bool(table.min() >= 0 and table.max() <= 2 and np.abs(table.sum(-1) - 1).max() <= tolerance)
    # Most tables are so small that numpy's calls would cost more than the arithmetic.
    rows = table.reshape(-1, table.shape[-1]).tolist() if table.size else [[]]
    return all(abs(sum(row) - 1) <= tolerance and min(row) >= 0 for row in rows)


def normalised(
    table: ArrayLike, parents: Sequence[tuple[str, Sequence[str]]] = (), row: str = "the row"
) -> Floats:
    """Rescale each row to sum to one. `parents` names the leading axes, to place a faulty row.

    One that is off only by rounding stays as it is, so that a table which is written reads back the same.
    """
    rows = np.asarray(table, dtype=np.float64)
    if is_proper(rows, ROUNDING):
        return rows
    with np.errstate(all="ignore"):
        sums = rows.sum(-1, keepdims=True)
    improper = np.asarray(~(rows >= 0).all(-1))
    faulty = improper | ~(np.abs(sums[..., 0] - 1) <= ROW_SUM_TOLERANCE + 1e-12)
    if not faulty.any():
        return np.where(np.abs(sums - 1) <= ROUNDING, rows, rows / sums)
    index = np.unravel_index(faulty.argmax(), faulty.shape)
    given = ", ".join(f"{name}={states[int(i)]}" for (name, states), i in zip(parents, index, strict=False))
    place = f"{row} for {given}" if given else row
    if improper[index]:
        raise ModelError(f"{place} holds a value that is not a probability")
    raise ModelError(f"{place} sums to {sums[index].item():.6g}, not 1")
