"""A sensor's current reading, for one asset or for all that share it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bayesd.core.agenda import Agenda, Sleeper
from bayesd.core.intake.reader import Reader
from bayesd.core.sensors.history import EXPIRY, NOT_A_SAMPLE, UNSTAMPED, Entry, History
from bayesd.notation.values import Reading

if TYPE_CHECKING:
    from bayesd.core.assets import Asset
    from bayesd.core.findings.evidence import Evidence

# A reading exactly max_age old still counts, so a sender with just that period never drops out.
GRACE = 1e-6
RECONNECTION_TIMEOUT_S = 60.0  # after a last will

OFFLINE_REASON = "its availability topic says offline"
GATED_REASON = "a sensor that it requires is not true"


class Suspension(NamedTuple):
    """A reading that a last will has withdrawn, in case the device reconnects. This is a stored format."""

    time: float
    reading: Reading
    dated: float


class Sensor(Sleeper):
    __slots__ = (
        "agenda",
        "assets",
        "awaited_since",
        "counted_at",
        "counters",
        "dated",
        "evidence",
        "followers",
        "history",
        "lapsed",
        "last_reading",
        "last_reading_at",
        "loss_reason",
        "minds_repeats",
        "owner",
        "pending_retained",
        "reader",
        "reading",
        "retained_checksum",
        "revised_since",
        "sampled_at",
        "stamp",
        "stepped",
        "suspension",
        "upstream",
    )

    def __init__(self, reader: Reader, agenda: Agenda, assets: list[Asset], owner: Asset | None) -> None:
        super().__init__()
        self.reader = reader
        self.agenda = agenda
        self.assets = assets
        self.owner = owner  # the asset that is not silent while this has a reading
        self.evidence: tuple[Evidence, ...] = ()
        self.counters: tuple[Evidence, ...] = ()  # the evidence to which a repeated reading is news
        self.minds_repeats = False  # whether it or a follower has any, or it has a history
        self.stepped = False  # whether a temporal model counts each of its readings
        self.upstream: tuple[Sensor | None, ...] = ()  # as its spec lists them; None while unknown
        self.followers: dict[Sensor, None] | None = None  # those that have it upstream
        self.reading: Reading | None = None
        self.dated = -math.inf  # monotonic time of the last reading or withdrawal
        self.stamp: float | None = None  # the source timestamp of the newest sample, if it had one
        self.lapsed = False  # whether age ended the last reading
        self.last_reading: Reading | None = None  # outlasts its lapse or withdrawal
        self.last_reading_at = -math.inf  # its event time, recorded when it ends
        self.retained_checksum: int | None = None  # of the last retained payload of unknown age
        self.history: History | None = None
        self.sampled_at = -math.inf  # event time of the last sample that it passed on
        self.counted_at = -math.inf  # the earliest that it may have been sent, which a count must assume
        self.revised_since = math.inf  # from when the history of a sensor upstream has been rewritten
        self.loss_reason: str | None = None  # what has gone wrong since the last reading, if that is known
        self.awaited_since = -math.inf  # from when its max_age runs, if that is later than `dated`
        self.suspension: Suspension | None = None
        # A retained reading with its arrival and checksum, until the availability topics have been heard.
        self.pending_retained: tuple[Reading | None, float, int] | None = None

    def accept(self, reading: Any, dated: float, now: float) -> None:
        """Replace the reading, or withdraw it with None. `dated` is both its event time and its age."""
        if reading is None:
            self.withdraw(dated, now)
        else:
            self.dated = dated
            if reading != self.reading or self.minds_repeats:
                self._take(reading, dated, now)

    def accept_sample(self, sample: Entry, now: float) -> None:
        """Like `accept`, for a sample that is not before the history's last entry."""
        if sample.value is None:
            self.withdraw(sample.time, now, stamp=sample.stamp)
        else:
            self.dated, self.loss_reason = sample.heard_at, None
            self.agenda.wake_by(self, max(self.expiry(), now))
            self._take(sample.value, sample.time, now, sample.stamp)

    def insert_samples(self, samples: Sequence[Entry], now: float) -> None:
        """Add samples to the history, at any times after its anchor, and recompute what depends on it."""
        assert self.history
        start = min(sample.time for sample in samples)
        self._record_reading_time()
        self.history.insert_samples(samples, start, self.reader.spec.max_age + GRACE, now)
        last = self.history.get_entry_at(math.inf)
        sample = self.history.get_last_sample()
        if last.stamp != NOT_A_SAMPLE or last.is_resumption:
            self.lapsed, self.suspension = last.value is None and sample.value is not None, None
            self.dated = sample.time if sample.value is None else sample.heard_at
        elif self.suspension and sample.value is not None:
            self.suspension = self.suspension._replace(reading=sample.value, dated=sample.heard_at)
        else:
            self.suspension = None
        if self.last_reading is None and last.is_sample:  # a reading that is already withdrawn is a loss
            self.last_reading = next((s.value for s in reversed(samples) if s.value is not None), None)
        self._apply_history(start, now)
        if self.reading is not None:
            self.loss_reason = None
            self.agenda.wake_by(self, self.expiry())

    def withdraw(self, at: float, now: float, reason: str | None = None, stamp: float = UNSTAMPED) -> None:
        if reason:
            self.set_evidence_online(False, now)
        # With no max_age, a reading is vouched for right up to its withdrawal.
        self._lose(self.dated if self.reader.spec.max_age < math.inf else at, at, now, stamp)
        if self.suspension or self.lapsed:  # the loss no longer waits for a timeout
            self._tell_assets(0)
        self.dated, self.loss_reason, self.suspension, self.lapsed = at, reason, None, False

    def wake(self, now: float) -> None:
        self.age_to(now, now)
        if self.reading is not None:
            self.agenda.wake_by(self, self.expiry())

    def age_to(self, at: float, now: float) -> None:
        if self.reading is not None and at >= (expiry := self.expiry()):
            self.lapsed = True
            self._lose(self.dated, expiry, now, EXPIRY)

    def lapse(self, now: float) -> None:
        """Its age can no longer be known. The retained message, if there is one, may then count again."""
        self.lapsed = self.lapsed or self.reading is not None
        self.last_reading = self.retained_checksum = self.suspension = self.pending_retained = None
        self._lose(self.dated, now, now)

    def reinstate(self, reading: Reading, dated: float, now: float) -> None:
        """Undo a loss. Evidence that counts readings has counted this one already."""
        self.dated = dated
        self._take(reading, now, now, NOT_A_SAMPLE)

    def suspend(self, at: float, now: float) -> None:
        """Withdraw the reading on a last will."""
        self.pending_retained = None
        self.set_evidence_online(False, now)
        if self.reading is not None:
            self.suspension = Suspension(at, self.reading, self.dated)
            self._lose(at, at, now)
            self.dated = at
        self.loss_reason = OFFLINE_REASON

    def resume(self, now: float) -> None:
        """Every availability topic says online."""
        suspension, self.suspension = self.suspension, None
        self.set_evidence_online(True, now)
        if self.loss_reason == OFFLINE_REASON:
            self.loss_reason = None
        if suspension and now <= self.get_reconnection_deadline(suspension) and not self.is_barred(live=True):
            if now >= suspension.dated + self.reader.spec.max_age + GRACE:
                self.dated, self.lapsed = suspension.dated, True
                if self.history:  # a resumption, which a late sample can still give a value
                    self.history.append(now, None, math.inf, NOT_A_SAMPLE)
            else:
                self.reinstate(suspension.reading, suspension.dated, now)
        pending, self.pending_retained = self.pending_retained, None
        if pending and self.dated < pending[1] >= now - self.reader.spec.max_age:
            reading, arrival, checksum = pending
            if not (self.is_retained_repeat(reading, checksum) or self.is_barred(live=True)):
                self.accept_sample(Entry(now, reading, arrival, UNSTAMPED), now)
        self._tell_assets(0)

    def get_reconnection_deadline(self, suspension: Suspension) -> float:
        return self.agenda.outage_log.get_timeout_start(suspension.time) + RECONNECTION_TIMEOUT_S

    def is_retained_repeat(self, reading: Any, checksum: int) -> bool:
        """Record a retained message of unknown age, and return whether it has counted before."""
        previous_checksum, self.retained_checksum = self.retained_checksum, checksum
        return checksum == previous_checksum or (reading is not None and reading == self.last_reading)

    def record_stale_sample(self, reason: str, now: float, is_live: bool) -> None:
        """A device with a wrong clock never gives a reading, and must be reported all the same."""
        self.loss_reason = reason
        if self.reading is None and self.last_reading is None and self.awaited_since == -math.inf:
            self.lapsed, self.awaited_since = self.dated == -math.inf, now  # unless it was withdrawn
        if self.owner and is_live:
            self.owner.expect_readings(now)

    def count_expired_reading(self, reading: Reading, dated: float, now: float) -> None:
        """A queued reading that expired before its arrival still enters `count`, `sum` and `silence`."""
        if not self.is_barred(live=True):
            for evidence in self.counters:
                if evidence.counts_readings:
                    evidence.add(reading, dated, now)

    def expiry(self) -> float:
        return self.dated + self.reader.spec.max_age + GRACE

    def oldest_input(self) -> float:
        return self.dated

    def get_last_reading_time(self) -> float:
        """Return the event time of `last_reading`, which a withdrawal does not change."""
        # Format 1 lacks `last_reading_at`. `dated` is then exact after expiry, and otherwise an upper bound.
        is_unrecorded = self.last_reading is not None and self.last_reading_at == -math.inf
        return self.oldest_input() if self.reading is not None or is_unrecorded else self.last_reading_at

    def _record_reading_time(self) -> None:
        self.last_reading_at = self.get_last_reading_time()

    def counted_until(self) -> float:
        """When its last reading ended, or will."""
        return self.expiry() if self.lapsed or self.reading is not None else self.dated

    def follow(self, upstream: tuple[Sensor | None, ...]) -> None:
        for sensor in self.upstream:
            if sensor and sensor.followers:
                sensor.followers.pop(self, None)
        self.upstream = upstream
        for sensor in filter(None, upstream):
            sensor.followers = sensor.followers or {}
            sensor.followers[self] = None
            sensor.minds_repeats |= self.minds_repeats and self.reader.spec.topic is None
        self.agenda.outdated[self] = None

    def detach(self) -> None:
        for evidence in self.evidence:
            evidence.detach()
        self.assets, self.owner, self.followers = [], None, None
        self.evidence = self.counters = ()

    def get_reading_at(self, time: float) -> Reading | None:
        return self.history.get_entry_at(time).value if self.history else self.reading

    def list_availability(self) -> list[Reading | None]:
        """Return what each availability topic last said: True, False or None."""
        topics = self.upstream[len(self.reader.spec.requires) :]
        return [sensor.reading if sensor else None for sensor in topics]

    def is_barred(self, live: bool, time: float = math.inf) -> bool:
        """Whether a sensor upstream rules a reading out. A live one shows that its device is back."""
        required = self.upstream[: len(self.reader.spec.requires)]
        if not all(sensor and sensor.get_reading_at(time) for sensor in required):
            return True
        return not live and False in self.list_availability()

    def update(self, at: float, now: float) -> None:
        """A sensor upstream has changed."""
        start, self.revised_since = min(self.revised_since, at), math.inf
        if not self.reader.spec.requires:
            return
        if self.history and (withdrawals := self._list_gate_closures(self.history, start)):
            self.insert_samples(withdrawals, now)
        if self.is_barred(live=True):
            gates = self.upstream[: len(self.reader.spec.requires)]
            if all(gate and (gate.suspension or gate).reading for gate in gates):  # a reconnection may follow
                self.suspend(now, now)
                return
            if self.reading is not None:
                self.withdraw(max(at, self.dated), now)
            if self.loss_reason == OFFLINE_REASON:
                self.set_evidence_online(True, now)
            self.loss_reason, self.suspension = GATED_REASON, None
            self._tell_assets(0)
        elif self.loss_reason == OFFLINE_REASON and False not in self.list_availability():
            self.resume(now)
        elif self.loss_reason == GATED_REASON:
            self.loss_reason = None
            if self.reading is None and self.last_reading is not None:  # it has max_age to report again
                self.lapsed, self.awaited_since = True, at
                self._tell_assets(0)

    def _list_gate_closures(self, history: History, start: float) -> list[Entry]:
        """Return a withdrawal for each time from `start` at which a required sensor ended a reading."""
        gates = (each.history for each in self.upstream[: len(self.reader.spec.requires)] if each)
        times = {
            entry.time for gate in gates if gate for entry in gate.list_entries(start) if not entry.value
        }
        return [
            Entry(time, None, time, UNSTAMPED)
            for time in sorted(times)
            if time > history.anchor.time and history.get_entry_at(time).value is not None
        ]

    def _apply_history(self, start: float, now: float) -> None:
        """The entries from `start` on have changed."""
        assert self.history
        reading = self.history.get_entry_at(math.inf).value
        self._tell_assets((reading is not None) - (self.reading is not None))
        self.reading = reading
        self.last_reading = self.last_reading if reading is None else reading
        for entry in self.history.list_entries(start) if reading is None else ():
            if entry.value is not None and entry.is_sample and entry.heard_at > self.last_reading_at:
                self.last_reading, self.last_reading_at = entry.value, entry.heard_at
        for evidence in self.evidence:
            evidence.replay_history(self.history, start, now)
        for asset in self.assets:
            if asset.steps:
                asset.steps.replay_history(asset, self, start, now)
        for follower in self.followers or ():
            follower.revised_since = min(follower.revised_since, start)
            self.agenda.outdated[follower] = None
        self._evict_history(self.history, start if self.followers else math.inf)  # they have yet to read it

    def _evict_history(self, history: History, keep_from: float = math.inf) -> None:
        if evicted := history.evict_entries(keep_from):
            for evidence in self.evidence:
                evidence.absorb_entries(evicted)

    def _take(
        self, reading: Reading, at: float, now: float, stamp: float = UNSTAMPED, heard_at: float | None = None
    ) -> None:
        self.counted_at = self.dated if heard_at is None else heard_at
        if self.history:
            self.history.append(at, reading, self.counted_at, stamp)
            self._evict_history(self.history)
        listeners = self.counters
        is_resumed = stamp == NOT_A_SAMPLE and self.reading is None
        self.sampled_at = -math.inf if stamp == NOT_A_SAMPLE else at
        if reading != self.reading:
            if self.reading is None:
                self.lapsed, self.loss_reason, self.suspension = False, None, None
                self.agenda.wake_by(self, max(self.expiry(), now))
                self._tell_assets(+1)
            self.reading = self.last_reading = reading
            listeners = self.evidence
        for evidence in listeners:
            if is_resumed and not evidence.counts_readings:
                evidence.resume(reading, at, now)
            elif stamp != NOT_A_SAMPLE or not evidence.counts_readings:
                evidence.add(reading, self.counted_at if evidence.is_additive else at, now)
        if self.followers:
            self.agenda.outdated.update(self.followers)
        if self.stepped:
            self._tell_assets(0)

    def _lose(self, heard_at: float, at: float, now: float, stamp: float = NOT_A_SAMPLE) -> None:
        self._record_reading_time()
        if self.history:
            self.history.append(at, None, heard_at, stamp)
            self._evict_history(self.history)
        if self.reading is not None:
            self.reading = None
            self._tell_assets(-1)
            for evidence in self.evidence:
                evidence.lose(heard_at, at, now)
            self.agenda.outdated.update(self.followers or ())

    def set_evidence_online(self, is_online: bool, now: float) -> None:
        for evidence in self.evidence:
            evidence.set_online(is_online, now)
        for follower in self.followers or ():
            follower.set_evidence_online(is_online, now)

    def _tell_assets(self, change: int) -> None:
        if self.owner:
            self.owner.reporting += change
        for asset in self.assets:
            self.agenda.touched.setdefault(asset, [])


class Availability(Sensor):
    """A last-will topic. Offline withdraws the readings behind it, and a prompt online restores them."""

    __slots__ = ()

    def accept(self, reading: Any, dated: float, now: float) -> None:
        self.reading, self.last_reading, self.dated = reading, reading, dated
        for follower in self.followers or ():
            if reading is False:
                follower.suspend(now, now)
            elif reading and (follower.suspension or follower.pending_retained or follower.loss_reason):
                states = follower.list_availability()
                if all(states) or (False not in states and not follower.pending_retained):
                    follower.resume(now)

    def accept_sample(self, sample: Entry, now: float) -> None:
        self.accept(sample.value, sample.heard_at, now)

    def withdraw(self, at: float, now: float, reason: str | None = None, stamp: float = UNSTAMPED) -> None:
        self.accept(None, at, now)
