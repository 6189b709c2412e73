"""How long a reading has been true without a break."""

import math

from bayesd.core.windows.base import ROUNDING, Statistic, when_risen


class Duration(Statistic):
    """Only a false reading ends a run. After a long gap we cannot know whether one came."""

    __slots__ = ("current", "doubtful", "last_true", "longest_gap", "started")

    def __init__(self, longest_gap: float) -> None:
        self.longest_gap = longest_gap
        self.current: float | None = None
        self.started: float | None = None
        self.last_true = -math.inf
        self.doubtful = False  # the run may be older than `started`

    def add(self, value: float | None, at: float) -> bool:
        if value is None:
            if self.current:
                self.last_true = at
        elif not value:
            self.started, self.doubtful = None, False
        elif self.started is None:
            self.started = at
        elif self.current is None and at - self.last_true >= self.longest_gap:
            self.started, self.doubtful = at, True
        self.current = value
        return True

    def doubt_start(self) -> None:
        """A run was under way before we knew of it, unless a false reading has come since."""
        if self.current != 0:
            self.started, self.doubtful = -math.inf if self.started is None else self.started, True

    def lose(self, heard_at: float, at: float) -> None:
        self.add(None, heard_at)

    def value(self, now: float) -> float | None:
        if self.current is None:
            return None
        if self.started is None:
            return 0.0
        run = now - self.started + ROUNDING
        return None if self.doubtful and run < self.longest_gap else run

    def steady_until(self, now: float, value: float, low: float, high: float) -> float:
        if self.started is None or self.current is None:
            return math.inf
        if math.isnan(value):
            return self.started + self.longest_gap
        return when_risen(now, now - self.started, high - value)
