"""For how long a sensor has sent no reading."""

import math

from bayesd.core.agenda import Agenda
from bayesd.core.windows.base import ROUNDING, Statistic, when_risen


class Silence(Statistic):
    """Counts connected time only. An outage never lowers the value that was reached before it."""

    __slots__ = ("agenda", "heard", "longest", "shortest", "since")
    takes_repeats = True

    def __init__(self, shortest: float, agenda: Agenda, now: float) -> None:
        self.agenda = agenda
        self.shortest = shortest  # until then, a sensor never heard from may just not have had its turn
        self.since, self.heard = now, False
        self.longest = 0.0

    def add(self, value: float | None, at: float) -> bool:
        changes = self.longest > 0 or not self.heard
        self.since, self.heard, self.longest = at, True, 0.0
        return changes

    def lose(self, heard_at: float, at: float) -> None:
        pass

    def value(self, now: float) -> float | None:
        # A late sample can date from before an outage, when no value was computed from it.
        uninterrupted = self.agenda.outage_log.get_uninterrupted_duration(self.since, now)
        self.longest = max(self.longest, uninterrupted, self._run(now))
        return self.longest if self.heard or self.longest >= self.shortest else None

    def steady_until(self, now: float, value: float, low: float, high: float) -> float:
        if not self.agenda.listening:
            return math.inf
        rise = self.shortest - self.longest if math.isnan(value) else high - value
        return when_risen(now + self.longest - self._run(now), self.longest, rise)

    def rewind(self, time: float) -> None:
        """Take back what was counted after `time`, as the connection turns out to have been dead."""
        uninterrupted = self.agenda.outage_log.get_uninterrupted_duration(self.since, time)
        self.longest = min(self.longest, max(uninterrupted, self._run(time)))

    def _run(self, now: float) -> float:
        return now - self.agenda.outage_log.get_timeout_start(self.since) + ROUNDING
