"""Which sensors keep a history, and how far back. Only source timestamps can put samples out of order."""

import math

from bayesd.config.specs import Bins, EvidenceSpec, Kind, SensorSpec

# For evidence with unbounded memory: a cumulative sum, a deadband or a baseline.
DEFAULT_HORIZON_S = 3600.0
MAX_TEMPORAL_HORIZON_S = 86400.0
MIN_TEMPORAL_HORIZON_STEPS = 60  # a stale sample is still evidence about its own step


def compute_horizons(kind: Kind) -> dict[str, float]:
    """Return the horizon in seconds of each sensor that needs a history, by name."""
    timed: set[str] = set()
    for sensor in kind.sensors:
        source = sensor.extraction
        if (source.time and not source.alerts) or (
            not sensor.topic and not timed.isdisjoint(sensor.upstream)
        ):
            timed.add(sensor.name)
    horizons: dict[str, float] = {}
    for sensor in reversed(kind.sensors):  # followers first
        own = [_get_horizon(use, sensor, kind) for use in kind.evidence if use.sensor == sensor.name]
        horizon = max([horizons.get(sensor.name, 0.0), *own, DEFAULT_HORIZON_S if sensor.baseline else 0.0])
        if sensor.name in horizons or (sensor.name in timed and (sensor.topic or horizon)):
            horizons[sensor.name] = horizon
            for name in timed.intersection(sensor.requires) if sensor.topic else sensor.upstream:
                horizons[name] = max(horizons.get(name, 0.0), horizon)
    return horizons


def _get_horizon(evidence: EvidenceSpec, sensor: SensorSpec, kind: Kind) -> float:
    horizon = evidence.window + min(evidence.window, sensor.max_age)  # a reading can hold into the window
    if evidence.stat in ("duration", "silence") and isinstance(evidence.rule, Bins):
        horizon = 2 * max(evidence.rule.edges, default=0.0)
    elif evidence.stat in ("duration", "cusum", "neighbours"):
        horizon = DEFAULT_HORIZON_S
    if isinstance(evidence.rule, Bins) and evidence.rule.deadband:
        horizon = max(horizon, min(sensor.max_age, DEFAULT_HORIZON_S))
    if kind.step:
        max_age = sensor.max_age if sensor.max_age < math.inf else MAX_TEMPORAL_HORIZON_S
        horizon = max(
            horizon, min(max(max_age, MIN_TEMPORAL_HORIZON_STEPS * kind.step), MAX_TEMPORAL_HORIZON_S)
        )
    return horizon
