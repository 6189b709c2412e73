"""One node's finding, from one sensor's last reading or from a statistic of its readings."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from bayesd.config.specs import EvidenceSpec, Picks
from bayesd.core.agenda import Sleeper
from bayesd.core.findings.finders import Finder, Finding, state_of
from bayesd.core.sensors.history import Entry, History
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.windows import OF_TRUTH, statistic_for
from bayesd.core.windows.base import Statistic
from bayesd.core.windows.duration import Duration
from bayesd.core.windows.silence import Silence
from bayesd.notation.values import Reading

TALLIES = ("count", "sum")
TRENDS = ("increase", "slope")  # near zero for the first readings after a long gap, whatever the true value
MAX_TREND_GAP_FRACTION = 0.5  # of the window
# A window counts as observed despite outages of this fraction, which is also the precision of its edge.
# Otherwise a link that reconnects once per window would hold its finding for ever.
MAX_UNOBSERVED_FRACTION = 0.02
# A statistic's promise to stay steady assumes that samples are not older than this fraction of the window.
MAX_BACKDATING_FRACTION = 0.001


class Alternatives(NamedTuple):
    """What the finding may really be."""

    findings: Sequence[Finding | None] = ()
    until: float = math.inf


@dataclass(slots=True)
class ReplayState:
    """What the entries of a sensor's history before `time` have led to."""

    statistic: Statistic | None
    finding: Finding | None = None  # kept only for a deadband
    reading: Reading | None = None
    time: float = -math.inf

    def copy(self) -> ReplayState:
        return ReplayState(self.statistic and self.statistic.copy(), self.finding, self.reading, self.time)


