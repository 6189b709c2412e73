"""The highest or lowest reading that held at any time in the window: max, min, any and all."""

import math
from array import array

from bayesd.core.windows.base import GRAIN, Statistic


class Highest(Statistic):
    """Keeps the past readings that no later one has matched, each with the time that it ended."""

    __slots__ = ("current", "ends", "high", "length", "low", "merged_since", "peaks")
    array_names = ("peaks", "ends")
    sign = 1.0

    def __init__(self, length: float) -> None:
        self.length = length
        self.current: float | None = None  # times the sign, as the peaks are
        self.peaks, self.ends = array("d"), array("d")
        self.merged_since = -math.inf  # when the last peak really ended
        # While readings stay within these, so does the value. None while a timer waits for a peak to leave.
        self.low: float | None = math.inf
        self.high = -math.inf

    def add(self, value: float | None, at: float) -> bool:
        previous, peaks, ends = self.current, self.peaks, self.ends
        current = self.current = None if value is None else self.sign * value
        if current is not None and (previous is None or current >= previous):
            while peaks and peaks[-1] <= current:
                peaks.pop()
                ends.pop()
                self.merged_since = -math.inf
        elif previous is None:
            return False
        elif peaks and at - self.merged_since <= GRAIN * self.length:
            ends[-1] = max(at, ends[-1])
        else:
            peaks.append(previous)
            ends.append(max(at, ends[-1]) if ends else at)
            self.merged_since = at
            self._forget(at)
        if value is None or previous is None:
            return True
        return not peaks if self.low is None else not self.low <= value < self.high

    def value(self, now: float) -> float | None:
        self._forget(now)
        if self.current is None:
            return None
        return self.sign * (self.peaks[0] if self.peaks else self.current)

    def steady_until(self, now: float, value: float, low: float, high: float) -> float:
        if self.current is None:
            return math.inf
        if not self.ends or low <= self.sign * self.current < high:
            self.low, self.high = low, high
            return math.inf
        self.low = None
        return self.ends[0] + self.length

    def _forget(self, now: float) -> None:
        while self.ends and self.ends[0] + self.length <= now:
            del self.peaks[0], self.ends[0]


class Lowest(Highest):
    __slots__ = ()
    sign = -1.0
