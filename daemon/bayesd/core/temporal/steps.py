"""An asset's forward filter: the step clock, and the evidence of the present step."""

import math
from typing import TYPE_CHECKING

from bayesd.core.agenda import MAX_OFFSET_JITTER_S, Agenda
from bayesd.core.alarms import Alarm
from bayesd.core.findings.finders import Finding
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.temporal.counting import Observation, count_current_findings, recount_history
from bayesd.core.temporal.filtering import filter_step
from bayesd.core.temporal.shadows import Shadow, advance_shadow, get_signs, is_tracked
from bayesd.core.temporal.step_log import StepLog

if TYPE_CHECKING:
    from bayesd.core.assets import Asset

# A longer gap is crossed in ever shorter strides. Within downtime, the times of events matter less.
MOST_STEPS_SINGLY, MOST_UNOBSERVED_SINGLY = 1000, 4
BOUNDARY_TOLERANCE_S = 1e-5  # rounding must not move a reading on a boundary into the step before


class Steps:
    __slots__ = ("conflicting", "ends_at", "findings", "log", "observations", "open_windows", "step")

    def __init__(self, step: float) -> None:
        self.step, self.ends_at = step, -math.inf  # `ends_at` is the monotonic end of the present step
        self.log = StepLog()
        # The rest is by node index.
        self.findings: dict[int, Finding] = {}  # all that counts in the present step
        self.observations: dict[int, Observation] = {}
        self.open_windows: dict[int, Finding] = {}  # the latest findings of blocks that have not ended
        self.conflicting: tuple[int, ...] = ()  # as of the last evaluation

    @property
    def index(self) -> int:
        """Of the present step."""
        return self.log.records[-1].index

    @property
    def shadows(self) -> dict[str, Shadow]:
        return self.log.records[-1].shadows

    def get_step_index(self, time: float) -> int:
        if time == -math.inf:
            return -1
        return self.index + min(1 + math.floor((time + BOUNDARY_TOLERANCE_S - self.ends_at) / self.step), 0)

    def get_last_instant(self, step_index: int) -> float:
        return self.ends_at + (step_index - self.index) * self.step - 2 * BOUNDARY_TOLERANCE_S

    def get_block_end(self, asset: Asset, node_index: int, step_index: int) -> int:
        """Return the last step of the block of one window's length that includes `step_index`."""
        window = asset.kind.evidence[node_index].window if asset.has_sensor(node_index) else 0.0
        length = max(math.ceil(window / self.step - 1e-9), 1)
        return step_index + (-step_index - 1) % length

    def start_clock(self, agenda: Agenda, now: float) -> None:
        """Make the step that includes `now` the present one."""
        offset = _get_wall_offset(agenda)
        index = self.log.records[-1].index = math.floor((now + offset + BOUNDARY_TOLERANCE_S) / self.step)
        self.ends_at = (index + 1) * self.step - offset

    def close_up_to(self, asset: Asset, now: float) -> None:
        """Close the steps that have ended, before the findings of `now` are entered."""
        agenda = asset.agenda
        if now + BOUNDARY_TOLERANCE_S >= self.ends_at:
            first = self.log.records[0]
            if self.ends_at > -math.inf and (asset.heard or first.findings or first.past is not None):
                self._close_steps(asset, now)
            else:  # the first step is the one with the first reading
                self.start_clock(agenda, now)
        behind = (agenda.now - self.ends_at) // self.step
        most = MOST_STEPS_SINGLY if agenda.listening else MOST_UNOBSERVED_SINGLY
        agenda.wake_by(asset, self.ends_at + self.step * (behind // 2 if behind > most else 0))

    def update_findings(self, asset: Asset, now: float) -> None:
        """Count the asset's new findings, and bring its belief up to date."""
        provisional = count_current_findings(self, asset, now)
        self.log.refilter(asset)
        findings = {n: finding for n, finding in self.log.records[-1].merge_findings().items() if finding}
        findings |= provisional
        for index, manual in asset.entered.items():
            findings[index] = manual.state
        if findings != self.findings:
            self.findings, asset.judged = findings, False

    def replay_history(self, asset: Asset, sensor: Sensor, start: float, now: float) -> None:
        """Count the samples of `sensor` from `start` on again, each in the step of its timestamp."""
        self.close_up_to(asset, now)
        if sensor.owner and sensor.get_reading_at(start) is not None:
            self.log.edit_record(self.get_step_index(start))  # it may be the first step, even with no finding
        for evidence in sensor.evidence:
            recount_history(self, asset, evidence, start, now)

    def log_finding(self, node_index: int, finding: Finding, step_index: int) -> None:
        if record := self.log.edit_record(step_index):
            record.findings[node_index] = finding

    def mark_reading(self, node_index: int, step_index: int) -> None:
        """Record that a sensor reported, for a finding that counts in another step."""
        last = self.observations.get(node_index)
        is_logged = step_index >= self.log.records[0].index or (not last and step_index >= 0)
        if is_logged and (record := self.log.edit_record(step_index)):
            record.findings.setdefault(node_index, None)

    def log_manual_finding(self, node_index: int, state: str, ends: float) -> None:
        if record := self.log.edit_record(self.get_step_index(ends - 2 * BOUNDARY_TOLERANCE_S)):
            record.manual_findings = {**(record.manual_findings or {}), node_index: state}

    def track_alarm(self, asset: Asset, alarm: Alarm) -> None:
        """Keep a shadow for `alarm` while it is active or pending."""
        name, records = alarm.spec.name, self.log.records
        if is_tracked(alarm) == (name in self.shadows):
            return
        for record in records:
            record.shadows.pop(name, None)
        if is_tracked(alarm):
            signs, past, shadow = get_signs(asset, alarm), records[-1].past, None
            if last := next((r for r in reversed(records[:-1]) if not signs.isdisjoint(r.findings)), None):
                posterior = filter_step(asset.belief.plan, last.past, last.merge_findings())
                shadow = advance_shadow(asset, alarm, last, posterior)
            self.shadows[name] = shadow or Shadow(self.index, {}, past, past, past)

    def _close_steps(self, asset: Asset, now: float) -> None:
        count, closed_index = 1 + int((now + BOUNDARY_TOLERANCE_S - self.ends_at) / self.step), self.index
        self.log.edit_record(closed_index + count)
        # The nearest multiple by the wall clock, which may have been set meanwhile.
        ends_at = self.ends_at + count * self.step
        ends_at -= math.remainder(ends_at + _get_wall_offset(asset.agenda), self.step)
        self.ends_at = ends_at if ends_at > now + BOUNDARY_TOLERANCE_S else ends_at + self.step
        for index in list(self.open_windows):
            if (block_end := self.get_block_end(asset, index, closed_index)) <= self.index:
                self.log_finding(index, self.open_windows.pop(index), block_end)
        self.log.refilter(asset)
        self.log.evict_records(self._get_oldest_revisable_step(asset))

    def _get_oldest_revisable_step(self, asset: Asset) -> int:
        times = [
            history.get_last_sample_time() - history.horizon
            for evidence in asset.evidence
            if evidence and (history := evidence.sensor.history)
        ]
        if not asset.agenda.listening:  # a queued reading dates from the disconnection
            times.append(asset.agenda.cut_off_at)
        return min([self.index - 1, *map(self.get_step_index, times)])


def _get_wall_offset(agenda: Agenda) -> float:
    """Use the offset that converts timestamps, so that jitter moves no sample across a boundary."""
    is_current = abs(agenda.timestamp_offset - agenda.wall_offset) <= MAX_OFFSET_JITTER_S
    return agenda.timestamp_offset if is_current else agenda.wall_offset