class Evidence(Sleeper):
    """From the last reading. `number` is its place among its kind's evidence."""

    __slots__ = (
        "base",
        "checkpoint",
        "counts_readings",
        "finder",
        "finding",
        "is_additive",
        "number",
        "sensor",
        "spec",
    )

    def __init__(self, spec: EvidenceSpec, finder: Finder, number: int, sensor: Sensor) -> None:
        super().__init__()
        self.spec = spec
        self.finder = finder
        self.number = number
        self.sensor = sensor
        self.finding: Finding | None = None
        self.counts_readings = spec.stat in (*TALLIES, "silence")
        # A backlog must not pile up at its arrival, as if it had been a burst.
        self.is_additive = spec.stat in (*TALLIES, "increase")
        # If the sensor has a history: the state before its first entry, and a cached later one.
        self.base = ReplayState(None) if sensor.history else None
        self.checkpoint: ReplayState | None = None
        sensor.evidence += (self,)

    def add(self, reading: Reading, dated: float, now: float) -> None:
        if (finding := self.finder.find(reading, self.finding)) != self.finding:
            self.announce(finding)

    def lose(self, heard_at: float, at: float, now: float) -> None:
        self.announce(None)

    def replay_history(self, history: History, start: float, now: float) -> None:
        """Recompute the finding, as the entries of `history` from `start` on have changed."""
        assert self.base
        state = self.checkpoint
        if state is None or not history.anchor.time < state.time <= start:
            state = self.base.copy()
            state.time = -math.inf
        self._apply_entries(state, history.list_entries(state.time, start))
        state.time, self.checkpoint = start, state
        state = state.copy()
        self._apply_entries(state, history.list_entries(start))
        self._install_state(state, now)

    def replay_findings(self, entries: Iterable[Entry]) -> Iterator[Finding | None]:
        """Yield the finding after each of `entries`, which begin where the last `replay_history` did."""
        assert self.checkpoint
        state = self.checkpoint.copy()
        for entry in entries:
            self._apply_entries(state, [entry])
            value = state.statistic.value(entry.time) if state.statistic else state.reading
            yield None if value is None else self.finder.find(value, state.finding)

    def absorb_entries(self, evicted: Iterable[Entry]) -> None:
        if self.base:
            self._apply_entries(self.base, evicted)

    def restart_replay(self) -> None:
        """Take the present state as the base, for a history with no entries."""
        finding = self.finding or self._get_lost_finding()
        self.base, self.checkpoint = ReplayState(None, finding, self.sensor.reading), None

    def resume(self, reading: Reading, at: float, now: float) -> None:
        """Like `add`, for a reading that returns after a reconnection."""
        self.announce(self.finder.find(reading, self._get_lost_finding()))

    def _get_lost_finding(self) -> Finding | None:
        """Return the finding from before a gap, which a deadband keeps if the gap was a reconnection."""
        if not (self.finder.has_deadband and self.sensor.assets):
            return None
        return self.finder.convert_finding(self.sensor.assets[0].last_findings[self.number])

    def _set_lost_finding(self, finding: Finding | None) -> None:
        for asset in self.sensor.assets if finding and self.finder.has_deadband else ():
            asset.last_findings[self.number] = finding

    def _apply_entries(self, state: ReplayState, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if state.reading is None and entry.is_sample:
                state.finding = None
            state.reading = entry.value
            if self.finder.has_deadband and entry.value is not None:
                state.finding = self.finder.find(entry.value, state.finding)

    def _install_state(self, state: ReplayState, now: float) -> None:
        finding = None if state.reading is None else self.finder.find(state.reading, state.finding)
        if finding != self.finding:
            self.announce(finding)
        self._set_lost_finding(state.finding)

    def doubt(self, now: float) -> Alternatives:
        """An alarm is raised only if it would be on each of these findings too."""
        return Alternatives()

    def review(self, now: float) -> None:
        """Find the finding anew, as the configuration or the version has changed. A deadband still holds."""
        reading, previous = self.sensor.reading, self.finder.convert_finding(self.finding)
        self.announce(None if reading is None else self.finder.find(reading, previous))

    def presume(self, finding: Finding, now: float) -> None:
        """This was the finding, but the window behind it is lost."""

    def cut_off(self, now: float, lost_at: float) -> None:
        """We are about to stop listening. No message has come since `lost_at`."""

    def set_online(self, is_online: bool, now: float) -> None:
        """The sensor, or one of its inputs, has gone offline or sent an unusable value, or has returned."""

    def unobserved(self, now: float) -> Alternatives:
        """What the finding might still be, had we kept listening. It can keep an alarm from clearing."""
        return Alternatives()

    def detach(self) -> None:
        """Its core is being dismantled."""

    def announce(self, finding: Finding | None) -> None:
        if finding is None:
            self._set_lost_finding(self.finding)
        self.finding = finding
        touched = self.sensor.agenda.touched
        for asset in self.sensor.assets:
            touched.setdefault(asset, []).append(self.number)


class WindowedEvidence(Evidence):
    """From a statistic, which time alone can change."""

    __slots__ = ("before_gap", "measure", "offline_since", "online_since", "started", "statistic")

    def __init__(self, spec: EvidenceSpec, finder: Finder, number: int, sensor: Sensor, now: float) -> None:
        super().__init__(spec, finder, number, sensor)
        self.statistic = statistic_for(spec, finder.landmarks, sensor.agenda, now)
        self.measure = _measure_for(spec)
        self.started = now
        self.before_gap: Finding | None = None  # of a count or sum, when we last stopped listening
        self.offline_since, self.online_since = math.inf, -math.inf  # the latter ignores brief gaps
        if self.base:
            self.base.statistic = self.statistic.copy()
        if self.statistic.takes_repeats:
            sensor.counters += (self,)
            sensor.minds_repeats = True
        if spec.stat == "silence":
            sensor.agenda.watchers.append(self)
        self.wake(now)

    def add(self, reading: Reading, dated: float, now: float) -> None:
        if self.offline_since < math.inf:  # its "online" message may have been lost
            self.set_online(True, now)
        may_have_changed = self.statistic.add(self.measure(reading), dated)
        if may_have_changed or now - dated > MAX_BACKDATING_FRACTION * self.spec.window:
            self.wake(now)

    def resume(self, reading: Reading, at: float, now: float) -> None:
        self.offline_since = math.inf
        self.statistic.resume(self.measure(reading), at)
        self.announce(self._get_lost_finding())
        self.wake(now)

    def restart_replay(self) -> None:
        super().restart_replay()
        assert self.base
        self.base.statistic = self.statistic.copy()

    def _apply_entries(self, state: ReplayState, entries: Iterable[Entry]) -> None:
        statistic, has_deadband = state.statistic, self.finder.has_deadband
        assert statistic
        for entry in entries:
            time, value, heard_at, _ = entry
            if has_deadband:
                is_new_run = state.reading is None and entry.is_sample and not self.counts_readings
                state.finding = None if is_new_run else self._find_at(statistic, time, state.finding)
            if value is None:
                if state.reading is not None:
                    statistic.lose(heard_at, time)
            elif state.reading is None and not (entry.is_sample or self.counts_readings):
                statistic.resume(self.measure(value), time)
            elif (entry.is_sample and statistic.takes_repeats) or (
                value != state.reading and not self.counts_readings
            ):
                statistic.add(self.measure(value), heard_at if self.is_additive else time)
            state.reading = value
            if has_deadband:
                state.finding = self._find_at(statistic, time, state.finding)

    def _find_at(self, statistic: Statistic, time: float, previous: Finding | None) -> Finding | None:
        return previous if (value := statistic.value(time)) is None else self.finder.find(value, previous)

    def _install_state(self, state: ReplayState, now: float) -> None:
        assert state.statistic
        self.statistic = state.statistic
        if self.finder.has_deadband:
            self.announce(state.finding)
        self.wake(now)

    def lose(self, heard_at: float, at: float, now: float) -> None:
        if self.spec.stat in TRENDS:
            self._begin_gap(heard_at, now)
        self.statistic.lose(heard_at, at)
        self.wake(now)

    def doubt(self, now: float) -> Alternatives:
        """A count, sum or increase over a window that we have not seen all of is only a lower bound."""
        if not self.is_additive or now >= (until := self._get_doubt_end()):
            return Alternatives()
        value = self.statistic.value(now) or 0.0
        higher = [self.finder.find(more, None) for more in self.finder.landmarks if more > value]
        return Alternatives(higher, until)

    def review(self, now: float) -> None:
        self.announce(self.finder.convert_finding(self.finding))
        self.wake(now)

    def presume(self, finding: Finding, now: float) -> None:
        self.before_gap = finding if self.spec.stat in (*TALLIES, *TRENDS) else None

    def cut_off(self, now: float, lost_at: float) -> None:
        if isinstance(self.statistic, Silence) and lost_at < now:
            self.statistic.rewind(lost_at)
        if self.spec.stat in TALLIES and not self.unobserved(now).findings:
            self.before_gap = self.finding

    def set_online(self, is_online: bool, now: float) -> None:
        if is_online:
            fraction = MAX_TREND_GAP_FRACTION if self.spec.stat in TRENDS else MAX_UNOBSERVED_FRACTION
            if now - self.offline_since > fraction * self.spec.window:
                self.online_since = now
            self.offline_since = math.inf
        elif self.spec.stat in TALLIES:
            self._begin_gap(now, now)

    def unobserved(self, now: float) -> Alternatives:
        if not self.before_gap:
            return Alternatives()
        until = self.online_since + self.spec.window
        if self.spec.stat in TALLIES:
            until = math.inf if self.offline_since < math.inf else max(until, self._complete_at())
        return Alternatives([self.before_gap], until) if now < until else Alternatives()

    def _begin_gap(self, start: float, now: float) -> None:
        if self.offline_since == math.inf:
            if not self.unobserved(now).findings:
                self.before_gap = self.finding
            self.offline_since = start

    def _get_doubt_end(self) -> float:
        if self.spec.stat in TALLIES:
            return self._complete_at()
        return max(self.started, self.online_since) + self.spec.window

    def _complete_at(self) -> float:
        outage_log, window = self.sensor.agenda.outage_log, self.spec.window
        return max(self.started, outage_log.get_observation_start(MAX_UNOBSERVED_FRACTION * window)) + window

    def wake(self, now: float) -> None:
        if (value := self.statistic.value(now)) is None:
            finding, value, low, high = None, math.nan, -math.inf, math.inf
        else:
            finding = self.finder.find(value, self.finding)
            low, high = (value, value) if finding is None else self.finder.bounds(value, finding)
        if finding != self.finding:
            self.announce(finding)
        if (due := self.statistic.steady_until(now, value, low, high)) < self.wakes_at:
            self.sensor.agenda.wake_by(self, due if due > now else math.nextafter(now, math.inf))


class DurationEvidence(WindowedEvidence):
    __slots__ = ()

    def presume(self, finding: Finding, now: float) -> None:
        if isinstance(self.statistic, Duration) and state_of(finding) != self.spec.states[0]:
            self.statistic.doubt_start()
            if self.base and isinstance(self.base.statistic, Duration):
                self.base.statistic.doubt_start()
                self.checkpoint = None
            self.wake(now)


def _measure_for(spec: EvidenceSpec) -> Callable[[Reading], float | None]:
    """What the statistic takes from a reading."""
    if isinstance(spec.rule, Picks):
        return partial(_mapped_truth, spec.rule.states)
    return _one if spec.stat in ("count", "silence") else truth_of if spec.stat in OF_TRUTH else _number


def _mapped_truth(picks: Mapping[Reading, str], reading: Reading) -> float | None:
    return float(picks[reading] == picks[True]) if reading in picks else truth_of(reading)


def _number(reading: Reading) -> float | None:
    return None if isinstance(reading, str) else reading


def truth_of(reading: Reading) -> float | None:
    return None if isinstance(reading, str) else 1.0 if reading else 0.0


def _one(reading: Reading) -> float:
    return 1.0
