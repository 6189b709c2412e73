"""Conditions of the alarms that report lost diagnosis: `silent`, `sensor_lost` and `evidence_conflict`."""

import math

from msgspec import Struct

from bayesd.config.specs import SENSOR_LOST, SILENT
from bayesd.core.alarms import BuiltInAlarm
from bayesd.core.assets import Asset
from bayesd.core.sensors.sensor import GATED_REASON, GRACE, Sensor

# How long to wait for a listed asset whose sensors all have max_age = "never".
FIRST_REPORT_WITHIN = 3600.0


class LostSensor(Struct):
    sensor: str
    reason: str


def get_condition_start(asset: Asset, alarm: BuiltInAlarm) -> float:
    """Return from when the alarm's condition holds if nothing changes: infinity for never."""
    if alarm.spec.name == SILENT:
        if asset.reporting:
            return math.inf
        return -math.inf if alarm.is_triggered else _get_silence_start(asset, alarm.spec.raise_after)
    if alarm.spec.name == SENSOR_LOST:
        return _get_sensor_loss_start(asset, alarm)
    return -math.inf if asset.conflict else math.inf


def describe_lost_sensors(asset: Asset, alarm: BuiltInAlarm) -> tuple[LostSensor, ...]:
    if alarm.spec.name == SILENT:
        sensors = [sensor for sensor in asset.sensors if sensor and sensor.owner and sensor.reading is None]
    else:
        sensors = list_lost_sensors(asset) if alarm.spec.name == SENSOR_LOST else []
    return tuple(LostSensor(sensor.reader.spec.name, get_loss_reason(sensor)) for sensor in sensors)


def list_lost_sensors(asset: Asset) -> list[Sensor]:
    """Return the sensors that an alarm depends on, and that had a reading but have none."""
    return [
        sensor
        for index in asset.kind.monitored_sensors
        if (sensor := asset.sensors[index])
        and sensor.reading is None
        and (sensor.lapsed or sensor.last_reading is not None or sensor.awaited_since > -math.inf)
        and not (sensor.reader.spec.requires and sensor.is_barred(live=True))
    ]


def get_loss_reason(sensor: Sensor) -> str:
    """Return why a sensor with a topic has no reading."""
    if sensor.loss_reason and (sensor.loss_reason != GATED_REASON or sensor.dated > -math.inf):
        return sensor.loss_reason
    if sensor.lapsed:
        return "it has sent no reading within max_age"
    return "it reports no value" if sensor.dated > -math.inf else "it has never sent a reading"


def _get_silence_start(asset: Asset, delay: float) -> float:
    own = [sensor for sensor in asset.sensors if sensor and sensor.owner]
    if not asset.heard and asset.listed_at is not None:
        ages = filter(math.isfinite, (sensor.reader.spec.max_age for sensor in own))
        timeout = max(ages, default=FIRST_REPORT_WITHIN) + GRACE + delay
        return asset.agenda.outage_log.get_timeout_start(asset.listed_at) + timeout
    return max((_get_loss_deadline(sensor, delay) for sensor in own), default=math.inf)


def _get_sensor_loss_start(asset: Asset, alarm: BuiltInAlarm) -> float:
    """Once active, it lasts until the sensors report again, or until `silent` takes over."""
    if not (lost := list_lost_sensors(asset)):
        return math.inf
    if alarm.is_triggered:
        return math.inf if asset.silent else -math.inf
    deadlines = (_get_loss_deadline(sensor, alarm.spec.raise_after) for sensor in lost)
    return min(deadlines) if asset.reporting else math.inf


def _get_loss_deadline(sensor: Sensor, delay: float) -> float:
    """Return when a sensor has had no reading for `delay`, counting connected time only."""
    if not sensor.agenda.listening:
        return math.inf
    get_start = sensor.agenda.outage_log.get_timeout_start
    if sensor.suspension:
        return sensor.get_reconnection_deadline(sensor.suspension) + delay
    if sensor.lapsed:  # one that a new configuration redefined is dated from then
        start = get_start(max(sensor.dated, sensor.awaited_since))
        # With the GRACE of an expiry, so that a sensor that expires at the same time is lost too.
        grace = GRACE if sensor.awaited_since > sensor.dated else 0.0
        return start + sensor.reader.spec.max_age + grace + delay
    return get_start(sensor.dated) + delay if delay and sensor.dated > -math.inf else -math.inf
