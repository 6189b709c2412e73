"""What every statistic offers."""

import copy
import math
from array import array
from typing import Self

# As shares of a window's length: what happens closer together than this may be merged, and a
# moving value is looked at no more often. Together they stay within the promised 2%.
GRAIN, TICK = 0.0125, 0.005

# Clock arithmetic rounds, and a timer set for an edge must find a running time past it.
ROUNDING = 1e-7


def when_risen(now: float, run: float, rise: float) -> float:
    """When a running time will have grown by `rise`. For soft evidence, where that is 0, by a hundredth."""
    return now + (rise or max(run / 100, 1.0)) + ROUNDING / 2


class Statistic:
    __slots__ = ()
    takes_repeats = False  # whether a reading equal to the last is news
    array_names: tuple[str, ...] = ()

    def copy(self) -> Self:
        duplicate = copy.copy(self)
        for name in self.array_names:
            setattr(duplicate, name, array("d", getattr(self, name)))
        return duplicate

    def add(self, value: float | None, at: float) -> bool:
        """Take a reading, or its loss as None. Returns False if that cannot break `steady_until`'s word."""
        raise NotImplementedError

    def resume(self, value: float | None, at: float) -> None:
        """Take a reading that returns after a reconnection, and is no new sample."""
        self.add(value, at)

    def lose(self, heard_at: float, at: float) -> None:
        """The reading, last vouched for at `heard_at`, has lapsed or been withdrawn."""
        self.add(None, at)

    def value(self, now: float) -> float | None:
        raise NotImplementedError

    def steady_until(self, now: float, value: float, low: float, high: float) -> float:
        """When the value just returned might first be below `low` or reach `high`, unless `add` says sooner.

        With no value to go by, it is NaN and the bounds are infinite.
        """
        return math.inf
