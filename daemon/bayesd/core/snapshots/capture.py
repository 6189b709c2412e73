"""From the running core to a snapshot."""

from collections.abc import Sequence

import msgspec

from bayesd.config.specs import Site
from bayesd.core.agenda import Agenda
from bayesd.core.assets import Asset
from bayesd.core.findings.evidence import Evidence, WindowedEvidence
from bayesd.core.fleet import Fleet
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.snapshots.outlines import outline_kind
from bayesd.core.snapshots.schema import (
    AssetState,
    EvidenceState,
    SensorState,
    SharedState,
    Snapshot,
    as_bytes,
    values_of,
)
from bayesd.core.snapshots.steps import capture_steps
from bayesd.core.work import Work

_encode = msgspec.msgpack.Encoder(enc_hook=as_bytes).encode


def capture(
    site: Site,
    fleets: Sequence[Fleet],
    assets: dict[str, Asset],
    agenda: Agenda,
    seq: int,
    commands: dict[str, bool],
) -> Work[bytes]:
    snapshot = Snapshot(site.fingerprint, agenda.now, seq, values_of(agenda), [], {}, commands)
    snapshot.outages = agenda.outage_log.outages
    snapshot.suspects = {asset.name: value for asset, value in (agenda.suspects or {}).items()}
    snapshot.outlines = {fleet.kind.name: outline_kind(fleet.kind) for fleet in fleets}
    for fleet in fleets:
        for labels, sensor in fleet.shared_sensors():
            snapshot.shared.append(
                SharedState(fleet.kind.name, sensor.reader.spec.name, labels, _sensor(sensor))
            )
            yield
    for name, asset in assets.items():
        snapshot.assets[name] = msgspec.Raw(_encode(_asset(asset, name in site.fleet.listed)))
        yield
    return _encode(snapshot)


def _asset(asset: Asset, listed: bool) -> AssetState:
    nodes = asset.kind.nodes
    own = (sensor for sensor in asset.sensors if sensor and sensor.reader.spec.is_own)
    return AssetState(
        kind=asset.kind.name,
        listed=listed,
        labels=asset.labels,
        wakes_at=asset.wakes_at,
        values=values_of(asset),
        sensors={sensor.reader.spec.name: _sensor(sensor) for sensor in own},
        findings=dict(zip(nodes, zip(asset.list_findings(), asset.last_findings, strict=True), strict=False)),
        alarms={
            alarm.spec.name: (values_of(alarm), {nodes[number]: held for number, held in alarm.held.items()})
            for alarm in asset.all_alarms()
        },
        entered={nodes[number]: entered for number, entered in asset.entered.items()},
        trail=asset.trail,
        steps=capture_steps(asset),
    )


def _sensor(sensor: Sensor) -> SensorState:
    evidence = {each.spec.node: _evidence(each) for each in sensor.evidence}
    history = values_of(sensor.history) if sensor.history else None
    spec, values = sensor.reader.spec, values_of(sensor)
    return SensorState(
        spec.signature, sensor.wakes_at, values, None, evidence, history, spec.tuning_signature
    )


def _evidence(evidence: Evidence) -> EvidenceState:
    statistic = values_of(evidence.statistic) if isinstance(evidence, WindowedEvidence) else None
    state = EvidenceState(evidence.spec.signature, evidence.wakes_at, values_of(evidence), statistic)
    state.tuning_signature = evidence.spec.tuning_signature
    if base := evidence.base:
        state.base = values_of(base.statistic) if base.statistic else None, base.finding, base.reading
    return state
