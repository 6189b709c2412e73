"""Each sensor's reading, or why it has none."""

import math

from bayesd.config.dependencies import EVENT_STATS
from bayesd.config.specs import SensorSpec
from bayesd.core.assets import Asset
from bayesd.core.built_in_alarms import get_loss_reason
from bayesd.core.sensors.baselines import Baseline
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.views.schema import SensorStatus, SensorView

Diagnosis = tuple[SensorStatus, str | None]  # with the reason


def list_sensor_views(asset: Asset) -> list[SensorView]:
    return [
        SensorView(
            spec.name,
            sensor.reading if sensor else None,
            sensor.last_reading if sensor else None,
            _round_finite(asset.agenda.now - sensor.get_last_reading_time()) if sensor else None,
            _round_finite(spec.max_age),
            spec.shared_by is not None,
            spec.topic is None,
            [use.node for use in asset.kind.evidence if use.sensor == spec.name],
            *_diagnose_sensor(asset, spec, sensor),
        )
        for spec, sensor in zip(asset.kind.sensors, asset.sensors, strict=True)
        if not spec.hidden
    ]


def _diagnose_sensor(asset: Asset, spec: SensorSpec, sensor: Sensor | None) -> Diagnosis:
    if sensor is None:
        return SensorStatus.NO_DATA, "the asset lacks a label that selects it"
    if sensor.reading is not None:
        return SensorStatus.REPORTING, None
    if isinstance(sensor, Baseline) and sensor.level is None:
        return SensorStatus.WARMING_UP, "its baseline is still being learned"
    upstream = zip(spec.upstream, sensor.upstream, strict=False)
    if spec.topic is None:
        missing = ", ".join(name for name, each in upstream if not each or each.reading is None)
        return SensorStatus.NO_VALUE, f"no reading from {missing}" if missing else "its result is not valid"
    if spec.requires and sensor.is_barred(live=True):
        gates = (name for name, each in upstream if name in spec.requires and not (each and each.reading))
        return SensorStatus.GATED, f"it requires {', '.join(gates)} to be true"
    reading_time = sensor.get_last_reading_time()
    if not sensor.lapsed and reading_time == -math.inf:
        return SensorStatus.NO_DATA, get_loss_reason(sensor)
    is_withdrawn = not sensor.lapsed and sensor.dated > reading_time
    if sensor.loss_reason or is_withdrawn:
        return SensorStatus.LOST, get_loss_reason(sensor)
    if sensor.lapsed and asset.agenda.now < max(sensor.dated, sensor.awaited_since) + spec.max_age:
        return SensorStatus.WAITING, "its next reading is not overdue yet"
    if _is_event_counter(asset, spec.name):
        return SensorStatus.IDLE, "it reports only events"
    return SensorStatus.LOST, "it has sent no reading within max_age"


def _is_event_counter(asset: Asset, name: str) -> bool:
    """Return whether the sensor feeds only statistics for which the absence of messages is a value."""
    kind, names = asset.kind, {name}
    for spec in kind.sensors:  # each comes after those upstream of it
        if not names.isdisjoint(spec.requires):
            return False
        if not names.isdisjoint(spec.upstream):
            names.add(spec.name)
    statistics = {use.stat for use in kind.evidence if use.sensor in names}
    return bool(statistics) and statistics.issubset(EVENT_STATS)


def _round_finite(seconds: float) -> float | None:
    return round(seconds, 3) if seconds < math.inf else None
