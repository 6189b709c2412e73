"""Page's cumulative sum of deviations, integrated over time so that the sending rate does not matter."""

import math

from bayesd.config.specs import CusumSpec
from bayesd.core.windows.base import TICK, Statistic

# A timer aims this share of the ceiling past an edge, and waits this many seconds, lest rounding repeat it.
OVERSHOOT, SHORTEST_WAIT = 1e-9, 1e-3


class Cusum(Statistic):
    """The larger of the sums above and below the target. Both rest while there is no reading."""

    __slots__ = ("above", "below", "current", "rules", "since")

    def __init__(self, rules: CusumSpec) -> None:
        self.rules = rules
        self.above = self.below = 0.0  # at `since`
        self.current: float | None = None
        self.since = -math.inf

    def add(self, value: float | None, at: float) -> bool:
        if self.current is not None:
            self.above, self.below = self._sums(self.current, at)
        self.current, self.since = value, max(at, self.since)
        return True

    def value(self, now: float) -> float | None:
        return None if self.current is None else max(self._sums(self.current, now))

    def steady_until(self, now: float, value: float, low: float, high: float) -> float:
        if self.current is None:
            return math.inf
        sums, ceiling, wait = self._sums(self.current, now), self.rules.ceiling, math.inf
        fall, rise = value - low, high - value
        if low == high:  # soft evidence, which any change moves
            fall = rise = TICK * ceiling
        for total, rate in zip(sums, self._rates(self.current), strict=True):
            if rate > 0 and total < ceiling and rise < math.inf:
                wait = min(wait, (min(value + rise, ceiling) - total + OVERSHOOT * ceiling) / rate)
            elif rate < 0 and total == value > 0 and fall < math.inf:
                wait = min(wait, (min(fall, total) + OVERSHOOT * ceiling) / -rate)
        return now + max(wait, SHORTEST_WAIT)

    def _rates(self, reading: float) -> tuple[float, float]:
        rules = self.rules
        return (
            reading - rules.target - rules.slack if rules.direction != "down" else 0.0,
            rules.target - reading - rules.slack if rules.direction != "up" else 0.0,
        )

    def _sums(self, reading: float, at: float) -> tuple[float, float]:
        (up, down), seconds, ceiling = self._rates(reading), max(at - self.since, 0.0), self.rules.ceiling
        return (
            min(max(self.above + up * seconds, 0.0), ceiling),
            min(max(self.below + down * seconds, 0.0), ceiling),
        )
