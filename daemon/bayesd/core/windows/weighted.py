"""Statistics that weigh each reading by the time for which it held: mean, fraction and slope."""

import math
from array import array

from bayesd.core.windows.base import GRAIN, TICK, Statistic

# A span is four numbers: its start, its end, the time within it that had a reading, and their integral.
START, END, COVERED, AREA = range(4)
SPAN = 4

# Integrals over the covered time of 1, t, t², the reading v, and t·v.
Moments = tuple[float, float, float, float, float]

# A trend over less of its window than this is mostly noise.
SLOPE_COVERAGE = 0.1


class Mean(Statistic):
    """Past readings lie in spans, each either one reading or shorter than the grain."""

    __slots__ = ("area", "covered", "current", "highest", "length", "lowest", "near_edge", "since", "spans")
    array_names = ("spans",)

    def __init__(self, length: float) -> None:
        self.length = length
        self.spans = array("d")
        self.covered = self.area = 0.0  # totals over the spans
        self.current: float | None = None
        self.since = -math.inf
        self.lowest, self.highest = math.inf, -math.inf  # bounds on every reading in the window
        self.near_edge = False

    def add(self, value: float | None, at: float) -> bool:
        previous, since = self.current, self.since
        if at > since:
            self.since = at
            if previous is not None:
                self._close(since, at, previous * (at - since))
        self.current = value
        if value is None:
            return True
        if self.lowest <= value <= self.highest:
            return self.near_edge or previous is None
        self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)
        return True

    def value(self, now: float) -> float | None:
        if self.current is None:
            return None
        edge, spans = now - self.length, self.spans
        self._forget(edge)
        if not spans:
            self.lowest = self.highest = self.current
            return self.current
        gone = max(0.0, edge - spans[START]) / (spans[END] - spans[START])
        covered = self.covered - gone * spans[COVERED] + now - self.since
        area = self.area - gone * spans[AREA] + self.current * (now - self.since)
        return min(max(area / covered, self.lowest), self.highest) if covered > 0 else self.current

    def steady_until(self, now: float, value: float, low: float, high: float) -> float:
        self.near_edge = False
        if self.current is None or self.lowest == self.highest or low <= self.lowest <= self.highest < high:
            return math.inf
        # At worst, readings at one bound replace readings at the other.
        share = min(value - low, high - value) / (self.highest - self.lowest)
        return self._next_look(now, self._covered(now) * min(share, 1.0))

    def _covered(self, now: float) -> float:
        """At least this much of the window has a reading, for as long as there is a current one."""
        gone = max(0.0, now - self.length - self.spans[START]) if self.spans else 0.0
        return self.covered + now - self.since - gone

    def _next_look(self, now: float, steady: float) -> float:
        self.near_edge = steady < TICK * self.length
        return now + (TICK * self.length if self.near_edge else steady)

    def _close(self, start: float, end: float, area: float) -> None:
        spans = self.spans
        self.covered += end - start
        self.area += area
        if spans and end - spans[START - SPAN] <= GRAIN * self.length:
            spans[END - SPAN] = end
            spans[COVERED - SPAN] += end - start
            spans[AREA - SPAN] += area
        else:
            spans.extend((start, end, end - start, area))
            self._forget(end - self.length)

    def _forget(self, edge: float) -> None:
        spans = self.spans
        while spans and spans[END] <= edge:
            start, end, covered, area = spans[:SPAN]
            del spans[:SPAN]
            self.covered -= covered
            self.area -= area
            # Anew if little but rounding error is left, and once a window to forget old extremes.
            if (
                abs(area) >= abs(self.area)
                or covered >= self.covered
                or start // self.length < end // self.length
            ):
                self.covered, self.area = sum(spans[COVERED::SPAN]), sum(spans[AREA::SPAN])
                means = [
                    area / covered
                    for area, covered in zip(spans[AREA::SPAN], spans[COVERED::SPAN], strict=True)
                ]
                means += [] if self.current is None else [self.current]
                self.lowest, self.highest = min(means, default=math.inf), max(means, default=-math.inf)


class Slope(Mean):
    """The least-squares line through the held readings, per second."""

    __slots__ = ("moments", "origin", "settled")
    moments: Moments

    def __init__(self, length: float) -> None:
        super().__init__(length)
        self._start_over(-math.inf)

    def add(self, value: float | None, at: float) -> bool:
        ticking = self.near_edge and self.current is not None
        return super().add(value, at) and (value is None or not ticking)

    def value(self, now: float) -> float | None:
        if self.current is None:
            return None
        edge, spans = now - self.length, self.spans
        self._forget(edge)
        if not spans:
            self.lowest = self.highest = self.current
            return 0.0 if now - self.since >= SLOPE_COVERAGE * self.length else None
        if now - self.origin > 2 * self.length:
            self._start_over(now)
        while self.settled < len(spans) - SPAN:
            self.moments = self._with(self.moments, *spans[self.settled : self.settled + SPAN])
            self.settled += SPAN
        moments = self._with(self.moments, *spans[-SPAN:])
        moments = self._with(moments, self.since, now, now - self.since, self.current * (now - self.since))
        if (gone := (edge - spans[START]) / (spans[END] - spans[START])) > 0:
            moments = self._with(moments, spans[START], edge, -gone * spans[COVERED], -gone * spans[AREA])
        covered, t, tt, v, tv = moments
        if covered < SLOPE_COVERAGE * self.length:
            return None
        return (tv - t * v / covered) / (tt - t * t / covered)

    def steady_until(self, now: float, value: float, low: float, high: float) -> float:
        covered = self._covered(now)
        if self.current is None or (not self.spans and covered >= SLOPE_COVERAGE * self.length):
            self.near_edge = False
            return math.inf
        if (short := SLOPE_COVERAGE * self.length - covered) > 0 or math.isnan(
            value
        ):  # readings cannot hasten it
            self._next_look(now, short)
            return now + max(short, GRAIN * TICK * self.length)
        steady, spread = 0.0, self.highest - self.lowest
        # No readings of that spread give a steeper line, and the time covered cannot shrink.
        if low <= -(steepest := math.sqrt(3) * spread / covered) and steepest < high:
            self.near_edge = False
            return math.inf
        if spread > 0:  # an instant that comes or goes moves the slope by its leverage times its residual
            extent = min(now - self.spans[START] + covered, self.length)  # of the readings, by the next look
            residual = spread * (1 + math.sqrt(3) * extent / covered)
            steady = min(min(value - low, high - value) * covered**3 / (24 * extent * residual), covered)
        return self._next_look(now, steady)

    def _start_over(self, origin: float) -> None:
        """Times are taken from a recent origin, to keep their squares small."""
        self.origin = origin
        self.settled = 0  # `moments` covers the spans before this index; never the last, which may grow
        self.moments = (0.0, 0.0, 0.0, 0.0, 0.0)

    def _with(self, moments: Moments, start: float, end: float, covered: float, area: float) -> Moments:
        middle = (start + end) / 2 - self.origin
        weight, t, tt, v, tv = moments
        tt += covered * (middle * middle + (end - start) ** 2 / 12)
        return weight + covered, t + covered * middle, tt, v + area, tv + area * middle

    def _forget(self, edge: float) -> None:
        spans, index = self.spans, 0
        while self.settled and spans[index + END] <= edge:
            start, end, covered, area = spans[index : index + SPAN]
            self.moments = self._with(self.moments, start, end, -covered, -area)
            self.settled -= SPAN
            index += SPAN
            if abs(area) >= abs(self.moments[3]):
                self._start_over(edge)
        super()._forget(edge)
