"""The intervals in which the core received no live messages: downtime, disconnections and backlogs."""

import math
from bisect import bisect_right
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

MAX_OUTAGE_COUNT = 64

_END = attrgetter("end")


class Outage(NamedTuple):
    """This is a stored format. Times are monotonic."""

    start: float  # minus infinity if unknown
    end: float  # infinity while the outage lasts
    duration: float  # less than `end - start` if several outages were merged


class OutageLog:
    """Converts between elapsed time and connected time, in bounded memory."""

    def __init__(self) -> None:
        self.outages: list[Outage] = []

    def begin_outage(self, start: float) -> None:
        self.outages.append(Outage(start, math.inf, math.inf))

    def end_outage(self, end: float) -> None:
        if self.outages and self.outages[-1].end == math.inf:
            start = self.outages[-1].start
            self.outages[-1] = Outage(start, end, end - start)
            if len(self.outages) > MAX_OUTAGE_COUNT:
                self._merge_closest(end)

    def get_timeout_start(self, since: float) -> float:
        """Return the effective start of a timeout that began at `since` and counts only connected time.

        The first outage restarts the timeout, because it may have swallowed a periodic report. Later
        outages only pause it, or frequent reconnections would disable it.
        """
        if not (later := self._list_after(since)):
            return since
        return later[0].end + sum(outage.duration for outage in later[1:])

    def get_uninterrupted_duration(self, since: float, now: float) -> float:
        """Return the seconds from `since` to the first outage after it, or to `now` if there is none."""
        later = self._list_after(since)
        return max((later[0].start if later else now) - since, 0.0)

    def get_observation_start(self, tolerance: float) -> float:
        """Return the earliest time after which the outages total at most `tolerance` seconds."""
        for outage in reversed(self.outages):
            if (tolerance := tolerance - outage.duration) < 0:
                return outage.end
        return -math.inf

    def _list_after(self, time: float) -> list[Outage]:
        return self.outages[bisect_right(self.outages, time, key=_END) :]

    def _merge_closest(self, now: float) -> None:
        """Merge the pair whose distance is smallest relative to its age, which bounds the relative error."""
        errors = [(b.end - a.end) / (now - b.end + 1) for a, b in pairwise(self.outages)]
        index = min(range(1, len(errors)), key=errors.__getitem__)  # the oldest may have an unknown start
        first, second = self.outages[index : index + 2]
        self.outages[index : index + 2] = [Outage(first.start, second.end, first.duration + second.duration)]
