"""The conditions of `silent`, `sensor_lost` and `evidence_conflict`."""

import math

from support.reference.inference import compute_probability, get_node
from support.reference.readings import RECONNECTION_TIMEOUT_S


def get_loss_time(log, name, now):
    """Return the time from which the sensor `name`, which has no reading at `now`, counts as lost."""
    record = log.get_record(name, now)
    if record.value is None:
        return record.arrival
    max_age = log.sensors[name].max_age
    if wills := [will for will in log.wills[name] if will.hides(record, now)]:
        return min(log.get_timeout_start(wills[-1].time) + RECONNECTION_TIMEOUT_S, wills[-1].online_time)
    return log.get_timeout_start(max(record.event_time, log.stale_since.get(name, 0))) + max_age


def get_first_reading_timeout(log):
    """Every sensor of an asset with only stale samples has had time to report after the longest max_age."""
    max_ages = [sensor.max_age for sensor in log.sensors.values() if sensor.max_age < math.inf]
    return log.get_timeout_start(log.created_at) + max(max_ages, default=math.inf)


def list_timeouts(log, now):
    losses = [get_loss_time(log, name, now) for name in log.sensors if log.get_record(name, now)]
    return [] if log.created_at is None else [*losses, get_first_reading_timeout(log)]


def list_required_sensors(config):
    roots = {alarm.node for alarm in config.alarms}
    names = {each.sensor for each in config.evidence if get_node(config, each.node).parent in roots}
    return names | {"a", "b"} if "derived" in names else names


def evaluate_conditions(config, log, findings, active_alarms, now, is_connected):
    """Return whether each built-in alarm is active at `now`."""
    heard = {name for name, records in log.records.items() if any(r.value is not None for r in records)}
    missing = {name for name in heard if log.get_reading(name, now) is None}
    lost = {name for name in missing if is_connected and get_loss_time(log, name, now) <= now}
    is_silent = missing == heard and (lost == heard or "silent" in active_alarms)
    if not log.reporting_sensors:
        is_silent = "silent" in active_alarms or (is_connected and now >= get_first_reading_timeout(log))
    required = list_required_sensors(config)
    if "sensor_lost" in active_alarms:
        has_lost_sensor = bool(missing & required)
    else:
        has_lost_sensor = bool(lost & required) and missing != heard
    return {
        "silent": is_silent,
        "sensor_lost": has_lost_sensor and not is_silent,
        "evidence_conflict": any(
            compute_probability(config, a.node, findings) is None for a in config.alarms
        ),
    }
