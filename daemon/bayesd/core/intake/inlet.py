"""Giving each message's readings to its sensors."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from bayesd.config.specs import ASSET
from bayesd.core.agenda import Agenda
from bayesd.core.assets import BACKLOG_GAP_S
from bayesd.core.fleet import Fleet
from bayesd.core.intake.admission import SKEW, Admission, Sample
from bayesd.core.intake.columns import Columns
from bayesd.core.intake.reader import Reader
from bayesd.core.intake.routes import LONGEST_REMEMBERED_TOPIC, Match, Route, Router
from bayesd.core.reports import Reports
from bayesd.core.sensors.history import UNSTAMPED, Entry
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.work import Work
from bayesd.errors import Rejected, Unreadable, UnusableValueError
from bayesd.notation.paths import ABSENT

Message = tuple[bytes, bytes, bool]  # topic, payload, whether it was retained

MAX_PAYLOAD_BYTES = 2**20
MIN_BACKLOG_SPEEDUP = 2.0  # of event time over arrival time, for old samples to count as a backlog
MAX_REMARKED_TOPICS = 1000


class Admitted(NamedTuple):
    """One message's samples for a sensor."""

    sensor: Sensor
    entries: list[Entry]
    loss_reason: str | None  # if the newest one is an unusable value


class Inlet:
    def __init__(
        self,
        fleets: Sequence[Fleet],
        router: Router,
        agenda: Agenda,
        reports: Reports,
        settle: Callable[[float], Work[None]],
        tracing: bool,
    ) -> None:
        """`settle` judges what a message touched. With `tracing`, that includes what it left unchanged."""
        self._router, self._agenda, self._reports = router, agenda, reports
        self._columns = Columns(fleets, router)
        self._settle, self._tracing = settle, tracing
        self._admission = Admission(agenda, reports)
        self._admitted: list[Admitted] = []
        self._remarked_topics: set[bytes] = set()
        self._rejection: tuple[Rejected, str] | None = None  # one is counted, however many sensors refuse

    def receive(self, messages: Sequence[Message], now: float, wall: float) -> Work[None]:
        self._admission.now, self._admission.wall = now, wall
        routes, touched, outdated = self._router.routes, self._agenda.touched, self._agenda.outdated
        admitted, tracing, queued = self._admitted, self._tracing, not self._agenda.listening
        for topic, payload, retained in messages:
            if len(payload) > MAX_PAYLOAD_BYTES:
                self._reports.reject("too_large", topic, now)
                continue
            fresh = None
            if (route := routes.get(topic)) is None:
                route = fresh = self._router.resolve(topic, retained, now)
                yield
            while route:
                decode, simple, others, route = route
                if tracing:
                    self._touch(*simple, *others)
                try:
                    document = decode(payload)
                except Rejected as rejection:
                    self._rejection = rejection, (simple or others)[0].reader.spec.name
                    continue
                if retained or queued:
                    simple, others = (), simple + others
                for sensor in simple:
                    try:
                        if (reading := sensor.reader.read(document)) is not ABSENT:
                            sensor.accept(reading, now, now)
                    except Rejected as rejection:
                        self._rejection = rejection, sensor.reader.spec.name
                        if isinstance(rejection, UnusableValueError):
                            sensor.withdraw(now, now, str(rejection))
                for target in others:
                    self._take_samples(target, document, payload if retained else None, now, wall)
            if admitted:
                yield from self._apply_in_order(not retained, now)
            if self._rejection:
                self._count_rejection(topic, now)
            elif fresh:
                self._remark_if_unread(fresh, topic, payload, now)
            # Retained messages come together and in no useful order, so they are judged together.
            if (touched or outdated) and not retained:
                yield from self._settle(now)
        if touched or outdated:
            yield from self._settle(now)

    def receive_row(self, names: Mapping[str, str], values: Mapping[str, str], now: float) -> Work[None]:
        """Values that come by the sensor's name, as a table's columns do."""
        for name, value in values.items():
            loss_reason = None
            try:
                sensor = self._columns.sensor(names, name, now)
                reading = sensor.reader.converter.convert(value)
            except Rejected as rejection:
                self._rejection = rejection, name
                if not isinstance(rejection, UnusableValueError):
                    continue
                reading, loss_reason = None, str(rejection)
            # Each asset's row repeats a shared sensor's one reading.
            if sensor.owner or (sensor.dated, sensor.reading) != (now, reading):
                self._touch(sensor)
                self._admitted.append(Admitted(sensor, [Entry(now, reading, now, UNSTAMPED)], loss_reason))
        yield from self._apply_in_order(True, now)
        if self._rejection:
            self._count_rejection(names.get(ASSET, "").encode(errors="replace"), now)
        yield from self._settle(now)

    def _take_samples(
        self, target: Sensor | Match, document: Any, retained: bytes | None, now: float, wall: float
    ) -> None:
        reader = target.reader
        found: dict[Sensor, list[Sample]] = {}
        try:
            samples = reader.samples(document)
        except Rejected as rejection:
            self._rejection, samples = (rejection, reader.spec.name), []
        loss_reasons: dict[Sensor, tuple[float | None, str]] = {}
        pending = list(samples)
        for index, sample in enumerate(pending):
            try:
                sensor = (
                    target if isinstance(target, Sensor) else self._named_by(target, sample, retained, now)
                )
                if not sensor:
                    # A withdrawal creates no sensor, but can be newer than a sample that then does.
                    if index < len(samples) and reader.spec.extraction.time:
                        pending.append(sample)
                    continue
                reading, loss_reason = self._read_sample(sensor.reader, sample)
                if reading is not ABSENT:
                    stamp = self._read_stamp(reader, sample, wall, retained is None, now)
                    found.setdefault(sensor, []).append((stamp, reading))
                    if loss_reason:
                        loss_reasons[sensor] = stamp, loss_reason
            except Rejected as rejection:
                self._rejection = rejection, reader.spec.name
        for sensor, readings in found.items():
            if entries := self._admission.admit(sensor, readings, retained):
                stamp, loss_reason = loss_reasons.get(sensor, (None, None))
                self._admitted.append(
                    Admitted(sensor, entries, loss_reason if stamp == readings[-1][0] else None)
                )
                self._defer_for_backlog(sensor, entries, now)
            if refusal := self._admission.rejection:
                self._rejection = refusal, reader.spec.name

    def _read_sample(self, reader: Reader, sample: Any) -> tuple[Any, str | None]:
        """Return the reading, and for an unusable value None with the reason."""
        try:
            return reader.read(sample), None
        except UnusableValueError as error:
            self._rejection = error, reader.spec.name
            return None, str(error)

    def _read_stamp(
        self, reader: Reader, sample: Any, wall: float, is_live: bool, now: float
    ) -> float | None:
        try:
            return reader.stamp(sample, wall, is_live)
        except Unreadable as error:
            self._reports.counts.unparsable_timestamps += 1
            text = "a sample's timestamp cannot be parsed, so it is dated by its arrival"
            self._reports.notify("warning", text, now, sensor=reader.spec.name, cause=str(error))
            return None

    def _named_by(self, match: Match, sample: Any, retained: bytes | None, now: float) -> Sensor | None:
        # On a topic that many devices share, the others must not become assets.
        if (reading := self._read_sample(match.reader, sample)[0]) is ABSENT:
            return None
        in_payload = match.reader.spec.extraction.asset
        name = match.reader.asset_name(sample) if in_payload else match.captures.get(ASSET)
        # A trace shows a withdrawn reading, too. It changes no alarm, as the asset stays unknown.
        is_traced = self._tracing and not match.fleet.find(name)
        if reading is None and not (is_traced or self._router.has_sensor(match, name)):
            return None
        sensor = self._router.locate(match, name, retained is not None, now)[0]
        self._touch(sensor)
        return sensor

    def _defer_for_backlog(self, sensor: Sensor, entries: list[Entry], now: float) -> None:
        """Alarms are evaluated once a backlog of timestamped samples has been applied."""
        if not (history := sensor.history) or math.isnan(entries[-1].stamp):
            return
        interval_s, history.arrived_at = now - history.arrived_at, now
        if not self._agenda.listening and self._agenda.suspects is not None:
            self._agenda.suspects.update(dict.fromkeys(sensor.assets, True))
        elif now - entries[-1].time > SKEW:
            # A constant lag is no backlog, and would defer the alarms of a fast sensor for ever.
            advance_s = abs(entries[-1].time - history.get_last_sample_time())
            if interval_s > 2 * BACKLOG_GAP_S or advance_s > MIN_BACKLOG_SPEEDUP * interval_s:
                for asset in sensor.assets:
                    asset.await_backlog(now)

    def _apply_in_order(self, live: bool, now: float) -> Work[None]:
        """Oldest first across sensors, so that what is derived from them sees each instant whole."""
        admitted, agenda = self._admitted, self._agenda
        steps: list[tuple[float, Sensor, list[Entry]]] = []
        for sensor, entries, _ in admitted:
            if sensor.history and not _can_append(sensor, entries, now):
                steps.append((now, sensor, entries))
            else:
                steps += ((entry.time, sensor, [entry]) for entry in entries)
        if len(steps) > 1:
            steps.sort(key=lambda step: (step[0], step[1].reader.spec.depth))
        for index, (at, sensor, entries) in enumerate(steps, 1):
            if sensor.upstream:
                if agenda.outdated:  # what it requires may be derived from this message
                    yield from agenda.update_followers(at, now, sensor.reader.spec.depth)
                entries = [e._replace(value=None) if sensor.is_barred(live, e.time) else e for e in entries]
            try:
                if sensor.history and not _can_append(sensor, entries, now):
                    sensor.insert_samples(entries, now)
                else:
                    sensor.age_to(at, now)
                    sensor.accept_sample(entries[0], now)
            except Rejected as rejection:
                self._rejection = rejection, sensor.reader.spec.name
            if agenda.outdated and (index == len(steps) or steps[index][0] > at):
                yield from agenda.update_followers(at, now)
        for sensor, _, loss_reason in admitted:
            if sensor.reading is None:
                sensor.loss_reason = loss_reason or sensor.loss_reason
                if loss_reason:
                    sensor.set_evidence_online(False, now)
        admitted.clear()

    def _touch(self, *targets: Sensor | Match) -> None:
        for target in targets if self._tracing else ():
            for asset in target.assets if isinstance(target, Sensor) else ():
                self._agenda.touched.setdefault(asset, [])

    def _remark_if_unread(self, route: Route, topic: bytes, payload: bytes, now: float) -> None:
        """A missing key changes nothing, so a misspelt field would otherwise look like a quiet device."""
        decode, simple, others, rest = route
        readers = [target.reader for target in (*simple, *others)]
        if rest or topic in self._remarked_topics or any(sensor.dated > -math.inf for sensor in simple):
            return
        if all(
            r.is_simple and not r.spec.extraction.where and r.read(decode(payload)) is ABSENT for r in readers
        ):
            if len(self._remarked_topics) >= MAX_REMARKED_TOPICS:
                self._remarked_topics.clear()
            self._remarked_topics.add(topic[:LONGEST_REMEMBERED_TOPIC])
            text = "no sensor found its field in a topic's first message; `bayesd read` shows why"
            self._reports.notify("info", text, now, topic=topic[:200].decode(errors="replace"))

    def _count_rejection(self, topic: bytes, now: float) -> None:
        assert self._rejection is not None
        (rejection, sensor), self._rejection = self._rejection, None
        details = {"cause": str(rejection)} if str(rejection) else {}
        self._reports.reject(rejection.reason, topic, now, sensor=sensor, **details)


def _can_append(sensor: Sensor, entries: list[Entry], now: float) -> bool:
    """Whether the entries are one current sample after the sensor's history, which needs no recomputation."""
    assert sensor.history
    if len(entries) > 1 or entries[0].time < sensor.history.last_time or now - entries[0].time > SKEW:
        return False
    return now - entries[0].heard_at <= sensor.reader.spec.max_age
