"""From a snapshot to a new core. Under a changed configuration, whatever still means the same is kept."""

import math
from collections.abc import Sequence

import msgspec

from bayesd.config.specs import SENSOR_LOST, SILENT, Kind
from bayesd.core import inference, trail
from bayesd.core.agenda import Agenda
from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd.core.fleet import Fleet
from bayesd.core.snapshots.migration import LegacyMatcher
from bayesd.core.snapshots.outlines import KindOutline, outline_kind
from bayesd.core.snapshots.renames import Renames, find_renames
from bayesd.core.snapshots.restore_sensors import SensorRestorer, has_reported, has_value
from bayesd.core.snapshots.schema import FIELDS, AssetState, SensorState, Snapshot, get_value, set_values
from bayesd.core.snapshots.steps import restore_steps
from bayesd.core.work import Work

_decode_asset = msgspec.msgpack.Decoder(AssetState).decode


class Restorer:
    def __init__(self, snapshot: Snapshot, agenda: Agenda, unchanged: bool) -> None:
        """If the configuration is `unchanged`, the core goes on exactly as it would have."""
        self._snapshot, self._agenda, self._unchanged = snapshot, agenda, unchanged
        self._now = snapshot.monotonic
        self._sensor_restorers: dict[str, SensorRestorer] = {}  # by kind

    def restore(self, fleets: Sequence[Fleet]) -> Work[None]:
        by_kind, agenda = {fleet.kind.name: fleet for fleet in fleets}, self._agenda
        set_values(agenda, self._snapshot.agenda)
        if self._snapshot.outages is not None:
            agenda.outage_log.outages = self._snapshot.outages
        elif agenda.listening_since > -math.inf:
            agenda.outage_log.begin_outage(agenda.cut_off_at)
            agenda.outage_log.end_outage(agenda.listening_since)
        for fleet in fleets:
            self._sensor_restorers[fleet.kind.name] = yield from self._create_sensor_restorer(fleet.kind)
            yield from fleet.start(self._now)
        for fleet in fleets:
            yield from self._restore_shared_sensors(fleet)
        for name, encoded in self._snapshot.assets.items():
            state = _decode_asset(encoded)
            owner = by_kind.get(state.kind)
            if (
                owner
                and _has_bearing(state, owner.kind, self._sensor_restorers[state.kind].renames)
                and not _is_empty(state)
                and (asset := owner.revive(name, state.labels, state.listed, self._now))
            ):
                self._restore_asset(asset, state)
                if asset.twin_of:
                    owner.register_twin(asset, asset.twin_of)
                if agenda.suspects is not None and name in self._snapshot.suspects:
                    agenda.suspects[asset] = self._snapshot.suspects[name]
            yield
        for restorer in self._sensor_restorers.values():
            yield from restorer.finish_restoring()

    def _create_sensor_restorer(self, kind: Kind) -> Work[SensorRestorer]:
        if (outlines := self._snapshot.outlines) is not None:
            renames = find_renames(outlines.get(kind.name, KindOutline({}, {})), outline_kind(kind))
            return SensorRestorer(self._agenda, renames, None, self._unchanged)
        stored: dict[str, SensorState] = {
            s.sensor: s.state for s in self._snapshot.shared if s.kind == kind.name
        }
        for encoded in self._snapshot.assets.values():
            if (state := _decode_asset(encoded)).kind == kind.name:
                stored |= state.sensors
                break
            yield
        legacy = LegacyMatcher()
        return SensorRestorer(self._agenda, legacy.find_renames(kind, stored), legacy, self._unchanged)

    def _restore_shared_sensors(self, fleet: Fleet) -> Work[None]:
        restorer = self._sensor_restorers[fleet.kind.name]
        names = {stored: current for current, stored in restorer.renames.sensors.items()}
        for shared in self._snapshot.shared:
            name = names.get(shared.sensor) if shared.kind == fleet.kind.name else None
            if name and (sensor := fleet.revive_shared(name, shared.labels, self._now)):
                restorer.restore_sensor(sensor, fleet.kind, shared.state)
            yield

    def _restore_asset(self, asset: Asset, state: AssetState) -> None:
        restorer, listed_at = self._sensor_restorers[state.kind], asset.listed_at
        renames, nodes = restorer.renames, asset.kind.plan.network.nodes
        if not state.listed:  # format 1 has only the labels, and an inventory's may differ from the topics'
            asset.captures = state.labels
        set_values(asset, state.values)
        asset.listed_at = listed_at if asset.listed_at is None else asset.listed_at
        self._agenda.wake_by(asset, state.wakes_at)
        self._restore_findings(asset, state, renames)
        _restore_alarms(asset, state, renames)
        _restore_own_sensors(asset, state, restorer)
        restore_steps(
            asset,
            state.steps,
            self._now,
            lambda value, name: renames.convert_finding(value, nodes[name]),
            renames,
        )
        if not self._unchanged:
            self._hold_unmatched_findings(asset, state, renames)

    def _restore_findings(self, asset: Asset, state: AssetState, renames: Renames) -> None:
        nodes = asset.kind.plan.network.nodes
        findings, manual_findings = renames.rename_keys(state.findings), renames.rename_keys(state.entered)
        all_held = {name for _, held in state.alarms.values() for name in renames.rename_keys(held)}
        for number, name in enumerate(asset.kind.nodes):
            if number >= len(asset.findings) and not (name in all_held or any(findings.get(name, ()))):
                continue
            asset.make_room_for(number)
            finding, last = (
                renames.convert_finding(each, nodes[name]) for each in findings.get(name, (None, None))
            )
            asset.findings[number], asset.last_findings[number] = finding, last
            inference.enter(asset, number, finding)
            manual = manual_findings.get(name)
            if manual and (manual_state := renames.convert_state(manual.state, nodes[name])):
                asset.set_entered(number, manual._replace(state=manual_state))
            self._agenda.touched[asset].append(number)

    def _hold_unmatched_findings(self, asset: Asset, state: AssetState, renames: Renames) -> None:
        """Keep active alarms up through a rename that other edits have made unrecognizable.

        A finding that no current node or state matches may belong to any new evidence. Until that has a
        finding of its own, each active alarm holds the state that supports it most.
        """
        nodes = asset.kind.plan.network.nodes
        for index, alarm in enumerate(asset.alarms):
            if not alarm.active:
                continue
            stored = {name: finding for name, (finding, _) in state.findings.items() if finding}
            stored |= state.alarms[alarm.spec.name][1]
            matched = renames.rename_keys(stored)
            for number, spec in enumerate(asset.kind.evidence):
                if spec.node in matched:
                    is_unmatched = renames.convert_finding(matched[spec.node], nodes[spec.node]) is None
                else:
                    is_unmatched = (
                        len(matched) < len(stored) and renames.nodes.get(spec.node) not in state.findings
                    )
                if is_unmatched and (supporting := _find_supporting_state(asset, index, number)):
                    alarm.held[number] = supporting
                    if evidence := asset.evidence[number]:
                        evidence.presume(supporting, self._now)


