"""The whole diagnosis, with no I/O and no clock: messages and the time go in, events come out."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import msgspec

from bayesd.config.specs import AlarmSpec, Site
from bayesd.core.adoption import adopt, expire_readings_before, reset_alarm
from bayesd.core.advice.adviser import Adviser
from bayesd.core.agenda import Agenda
from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd.core.census import Census, take_census
from bayesd.core.commands import Command, Desk, Reply
from bayesd.core.events import Event, EventLog
from bayesd.core.feedback import Case
from bayesd.core.fleet import Fleet
from bayesd.core.intake.inlet import Inlet, Message
from bayesd.core.intake.routes import Router
from bayesd.core.judge import Judge
from bayesd.core.reports import Notice, Reports
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.snapshots.capture import capture
from bayesd.core.snapshots.restore import Restorer
from bayesd.core.snapshots.schema import Snapshot, SnapshotFingerprint
from bayesd.core.trace import Trace, trace_of
from bayesd.core.views.viewer import Viewer
from bayesd.core.work import Work, finish
from bayesd.notation.times import EARLIEST_BELIEVABLE

SMALLEST_CLOCK_STEP = 1.0

_NAME = attrgetter("name")


class Moment(NamedTuple):
    """Ages, windows and delays use only the monotonic time."""

    monotonic: float
    wall: float


class Core:
    """It starts at the first moment that it is given."""

    def __init__(
        self,
        site: Site,
        epoch: str,
        tracer: Callable[[Trace], None] | None = None,
        reports: Reports | None = None,
        wary: bool = False,
    ) -> None:
        """`tracer` is told of each asset that a message or a timer touches.

        A dead connection or a backlog can hide the message that contradicts a timer. So in a `wary` core,
        a transition that elapsed time causes waits for `answered`.
        """
        self.subscriptions = site.subscriptions
        self.site = site
        # Given each input's work. One that pauses it must finish it before the next input.
        self.run: Callable[[Work[None]], None] = finish
        self._tracer = tracer
        self._started = False
        self._retired: set[str] = set()  # assets that a changed configuration has dropped
        self._agenda = agenda = Agenda()
        agenda.suspects = {} if wary else None
        self._reports = reports = reports or Reports()
        self._assets: dict[str, Asset] = {}
        self._fleets = [Fleet(kind, site.fleet, self._assets, agenda) for kind in site.kinds]
        self.router = Router(self._fleets, site.prefix, reports)
        self._inlet = Inlet(
            self._fleets, self.router, agenda, reports, self._settle_input, tracing=bool(tracer)
        )
        self._log = EventLog(site.instance, epoch, agenda)
        self._judge = Judge(self._log, reports)
        self._desk = Desk(self._assets, self._log)
        self.counts = reports.counts
        self.viewer = Viewer(self._assets, Adviser(), agenda)

    @property
    def deadline(self) -> float:
        """The monotonic time by which `advance` should be called."""
        return self._agenda.deadline

    @property
    def awaits_confirmation(self) -> bool:
        return bool(self._agenda.suspects)

    @property
    def backlog_until(self) -> float:
        """The monotonic time until which transitions wait for more of a forwarded backlog."""
        return self._agenda.backlog_until

    @property
    def listening(self) -> bool:
        return self._agenda.listening

    @property
    def moment(self) -> Moment:
        """The latest that it was given."""
        return Moment(self._agenda.now, self._agenda.now + self._agenda.wall_offset)

    @property
    def seq(self) -> int:
        return self._log.seq

    def set_event_ids(self, id_prefix: str, last_seq: int) -> None:
        """Number the next events from after `last_seq`, with ids that start with `id_prefix`."""
        self._log.id_prefix, self._log.seq = id_prefix, last_seq

    def advance(self, moment: Moment) -> None:
        self.run(self._advance(moment))

    def receive(self, messages: Sequence[Message], moment: Moment) -> None:
        self.counts.messages += len(messages)
        self.run(self._advance(moment, self._inlet.receive(messages, *moment)))

    def receive_row(self, names: Mapping[str, str], values: Mapping[str, str], moment: Moment) -> None:
        """Like one message, with the text of each sensor's field. `names` has the asset and its labels."""
        self.counts.messages += 1
        self.run(self._advance(moment, self._inlet.receive_row(names, values, moment.monotonic)))

    def command(self, command: Command, moment: Moment) -> Reply:
        finish(self._advance(moment))
        reply = self._desk.take(command, moment.monotonic)
        finish(self._settle_input(moment.monotonic))
        return reply

    def reject(self, reason: str, topic: bytes, moment: Moment) -> None:
        """Count a message that never reached `receive`."""
        self.counts.messages += 1
        self._reports.reject(reason, topic, moment.monotonic)

    def connected(self, moment: Moment) -> None:
        """From now on, messages are fresh. Those that came since `disconnected` were the broker's backlog."""
        self.run(self._advance(moment, self._listen(moment.monotonic)))

    def disconnected(self, moment: Moment, still: bool = False, undetected_s: float = 0.0) -> None:
        """The connection was lost `undetected_s` before `moment`, or with `still`, at an unknown time."""
        self.run(self._advance(moment, self._stop_listening(moment.monotonic, still, undetected_s)))

    def answered(self, moment: Moment) -> None:
        """No message is held up at the broker, so the deferred transitions may take place."""
        self.run(self._advance(moment, self._confirm_transitions(moment.monotonic)))

    def snapshot(self) -> Work[bytes]:
        return capture(self.site, self._fleets, self._assets, self._agenda, self._log.seq, self._desk.seen)

    @staticmethod
    def read_fingerprint(snapshot: bytes) -> str:
        """Return the fingerprint of the configuration under which `snapshot` was taken."""
        return msgspec.msgpack.decode(snapshot, type=SnapshotFingerprint).fingerprint

    def restore(self, snapshot: bytes) -> Work[bool]:
        """For a new core, and followed by `reconcile`. Returns whether the configuration is the same."""
        state = msgspec.msgpack.decode(snapshot, type=Snapshot)
        unchanged = state.fingerprint == self.site.fingerprint
        self._started, self._agenda.now, self._log.seq = True, state.monotonic, state.seq
        self._desk.seen = state.commands
        yield from Restorer(state, self._agenda, unchanged).restore(self._fleets)
        self._retired = state.assets.keys() - self._assets.keys()
        return unchanged

    def reconcile(self, announced: Iterable[Event], seq: int = 0, readings_lapse: bool = False) -> None:
        """Agree with each alarm's latest event, and number events from after `seq`."""
        self.run(self._reconcile(announced, seq, readings_lapse))

    def adopt(self, event: Event) -> None:
        """Agree with an event of a run that the store missed. Readings from before it are outdated."""
        if asset := self._assets.get(event.asset):
            expire_readings_before(event, asset, self._agenda.now)
        self.run(self._reconcile([event], known_seq=0))

    def revert_to(self, announced: Iterable[Event], unannounced: Iterable[tuple[str, str]] = ()) -> None:
        """Undo transitions that were never published, and evaluate those alarms again.

        Each alarm takes the state of its `announced` event. Those in `unannounced`, by asset and alarm
        name, become inactive.
        """
        for asset_name, alarm_name in unannounced:
            if asset := self._assets.get(asset_name):
                reset_alarm(asset, alarm_name, self._agenda.now)
        self.run(self._reconcile(announced, known_seq=0))

    def skip_unknown_downtime(self, moment: Moment) -> None:
        """Advance to `moment`, which is only assumed, and late enough for every max_age to have passed.

        Shelves, manual findings and readings with no max_age continue as if no time had passed.
        """
        self.run(self._skip_unknown_downtime(moment))

    def reconfigured(self, site: Site, announced: Iterable[Event]) -> Work[Core]:
        """A core that carries on from this one under another configuration."""
        core = Core(site, self._log.epoch, self._tracer, self._reports, self._agenda.suspects is not None)
        yield from core.restore((yield from self.snapshot()))
        core._log.id_prefix = self._log.id_prefix
        yield from core._reconcile(announced)
        core._desk.cases, core.run = self.take_cases(), self.run
        return core

    def dismantle(self) -> Work[None]:
        """Break its cycles, so that its memory comes back bit by bit and with no collection."""
        yield from self._agenda.clear()
        while self.router.routes:
            self.router.routes.popitem()
            yield
        for sensor in self._sensors():
            sensor.detach()
            yield
        while self._assets:
            self._assets.popitem()[1].detach()
            yield
        del self._inlet  # it has one of our methods

    def take_events(self) -> list[Event]:
        events, self._log.events = self._log.events, []
        return events

    def take_cases(self) -> list[Case]:
        cases, self._desk.cases = self._desk.cases, []
        return cases

    def take_notices(self) -> list[Notice]:
        notices, self._reports.notices = self._reports.notices, []
        return notices

    @property
    def asset_count(self) -> int:
        return len(self._assets)

    def inspect(self, asset: str, moment: Moment) -> Trace | None:
        return trace_of(self._assets[asset], moment.wall) if asset in self._assets else None

    def alarms_of(self, asset: str) -> tuple[AlarmSpec, ...]:
        return self._assets[asset].kind.alarms if asset in self._assets else ()

    def has_alarm(self, asset: str, alarm: str) -> bool:
        return asset in self._assets and any(a.spec.name == alarm for a in self._assets[asset].all_alarms())

    def standing_alarms(self) -> list[tuple[str, Alarm]]:
        return [standing for asset in self._assets.values() for standing in asset.standing_alarms()]

    def census(self, most_probabilities: int) -> Work[Census]:
        """Other work may go on meanwhile."""
        shared = [sensor for fleet in self._fleets for _, sensor in fleet.shared_sensors()]
        return take_census(list(self._assets.values()), shared, most_probabilities)

    def _sensors(self) -> Iterator[Sensor]:
        for fleet in self._fleets:
            yield from (sensor for _, sensor in fleet.shared_sensors())
        for asset in self._assets.values():
            yield from (sensor for sensor in asset.sensors if sensor and sensor.reader.spec.is_own)

    def _advance(self, moment: Moment, then: Work[None] | None = None) -> Work[None]:
        """Run the timers that are due, each at its own time, so that being late changes nothing."""
        agenda, now = self._agenda, moment.monotonic
        step = moment.wall - now - agenda.wall_offset
        stepped = abs(step) > SMALLEST_CLOCK_STEP
        if stepped and agenda.now + agenda.wall_offset < EARLIEST_BELIEVABLE:
            for _, alarm in self.standing_alarms():
                alarm.redate(step)
        agenda.now, agenda.wall_offset = now, moment.wall - now
        if not self._started:
            self._started = True
            for fleet in self._fleets:
                yield from fleet.start(now)
            yield from self._settle(now)
        while (due := agenda.deadline) <= now:
            yield from agenda.wake_next()
            if agenda.touched or agenda.outdated:
                yield from self._settle(due)
        if stepped:
            yield from self._review(now)
        if then:
            yield from then

    def _listen(self, now: float) -> Work[None]:
        self._agenda.listening_since = now
        self._agenda.outage_log.end_outage(now)
        for asset in self._assets.values():
            asset.wake(now)
        yield from self._review(now)

    def _stop_listening(self, now: float, still: bool, undetected_s: float) -> Work[None]:
        agenda = self._agenda
        if self.listening:
            start = max(now - undetected_s, agenda.listening_since)
            for sensor in self._sensors():
                for evidence in sensor.counters:
                    evidence.cut_off(now, start)
                yield
            if not still:
                agenda.cut_off_at = start
            agenda.listening_since = math.inf
            agenda.outage_log.begin_outage(start)
            if undetected_s:
                yield from self._review(now)

    def _confirm_transitions(self, now: float) -> Work[None]:
        if suspects := self._agenda.suspects:
            self._agenda.suspects = None
            for asset in suspects:
                asset.wake(now)
            yield from self._settle(now)
            self._agenda.suspects = {}

    def _skip_unknown_downtime(self, moment: Moment) -> Work[None]:
        now = self._agenda.now
        lasting = [(sensor, sensor.reading) for sensor in self._sensors() if _never_expires(sensor)]
        # All of them expire at first, so that no window or duration counts the assumed time.
        for sensor in self._sensors():
            sensor.lapse(now)
        for asset in self._assets.values():
            asset.postpone_expiries(moment.monotonic - now)
        yield from self._settle(now)
        yield from self._advance(moment)
        for sensor, reading in sorted(lasting, key=lambda each: each[0].reader.spec.depth):
            if reading is not None and not sensor.is_barred(live=True):
                sensor.reinstate(reading, moment.monotonic, moment.monotonic)
        yield from self._settle(moment.monotonic)

    def _reconcile(
        self,
        announced: Iterable[Event],
        seq: int = 0,
        readings_lapse: bool = False,
        known_seq: int | None = None,
    ) -> Work[None]:
        """The state already follows from the events up to `known_seq`, by default the core's own."""
        now, known = self._agenda.now, self._log.seq if known_seq is None else known_seq
        self._log.seq = max(self._log.seq, seq)
        for sensor in self._sensors() if readings_lapse else ():
            sensor.lapse(now)
        for asset in self._assets.values() if readings_lapse else ():
            for number in asset.entered:
                asset.set_entered(number, None)
        for event in announced:
            self._log.seq = max(self._log.seq, event.seq if event.epoch == self._log.epoch else 0)
            fleets = [] if event.asset in self._retired else self._fleets
            adopt(event, fleets, self._assets, self._log, now, known)
            yield
        yield from self._settle(now)

    def _review(self, now: float) -> Work[None]:
        for watcher in self._agenda.watchers:
            watcher.wake(now)
            yield
        yield from self._settle(now)

    def _settle_input(self, now: float) -> Work[None]:
        return self._settle(now, by_input=True)

    def _settle(self, now: float, by_input: bool = False) -> Work[None]:
        agenda = self._agenda
        if agenda.outdated:
            yield from agenda.update_followers(now, now)
        # By name, so that a restored core numbers its events as the original would have.
        for asset in sorted(agenda.touched, key=_NAME) if len(agenda.touched) > 1 else agenda.touched:
            self._judge.judge(asset, agenda.touched[asset], now, by_input)
            if self._tracer:
                self._tracer(trace_of(asset, now + agenda.wall_offset))
            yield
        agenda.touched.clear()


def _never_expires(sensor: Sensor) -> bool:
    return type(sensor) is Sensor and sensor.reader.spec.max_age == math.inf
