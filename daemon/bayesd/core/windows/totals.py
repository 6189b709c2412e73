"""Statistics that add something up over the window: sum, count and increase."""

import math
from array import array

from bayesd.core.windows.base import GRAIN, Statistic

# A counter that falls by less than this fraction of its maximum has neither restarted nor wrapped around.
JITTER = 0.1


class Sum(Statistic):
    """Describes the window, so it has a value with or without a current reading."""

    __slots__ = ("amounts", "length", "merged_since", "times", "total")
    array_names = ("times", "amounts")
    takes_repeats = True

    def __init__(self, length: float) -> None:
        self.length = length
        self.times, self.amounts = array("d"), array("d")
        self.merged_since = -math.inf
        self.total = 0.0

    def add(self, value: float | None, at: float) -> bool:
        if not value:
            return False
        self.total += value
        if self.times and at - self.merged_since <= GRAIN * self.length:
            self.times[-1] = max(at, self.times[-1])
            self.amounts[-1] += value
        else:
            self.times.append(at)
            self.amounts.append(value)
            self.merged_since = at
        return True

    def value(self, now: float) -> float | None:
        while self.times and self.times[0] + self.length <= now:
            del self.times[0]
            self.total -= (amount := self.amounts.pop(0))
            if abs(amount) >= abs(self.total):  # little but rounding error is left
                self.total = sum(self.amounts)
        # Three readings of 0.3 must reach an edge at 0.9.
        return self.total + 1e-12 * abs(self.total)

    def steady_until(self, now: float, value: float, low: float, high: float) -> float:
        if not self.times or (low <= 0 and low < high and min(self.amounts) >= 0):  # it can only fall to 0
            return math.inf
        return self.times[0] + self.length


class Increase(Sum):
    """How far a counter rose. A drop is a restart or a wraparound once the next reading confirms it."""

    __slots__ = ("drop", "last", "lost_at", "wraps_at")

    def __init__(self, length: float, wraps_at: float | None) -> None:
        super().__init__(length)
        self.wraps_at = wraps_at
        self.last = 0.0  # the maximum since the last restart
        self.lost_at: float | None = -math.inf  # None while there is a current reading
        self.drop: tuple[float, float] | None = None  # the value and the time of an unconfirmed drop

    def add(self, value: float | None, at: float) -> bool:
        if value is None:
            self.lost_at = at if self.lost_at is None else self.lost_at
            return True
        lost_at, self.lost_at = self.lost_at, None
        drop, self.drop = self.drop, None
        # What it rose by during a gap that began before the window may not belong in the window.
        if lost_at is not None and at - lost_at >= self.length:
            self.last = value
            return True
        if drop and self._is_drop(value):
            super().add(self._compute_restart_rise(drop[0]), drop[1])
            self.last = drop[0]
        if self._is_drop(value):
            self.drop = value, at
        elif value > self.last:
            super().add(value - self.last, at)
            self.last = value
        return True

    def resume(self, value: float | None, at: float) -> None:
        """A drop cannot confirm itself."""
        drop, self.drop = self.drop, None
        self.add(value, at)
        if drop and self.drop and drop[0] == value:
            self.drop = drop

    def _is_drop(self, value: float) -> bool:
        return value < self.last and self.last - value >= JITTER * abs(self.last)

    def _compute_restart_rise(self, value: float) -> float:
        """A wraparound that would mean over half the counter's range at once is more probably a restart."""
        wrapped = value - self.last + (self.wraps_at or math.inf)
        return wrapped if self.wraps_at and 0 < wrapped <= self.wraps_at / 2 else value

    def value(self, now: float) -> float | None:
        total = super().value(now)
        return total if self.lost_at is None else None
