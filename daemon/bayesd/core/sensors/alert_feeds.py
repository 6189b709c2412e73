"""A sensor whose reading is the highest of the alerts that are in force."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bayesd.core.agenda import Agenda
from bayesd.core.intake.alerts import MOST_ALERTS, Alert, AlertReader, Bulletin, inherit_levels
from bayesd.core.sensors.history import UNSTAMPED, Entry
from bayesd.core.sensors.sensor import Sensor
from bayesd.notation.times import EARLIEST_BELIEVABLE

if TYPE_CHECKING:
    from bayesd.core.assets import Asset


class AlertFeed(Sensor):
    """Alerts start and end by the wall clock. The feed itself ages like any sensor."""

    __slots__ = ("alerts", "quiet", "revoked")

    def __init__(self, reader: AlertReader, agenda: Agenda, assets: list[Asset], owner: Asset | None) -> None:
        super().__init__(reader, agenda, assets, owner)
        self.quiet = reader.quiet
        self.alerts: Sequence[Alert] | None = None  # None unless the feed is current
        self.revoked: dict[str, None] = {}  # the ids of the latest cancelled or superseded ones
        agenda.watchers.append(self)

    def accept(self, reading: Any, dated: float, now: float) -> None:
        if not isinstance(reading, Bulletin):
            self.alerts = None
            super().accept(reading, dated, now)
            return
        self.revoked = dict.fromkeys([*self.revoked, *reading.revoked][-MOST_ALERTS:])
        earlier = () if reading.complete else self.alerts or ()
        wall = now + self.agenda.wall_offset
        latest = [alert for alert in earlier if alert.id not in reading.mentioned]
        # One with no end must not be kept in force by news of others.
        horizon = wall + self.reader.spec.max_age + 1 if wall >= EARLIEST_BELIEVABLE else math.inf
        latest += [
            alert if alert.ends < math.inf else alert._replace(ends=horizon)
            for alert in inherit_levels(reading, self.alerts or ())
        ]
        self.alerts = [a for a in latest if a.ends > wall and a.id not in self.revoked][-MOST_ALERTS:]
        self.dated, self.suspension = dated, None
        self._review(dated, now, repeats=True)
        if reading.faults:
            raise reading.faults[0]

    def accept_sample(self, sample: Entry, now: float) -> None:
        self.accept(sample.value, sample.heard_at, now)

    def withdraw(self, at: float, now: float, reason: str | None = None, stamp: float = UNSTAMPED) -> None:
        self.alerts = None
        super().withdraw(at, now, reason, stamp)

    def resume(self, now: float) -> None:
        super().resume(now)
        if self.reading is None:
            self.alerts = None
        self._review(now, now, repeats=False)

    def lapse(self, now: float) -> None:
        self.alerts = None
        super().lapse(now)

    def wake(self, now: float) -> None:
        if now >= self.expiry():
            self.alerts = None
        super().wake(now)
        self._review(now, now, repeats=False)

    def _review(self, at: float, now: float, repeats: bool) -> None:
        if self.alerts is None or self.suspension:
            return
        wall = now + self.agenda.wall_offset + 1e-3  # a timer's own rounding must not leave it short
        if wall < EARLIEST_BELIEVABLE and self.alerts:  # with no clock, we cannot say which are in force
            self._lose(now, now, now)
            return
        in_force = [alert for alert in self.alerts if alert.starts <= wall < alert.ends]
        reading = max(in_force, key=lambda alert: alert.rank).reading if in_force else self.quiet
        # An entry at the level of "no alert" does not outrank an alert of unknown level.
        if reading is None or (reading == self.quiet and any(alert.reading is None for alert in in_force)):
            self._lose(now, now, now)
        elif repeats or reading != self.reading:
            self._take(reading, at, now)
            self._tell_assets(0)
        turns = [turn for alert in self.alerts for turn in (alert.starts, alert.ends) if turn > wall]
        self.agenda.wake_by(self, min(turns, default=math.inf) - self.agenda.wall_offset)