def _restore_alarms(asset: Asset, state: AssetState, renames: Renames) -> None:
    stored_names = [name for name, (values, _) in state.alarms.items() if not _is_built_in(name, values)]
    asset.trail = trail.select_alarms(state.trail, stored_names, [spec.name for spec in asset.kind.alarms])
    nodes = asset.kind.plan.network.nodes
    for alarm in asset.all_alarms():
        if alarm.spec.name in state.alarms:
            values, stored = state.alarms[alarm.spec.name]
            set_values(alarm, values[: len(FIELDS[type(alarm)])])  # it may have been a built-in one
            held = renames.rename_keys(stored)
            for number, name in enumerate(asset.kind.nodes[: len(asset.findings)] if held else ()):
                if finding := renames.convert_finding(held.get(name), nodes[name]):
                    alarm.held[number] = finding


def _is_built_in(name: str, values: tuple[object, ...]) -> bool:
    """In format 1, only `silent` is. Later ones have more fields than a configured alarm of their name."""
    return name == SILENT or len(values) > len(FIELDS[Alarm])


def _restore_own_sensors(asset: Asset, state: AssetState, restorer: SensorRestorer) -> None:
    unmatched, added = dict(state.sensors), []
    for sensor in asset.sensors:
        if sensor and sensor.reader.spec.is_own:
            if stored := unmatched.pop(restorer.renames.sensors.get(sensor.reader.spec.name, ""), None):
                restorer.restore_sensor(sensor, asset.kind, stored)
            elif sensor.owner:
                added.append(sensor)
    # An added sensor may be a removed one under another name, which must neither raise nor clear a loss.
    has_loss = any(each.is_triggered and each.spec.name == SENSOR_LOST for each in asset.built_in_alarms)
    if (has_loss or not (asset.reporting or asset.silent)) and any(map(has_reported, unmatched.values())):
        for sensor in added:
            restorer.await_report(sensor)


def _find_supporting_state(asset: Asset, alarm_index: int, number: int) -> str | None:
    """Return the state of evidence `number` that most supports the alarm, or None if it is irrelevant."""
    held, probabilities = asset.alarms[alarm_index].held, {}
    for state in asset.kind.evidence[number].states:
        if result := inference.supposing(asset, {**held, number: state}):
            probabilities[state] = round(result[alarm_index], 12)
    return max(probabilities, key=probabilities.__getitem__) if len({*probabilities.values()}) > 1 else None


def _is_empty(state: AssetState) -> bool:
    """Whether no message for the asset was ever accepted, so that it would only count against max_assets."""
    heard, listed_at = state.values[:2]
    return not heard and listed_at is None and not any(map(has_value, state.sensors.values()))


def _has_bearing(state: AssetState, kind: Kind, renames: Renames) -> bool:
    """With no sensor, node or active alarm in common, it is from another configuration's state directory."""
    alarms = (state.alarms[spec.name][0] for spec in kind.alarms if spec.name in state.alarms)
    return (
        any(name in state.sensors for name in renames.sensors.values())
        or any(name in state.findings for name in renames.nodes.values())
        or any(get_value(Alarm, values, "active") for values in alarms)
    )
