"""An alarm's life cycle, given its probabilities and the time."""

import math
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from bayesd.config.specs import AlarmSpec
from bayesd.core.findings.finders import Finding
from bayesd.notation.times import format_instant

DEFERRED = "deferred"  # the result of a step whose transition is due, but not yet allowed


class Allowed(IntEnum):
    """The transitions that a step may make. Each level includes the one before."""

    NONE = 0
    IMMEDIATE = 1  # those that involve no delay
    ALL = 2


class Pause(NamedTuple):
    """A `raise_after` that a missing reading has paused. This is a stored format."""

    remaining_s: float
    restarts_at: float  # a gap that lasts until then restarts the delay


class Alarm:
    __slots__ = (
        "acknowledged",
        "active",
        "adopted",
        "degraded",
        "due",
        "held",
        "latched",
        "pause",
        "shelf_ends",
        "shelved_until",
        "since",
        "spec",
        "suppressed",
    )

    def __init__(self, spec: AlarmSpec) -> None:
        self.spec = spec
        self.active = False
        self.degraded = False
        self.adopted = False  # taken over from an announcement, with no reading since
        self.acknowledged = False
        self.latched = False  # it would have cleared, had it been acknowledged
        self.suppressed = False
        self.since: str | None = None  # the time of its `raised` event
        self.shelved_until: str | None = None  # as it was announced
        self.shelf_ends = math.inf
        self.due = math.inf  # when a running delay ends
        self.held: dict[int, Finding] = {}  # lost findings that keep it active or pending, by number
        self.pause: Pause | None = None

    @property
    def needs_attention(self) -> bool:
        return self.active and not (self.acknowledged or self.suppressed or self.shelved_until)

    @property
    def is_pending(self) -> bool:
        """Whether its `raise_after` is running or paused."""
        return not self.active and (self.due < math.inf or self.pause is not None)

    def step(self, current: float, with_held: float, now: float, allowed: Allowed) -> str | None:
        """Return the name of the event, DEFERRED, or None if nothing changes."""
        spec = self.spec
        if not self.active:
            return self._step_inactive(current >= spec.raise_at, with_held >= spec.raise_at, now, allowed)
        clearing = current < spec.clear_at and with_held < spec.clear_at
        self.latched = (clearing and self.latched) or self._has_held(clearing, spec.clear_after, now, allowed)
        if self.latched and (self.acknowledged or not spec.latch):
            self.end()
            return "cleared"
        # While a clear is pending, it is too early to call a degraded alarm restored.
        if (clearing and not self.latched) or self.degraded == (current < spec.clear_at and not clearing):
            return DEFERRED if self.due <= now else None
        if allowed is Allowed.NONE:
            return DEFERRED
        self.degraded = not self.degraded
        return "degraded" if self.degraded else "restored"

    def end(self) -> None:
        """Only a shelf outlasts an occurrence."""
        self.active = self.degraded = self.adopted = self.acknowledged = self.latched = self.suppressed = (
            False
        )
        self.since = None
        self.interrupt()

    def interrupt(self) -> None:
        """Cancel a running or paused delay."""
        self.due, self.pause = math.inf, None
        if not self.active:
            self.held.clear()

    def shelve(self, ends: float = math.inf, announced: str | None = None) -> None:
        """With no end, it comes off the shelf."""
        self.shelf_ends, self.shelved_until = ends, announced

    def redate(self, step: float) -> None:
        """The wall clock has been set, so what it said before was wrong by this much."""
        self.since, self.shelved_until = (
            time and format_instant(datetime.fromisoformat(time).timestamp() + step)
            for time in (self.since, self.shelved_until)
        )

    def _step_inactive(self, holds: bool, holds_with_held: bool, now: float, allowed: Allowed) -> str | None:
        delay = self.spec.raise_after
        if self.pause and now > self.pause.restarts_at:
            self.interrupt()
        if not holds:
            if not (holds_with_held and self.is_pending and delay):
                self.interrupt()
            elif not self.pause:
                self.due, self.pause = math.inf, Pause(max(self.due - now, 0.0), now + delay)
            return None
        if self.pause:
            self.due, self.pause = now + self.pause.remaining_s, None
        if not self._has_held(True, delay, now, allowed):
            return DEFERRED if self.due <= now else None
        self.held.clear()
        self.active = True
        return "raised"

    def _has_held(self, condition: bool, delay: float, now: float, allowed: Allowed) -> bool:
        """Whether the condition has held for the whole delay. A deferred transition keeps its `due`."""
        due = min(self.due, now + delay) if condition else math.inf
        is_complete = due <= now and allowed >= (Allowed.ALL if self.due < math.inf else Allowed.IMMEDIATE)
        self.due = math.inf if is_complete else due
        return is_complete


class BuiltInAlarm(Alarm):
    """Follows a condition, and has no probability."""

    __slots__ = ("is_triggered",)

    def __init__(self, spec: AlarmSpec) -> None:
        super().__init__(spec)
        self.is_triggered = False  # raised for the present condition, even if an operator has closed it since

    def follow_condition(self, holds: bool, delay: float, now: float, allowed: Allowed) -> str | None:
        """Return the name of the event, DEFERRED, or None if nothing changes."""
        if not self.is_triggered:
            if not self._has_held(holds, delay, now, allowed):
                return DEFERRED if self.due <= now else None
            self.is_triggered = self.active = True
            return "raised"
        self.due = math.inf if holds else min(self.due, now)  # a deferred clear keeps its time
        if holds:
            return None
        if allowed is Allowed.NONE:
            return DEFERRED
        self.is_triggered, was_active = False, self.active
        self.end()
        return "cleared" if was_active else None
