"""One node and its parents, and the ways in which files give its table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesd_engine.errors import ModelError, unknown
from bayesd_engine.formats.reading.tokens import numbers
from bayesd_engine.model.node import Floats, NoisyMax, normalised

MAX_PARENTS_IN_TABLE = 31
MAX_ENTRIES = 2**24  # in all of a file's tables, as a few bytes can declare a vast one

ENTRY = "state and combination of the parents' states"


class Allowance:
    left = MAX_ENTRIES

    def take(self, entries: int) -> None:
        self.left -= entries
        if self.left < 0:
            raise ModelError(
                f"with this table of {entries:.3g} entries, the model passes the limit of {MAX_ENTRIES:,}"
            )


@dataclass
class Family:
    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    given: list[tuple[str, ...]]  # each parent's states
    allowance: Allowance

    def reserve(self) -> list[int]:
        """The shape of a full table, which is counted against the limit before anything is allocated."""
        if len(self.parents) > MAX_PARENTS_IN_TABLE:
            raise ModelError(f"a table can have at most {MAX_PARENTS_IN_TABLE} parents")
        shape = [*map(len, self.given), len(self.states)]
        self.allowance.take(math.prod(shape))
        return shape

    def checked(self, table: Floats) -> Floats:
        return normalised(table, list(zip(self.parents, self.given, strict=True)))

    def from_text(self, text: str, *, own_slowest: bool = False, first_fastest: bool = False) -> Floats:
        shape = self.reserve()
        return self.checked(
            arranged(numbers(text, math.prod(shape), ENTRY), shape, own_slowest, first_fastest)
        )

    def from_outcomes(self, outcomes: Sequence[str]) -> Floats:
        """From the state that each combination gives, with the last parent varying fastest."""
        shape, indexes = self.reserve(), _indexes(self.states)
        if len(outcomes) != (count := math.prod(shape[:-1])):
            raise ModelError(
                f"expected a state per combination of the parents': {count}, not {len(outcomes)}"
            )
        if stray := next((outcome for outcome in outcomes if outcome not in indexes), None):
            raise ModelError(unknown("state", stray, self.states))
        chosen = np.array([indexes[outcome] for outcome in outcomes])
        return np.asarray(np.equal.outer(chosen, range(len(self.states))).reshape(shape), np.float64)

    def uniform(self) -> Floats:
        return np.full(self.reserve(), 1 / len(self.states))

    def row(self, text: str) -> Floats:
        return numbers(text, len(self.states), "state")

    def locate(self, labels: Sequence[str]) -> tuple[int, ...]:
        """From states of the first parents to their indexes."""
        try:
            return tuple(map(dict.__getitem__, self._indexes, labels, strict=False))
        except KeyError:
            parent, states, label = next(
                each for each in zip(self.parents, self.given, labels, strict=False) if each[2] not in each[1]
            )
            raise ModelError(unknown(f"state of {parent}", label, states)) from None

    def without_effect(self, normal: int) -> list[Floats]:
        """For each parent of a noisy-MAX, a row per state that leaves the node in its normal state."""
        # The engine makes a table for each cause, over that and the node before and after it.
        self.allowance.take(sum(map(len, self.given)) * len(self.states) ** 2)
        row = np.arange(len(self.states)) == normal % len(self.states)
        return [np.tile(row.astype(float), (len(states), 1)) for states in self.given]

    def noisy_max(self, effects: Sequence[Floats], leak: Floats, descending: bool = False) -> NoisyMax:
        causes = zip(effects, self.parents, self.given, strict=True)
        checked = tuple(normalised(effect, [(parent, states)]) for effect, parent, states in causes)
        return NoisyMax(checked, normalised(leak, row="the leak"), descending)

    @cached_property
    def _indexes(self) -> list[dict[str, int]]:
        return list(map(_indexes, self.given))


class Rows:
    """A table that is given row by row, each with its parents' states, in any order."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._table = np.empty(shape := family.reserve())
        self._given = np.zeros(shape[:-1], bool)
        self._default: Floats | None = None

    def add(self, labels: Sequence[str], row: Floats) -> None:
        """With fewer labels than parents, the row serves whatever the others' states are."""
        index = self._family.locate(labels)
        if self._given[index] if len(index) == self._given.ndim else self._given[index].any():
            raise ModelError("this row is given twice")
        self._table[index], self._given[index] = row, True

    def otherwise(self, row: Floats) -> None:
        if self._default is not None:
            raise ModelError("the default is given twice")
        self._default = row

    def table(self) -> Floats:
        if self._default is not None:
            self._table[~self._given] = self._default
        elif not self._given.all():
            index = np.unravel_index(self._given.argmin(), self._given.shape)
            labels = ", ".join(states[i] for states, i in zip(self._family.given, index, strict=True))
            raise ModelError(f"no row for ({labels})" if labels else "no table")
        return self._family.checked(self._table)


def arranged(values: Floats, shape: Sequence[int], own_slowest: bool, first_fastest: bool) -> Floats:
    """By default the node's own states vary fastest, and then the last parent's."""
    if not (own_slowest or first_fastest):
        return values.reshape(shape)
    own, parents = len(shape) - 1, list(range(len(shape) - 1))[:: -1 if first_fastest else 1]
    axes = [own, *parents] if own_slowest else [*parents, own]
    return values.reshape([shape[axis] for axis in axes]).transpose(
        sorted(range(len(axes)), key=axes.__getitem__)
    )


def _indexes(states: Sequence[str]) -> dict[str, int]:
    return {state: index for index, state in enumerate(states)}
