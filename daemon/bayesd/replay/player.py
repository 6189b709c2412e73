"""Driving the core through recorded messages, in virtual time."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

from bayesd.core import Core, Moment
from bayesd.notation.times import EARLIEST_BELIEVABLE, parse_instant
from bayesd.replay.recording import Entry, Recorded

# A line this little before the last was written out of turn. Further back, the clock was stepped.
LARGEST_DISORDER = 60.0

_wall_of = lru_cache(maxsize=1)(parse_instant)  # a shared sensor traces all its assets at one time


class VirtualClock:
    """A recording has wall times only, so the monotonic time follows them, except across a step."""

    def __init__(self) -> None:
        self.now = self._anchor = Moment(0.0, math.inf)  # so the first time of all is a step back

    def move_to(self, wall: float) -> Moment:
        was_set = self.now.wall < EARLIEST_BELIEVABLE <= wall and wall - self.now.wall > 365 * 86400
        if was_set or wall < self.now.wall - LARGEST_DISORDER:
            self.now = self._anchor = Moment(self.now.monotonic, wall)
        elif wall > self.now.wall:
            self.now = Moment(round(self._anchor.monotonic + (wall - self._anchor.wall), 6), wall)
        return self.now

    def elapsed(self, time: str) -> float:
        """The monotonic time of an event or a trace that the core has just made."""
        return _wall_of(time) - self.now.wall + self.now.monotonic


def play(core: Core, clock: VirtualClock, recording: Iterable[Recorded], until: float) -> Iterator[None]:
    """Yields after each thing that the core does, so that the caller can take what came of it."""
    for wall, message in recording:
        if wall > until:
            break
        if isinstance(message, Entry):
            core.receive_row(message.names, message.values, clock.move_to(wall))
        else:
            core.receive([message], clock.move_to(wall))
        yield
    if core.counts.messages and until < math.inf:
        core.advance(clock.move_to(until))
        yield
    elif (remaining_s := core.backlog_until - clock.now.monotonic) > 0:
        core.advance(clock.move_to(clock.now.wall + remaining_s + 1e-3))
        yield
