"""What the core still has to do: timers to run, and assets to judge."""

import heapq
import itertools
import math
from operator import attrgetter
from typing import TYPE_CHECKING

from bayesd.core.outages import OutageLog
from bayesd.core.work import Work
from bayesd.notation.times import format_instant

if TYPE_CHECKING:
    from bayesd.core.assets import Asset
    from bayesd.core.sensors.sensor import Sensor

MAX_OFFSET_JITTER_S = 0.05

_DEPTH = attrgetter("reader.spec.depth")


class Sleeper:
    """Something with a timer. It may be woken early, and then sets the timer again.

    That makes putting a deadline off free, which is what nearly every message does.
    """

    __slots__ = ("wakes_at",)

    def __init__(self) -> None:
        self.wakes_at = math.inf

    def wake(self, now: float) -> None:
        raise NotImplementedError


class Agenda:
    def __init__(self) -> None:
        # Each asset to judge, with the numbers of the evidence whose findings may have changed.
        self.touched: dict[Asset, list[int]] = {}
        self.outdated: dict[Sensor, None] = {}  # sensors with a change upstream
        self.watchers: list[Sleeper] = []  # to wake when the wall clock steps or the broker returns
        # Infinite while we are cut off from the broker, or reading its backlog.
        self.listening_since = -math.inf
        self.cut_off_at = -math.inf  # when we last stopped listening, if that is known
        self.outage_log = OutageLog()
        # Assets with a transition that awaits the broker's confirmation, or None if none is required.
        # The value is true if the findings, too, rest on unconfirmed time, and not only a delay.
        self.suspects: dict[Asset, bool] | None = None
        self.now = 0.0  # the latest time that the core was given
        self.wall_offset = 0.0  # added to a monotonic time, gives the wall clock's
        self.timestamp_offset = math.nan
        self.backlog_until = -math.inf  # the latest of any asset
        self._timers: list[tuple[float, int, Sleeper]] = []
        self._order = itertools.count()
        self._superseded = 0

    @property
    def deadline(self) -> float:
        return self._timers[0][0] if self._timers else math.inf

    @property
    def listening(self) -> bool:
        return self.listening_since < math.inf

    def spelt(self, monotonic: float) -> str:
        """That time as the wall clock now has it."""
        return format_instant(monotonic + self.wall_offset)

    def convert_timestamp(self, stamp: float) -> float:
        """Return the monotonic time of a source timestamp, or the present for one that is ahead.

        The offset follows only real changes of the wall clock, so that equal timestamps give equal times.
        """
        if not abs(self.timestamp_offset - self.wall_offset) <= MAX_OFFSET_JITTER_S:
            self.timestamp_offset = self.wall_offset
        return min(round(stamp - self.timestamp_offset, 6), self.now)

    def wake_by(self, sleeper: Sleeper, due: float) -> None:
        if due >= sleeper.wakes_at:
            return
        self._superseded += sleeper.wakes_at < math.inf
        sleeper.wakes_at = due
        heapq.heappush(self._timers, (due, next(self._order), sleeper))
        if self._superseded > 64 + len(self._timers) // 2:
            self._timers = list({t[2]: t for t in self._timers if t[0] == t[2].wakes_at}.values())
            heapq.heapify(self._timers)
            self._superseded = 0

    def clear(self) -> Work[None]:
        self.watchers, self.suspects = [], None
        while self._timers:
            del self._timers[-100:]
            yield

    def update_followers(self, at: float, now: float, below: float = math.inf) -> Work[None]:
        """Each is updated once, after all that lie upstream of it."""
        while self.outdated:
            sensors = sorted(self.outdated, key=_DEPTH)
            if sensors[0].reader.spec.depth >= below:
                return
            for sensor in sensors:
                if sensor.reader.spec.depth > sensors[0].reader.spec.depth:
                    break
                del self.outdated[sensor]
                sensor.update(at, now)
                yield

    def wake_next(self) -> Work[None]:
        """Run every timer that is due at the deadline."""
        now = self.deadline
        while self._timers and self._timers[0][0] == now:
            sleeper = heapq.heappop(self._timers)[2]
            if sleeper.wakes_at == now:
                sleeper.wakes_at = math.inf
                sleeper.wake(now)
            else:
                self._superseded -= 1
            yield
