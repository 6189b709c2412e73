"""Checksums of parsed settings. Neither spelling nor names affect them, and snapshots store them."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import replace

from bayesd.config.specs import EvidenceSpec, Picks, SensorSpec
from bayesd.notation.expressions import Expression, canonicalize_expression
from bayesd.notation.paths import canonicalize_path
from bayesd.notation.values import fold

PATH_KEYS = ("each", "where", "valid_if", "field", "asset", "time", "alerts", "starts", "ends")
RECORD_PATHS = {"each": "@", "field": "value", "time": "time"}  # the defaults of every format but JSON
FIELD_KEYS = ("topic", "each", "where", "field", "alerts", "pattern", "token", "bit")
UNIT_KEYS = ("field", "pattern", "token", "bit", "scale", "offset")


def compute_signature(*values: object) -> int:
    return zlib.crc32(repr(_normalize_value(values)).encode())


def sign_sensor(sensor: SensorSpec, sensors: Mapping[str, SensorSpec]) -> SensorSpec:
    """Return `sensor` with its signatures. Its inputs in `sensors` must have theirs."""
    baseline, formula = sensor.baseline, sensor.formula
    tuning = compute_signature(
        sensor.max_age,
        len(sensor.requires),
        sensor.availability,
        sensor.conversion.valid,
        baseline and (baseline.warm_up, baseline.compare, baseline.least_spread),
    )
    if formula is None:
        settings = _get_source_settings(sensor)
        return replace(
            sensor,
            signature=compute_signature(*settings.values()),
            field_signature=compute_signature(*(settings[key] for key in FIELD_KEYS)),
            unit_signature=compute_signature(*(settings[key] for key in UNIT_KEYS)),
            tuning_signature=tuning,
        )
    units = {name: str(sensors[name].unit_signature) for name in formula.inputs}
    if isinstance(formula, Expression):
        structure = canonicalize_expression(formula.text, dict.fromkeys(units, ""))
        unit = compute_signature(bool(baseline), canonicalize_expression(formula.text, units))
    else:
        structure = repr(sensor.settings["surprise"])
        unit = compute_signature(structure, *units.values())
    # Only a change of units invalidates a baseline. Any other warm-up might start during a fault.
    signature = unit if baseline else compute_signature(structure, sensor.conversion.valid)
    return replace(sensor, signature=signature, unit_signature=unit, tuning_signature=tuning)


def sign_evidence(evidence: EvidenceSpec) -> EvidenceSpec:
    """Return `evidence` with the signature of the settings that its statistic's contents depend on."""
    rule, cusum = evidence.rule, evidence.cusum
    booleans = set()
    if isinstance(rule, Picks) and evidence.stat != "last":
        mapped = {reading: rule.states[reading] == rule.states[True] for reading in rule.mapped}
        booleans = {(key, value) for key, value in mapped.items() if type(key) is str or bool(key) != value}
    signature = compute_signature(
        evidence.stat,
        evidence.window,
        evidence.wraps_at,
        booleans,
        evidence.neighbours and evidence.neighbours.label,
        cusum and (cusum.target, cusum.direction),
    )
    tuning = compute_signature(rule, evidence.reliability, cusum)
    return replace(evidence, signature=signature, tuning_signature=tuning)


def _get_source_settings(sensor: SensorSpec) -> dict[str, object]:
    """Return the canonical value of each setting that determines the readings of a sensor with a topic."""
    source, conversion = sensor.extraction, sensor.conversion
    paths = {**(RECORD_PATHS if source.format != "json" else {}), **sensor.settings}
    return {
        "topic": sensor.topic and sensor.topic.text,
        "hidden": sensor.hidden,
        "format": source.format,
        **{key: canonicalize_path(paths[key]) if key in paths else None for key in PATH_KEYS},
        "levels": source.alerts and source.alerts.levels,
        "pattern": conversion.pattern and _fold_pattern(conversion.pattern.pattern),
        "text_values": set(conversion.text_values),
        "unavailable": conversion.unavailable,
        "token": conversion.token and fold(conversion.token),
        "false_token": conversion.false_token and fold(conversion.false_token),
        "bit": conversion.bit,
        "scale": conversion.scale,
        "offset": conversion.offset,
        "valid": conversion.valid,
    }


def _fold_pattern(pattern: str) -> str:
    r"""Patterns ignore letter case, except in escapes such as \d and \D."""
    return re.sub(r"(\\.)|[^\\]+", lambda match: match[1] or match[0].lower(), pattern)


def _normalize_value(value: object) -> object:
    """Give equal values one `repr`: 1, 1.0 and True; 0.0 and -0.0; sets in any order."""
    if isinstance(value, int | float):
        return value + 0.0
    if isinstance(value, tuple | list):
        return [_normalize_value(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_normalize_value, value), key=repr)
    return value
