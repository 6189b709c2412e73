"""Restores sensors and their evidence: readings, histories, baselines, windows and deadband state."""

import math
from typing import Any

from bayesd.config.specs import Kind
from bayesd.core.agenda import Agenda
from bayesd.core.findings.evidence import Evidence, WindowedEvidence
from bayesd.core.findings.finders import Finding
from bayesd.core.findings.neighbours import Neighbour
from bayesd.core.sensors.baselines import Baseline
from bayesd.core.sensors.history import NOT_A_SAMPLE, Entry
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.snapshots.migration import LegacyMatcher
from bayesd.core.snapshots.renames import Renames
from bayesd.core.snapshots.schema import FIELDS, EvidenceState, SensorState, get_value, set_values
from bayesd.core.work import Work


class SensorRestorer:
    """For the sensors of one kind. `legacy` is None unless the snapshot has format 1."""

    def __init__(
        self, agenda: Agenda, renames: Renames, legacy: LegacyMatcher | None, unchanged: bool
    ) -> None:
        self.renames = renames
        self._agenda, self._legacy, self._unchanged, self._now = agenda, legacy, unchanged, agenda.now
        self._kept: set[Sensor] = set()
        self._neighbours: list[tuple[Neighbour, Finding | None]] = []

    def restore_sensor(self, sensor: Sensor, kind: Kind, state: SensorState) -> None:
        """Sensors upstream of it must be restored first."""
        if is_kept := self._is_same_sensor(sensor, kind, state):
            self._restore_reading(sensor, state)
        elif sensor.owner and has_reported(state):
            self.await_report(sensor)
        has_entries = is_kept and state.history is not None
        if sensor.history and is_kept and not has_entries:
            stamp = NOT_A_SAMPLE if sensor.stamp is None else sensor.stamp
            # The windows have seen the expiry of a lost reading, so no sample can be placed before it.
            time = min(sensor.expiry(), self._now) if sensor.lapsed else sensor.dated
            sensor.history.anchor = Entry(time, sensor.reading, sensor.dated, stamp)
        own_nodes = {self.renames.nodes.get(evidence.spec.node) for evidence in sensor.evidence}
        # A window describes the sensor, so one whose node has no more use for it can serve another node.
        spare = {node: stored for node, stored in state.evidence.items() if node not in own_nodes}
        for evidence in sensor.evidence:
            node = self.renames.nodes.get(evidence.spec.node, "")
            own = state.evidence.get(node)
            candidates = ({node: own} if own else spare) if is_kept else {}
            match = next(
                (n for n, each in candidates.items() if self._is_same_evidence(evidence, each)), None
            )
            if match is None:
                self._restart_evidence(evidence, kind, own, has_entries)
            else:
                self._restore_evidence(evidence, kind, candidates.pop(match))
                if evidence.base and not has_entries:
                    evidence.restart_replay()

    def await_report(self, sensor: Sensor) -> None:
        """A redefined sensor is not lost: it has its max_age to report again."""
        sensor.lapsed, sensor.dated = True, self._now

    def finish_restoring(self) -> Work[None]:
        for neighbour, lost in self._neighbours:  # restoring the other members has overwritten it
            neighbour.lost = lost
        for sensor in list(self._agenda.outdated):
            # `requires` is in no signature, and applying an unchanged one again has no effect.
            needs_gating = sensor.reader.spec.requires and not self._unchanged
            if self._kept.issuperset((sensor, *filter(None, sensor.upstream))) and not needs_gating:
                del self._agenda.outdated[sensor]
            yield

    def _is_same_sensor(self, sensor: Sensor, kind: Kind, state: SensorState) -> bool:
        spec = sensor.reader.spec
        if self._legacy:
            return self._legacy.is_same_sensor(spec, kind, state.signature)
        return state.signature == spec.signature and spec.name not in self.renames.edited_formulas

    def _is_same_evidence(self, evidence: Evidence, state: EvidenceState) -> bool:
        spec = evidence.spec
        if self._legacy:
            return self._legacy.is_same_evidence(spec, self.renames.sensors[spec.sensor], state.signature)
        return state.signature == spec.signature

    def _restore_reading(self, sensor: Sensor, state: SensorState) -> None:
        spec, renames = sensor.reader.spec, self.renames
        self._kept.add(sensor)
        set_values(sensor, state.values)
        if sensor.history and state.history:
            set_values(sensor.history, state.history)
        if sensor.owner and sensor.reading is not None:
            sensor.owner.reporting += 1
        if isinstance(sensor, Baseline) and sensor.rules.relearn_on:
            trigger = sensor.upstream[-1]
            if spec.name in renames.edited_relearn_on or (trigger and trigger not in self._kept):
                sensor.mark = None  # a reading with another meaning is no change, and starts no warm-up
        # An early timer would advance a warm-up past timestamped samples that are still to come.
        is_retuned = not self._unchanged and state.tuning_signature != spec.tuning_signature
        self._agenda.wake_by(sensor, self._now if is_retuned else state.wakes_at)

    def _restart_evidence(
        self, evidence: Evidence, kind: Kind, stored: EvidenceState | None, has_entries: bool
    ) -> None:
        sensor = evidence.sensor
        if stored and (previous := self._convert_finding(stored.values[0], evidence, kind)):
            evidence.presume(previous, self._now)
        if sensor.history and has_entries:
            evidence.absorb_entries([sensor.history.anchor._replace(stamp=NOT_A_SAMPLE)])
            evidence.replay_history(sensor.history, -math.inf, self._now)
            return
        if sensor.reading is not None and not evidence.counts_readings:
            evidence.add(sensor.reading, self._now, self._now)
        if evidence.base:
            evidence.restart_replay()

    def _restore_evidence(self, evidence: Evidence, kind: Kind, state: EvidenceState) -> None:
        if isinstance(evidence, Neighbour) and evidence.neighbourhood:
            evidence.neighbourhood.remove(evidence)
        set_values(evidence, state.values)
        evidence.finding = self._convert_finding(evidence.finding, evidence, kind)
        self._agenda.wake_by(evidence, state.wakes_at)
        if isinstance(evidence, Neighbour):
            self._neighbours.append((evidence, self._convert_finding(evidence.lost, evidence, kind)))
            if evidence.neighbourhood:
                evidence.neighbourhood.place(evidence, evidence.vote)
            else:
                evidence.finding = None
            return
        if isinstance(evidence, WindowedEvidence) and state.statistic:
            set_values(evidence.statistic, state.statistic)
            evidence.before_gap = self._convert_finding(evidence.before_gap, evidence, kind)
        if (base := evidence.base) and state.base:
            statistic, finding, base.reading = state.base
            base.finding = evidence.finder.convert_finding(self._convert_finding(finding, evidence, kind))
            if base.statistic and statistic:
                set_values(base.statistic, statistic)
        # A review reschedules the timer, which can move a transition within the window's precision.
        spec = evidence.spec
        has_same_order = tuple(self.renames.states.get(spec.node, {}).values()) == spec.states
        if not (self._unchanged or (has_same_order and state.tuning_signature == spec.tuning_signature)):
            evidence.review(self._now)

    def _convert_finding(self, value: Any, evidence: Evidence, kind: Kind) -> Finding | None:
        return self.renames.convert_finding(value, kind.plan.network.nodes[evidence.spec.node])


def has_value(state: SensorState) -> bool:
    """Whether it has a reading, or a retained one that awaits its availability topics."""
    is_plain = len(state.values) == len(FIELDS[Sensor])  # and not of format 1
    return state.values[0] is not None or bool(
        is_plain and get_value(Sensor, state.values, "pending_retained")
    )


def has_reported(state: SensorState) -> bool:
    return (
        get_value(Sensor, state.values, "lapsed")
        or get_value(Sensor, state.values, "last_reading") is not None
    )
