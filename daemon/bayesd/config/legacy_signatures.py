"""Recognizes the signatures in format 1 snapshots, which are checksums of the TOML values as written.

Such a snapshot has no copy of its configuration, so the common spellings of each value are tried.
"""

import ast
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, product
from typing import Any

from bayesd.config.derived import DERIVING_KEYS
from bayesd.config.section import positive_duration
from bayesd.config.signatures import PATH_KEYS, RECORD_PATHS, UNIT_KEYS
from bayesd.config.specs import EvidenceSpec, SensorSpec

MAX_CANDIDATES = 4096  # for each signature, which keeps the probability of a collision near 1e-6

_UNSIGNED_SENSOR_KEYS = {"max_age", "retained", "availability", "requires", "timezone"}
_EVIDENCE_KEYS = ("sensor", "stat", "window", "wraps_at", "map", "label", "target", "direction")
_CASE_INSENSITIVE_KEYS = ("format", "stat", "direction", "token", "false_token", "levels", "unavailable")
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_ABSENT = object()


def list_sensor_signatures(sensor: SensorSpec, sensors: Mapping[str, SensorSpec]) -> list[int]:
    """Return the signatures that format 1 may have for `sensor`. `sensors` has its inputs by name."""
    if sensor.hidden:
        return [0]
    if sensor.baseline:
        return _list_unit_signatures(sensor, sensors)
    defaults = _get_sensor_defaults(sensor)
    return _list_signatures(sensor.settings, {*sensor.settings, *defaults} - _UNSIGNED_SENSOR_KEYS, defaults)


def revert_input_names(sensor: SensorSpec, stored_names: Mapping[str, str]) -> SensorSpec:
    """Return `sensor` with the stored name of each input in the text of its expression."""
    settings = dict(sensor.settings)
    for key in settings.keys() & {"expr", "baseline"}:
        settings[key] = re.sub(
            r"""'[^']*'|"[^"]*"|\w+""", lambda match: stored_names.get(match[0], match[0]), settings[key]
        )
    return replace(sensor, settings=settings)


def list_evidence_signatures(evidence: EvidenceSpec, stored_sensor_name: str) -> list[int]:
    defaults: dict[str, Any] = {"stat": "last"}
    if evidence.cusum:
        defaults |= {"target": 0, "direction": "both"}
    return _list_signatures({**evidence.settings, "sensor": stored_sensor_name}, _EVIDENCE_KEYS, defaults)


def _get_sensor_defaults(sensor: SensorSpec) -> dict[str, Any]:
    paths = RECORD_PATHS if sensor.extraction.format != "json" else {}
    return {"format": "json", "scale": 1, "offset": 0, **paths} if sensor.topic else {}


def _list_unit_signatures(sensor: SensorSpec, sensors: Mapping[str, SensorSpec]) -> list[int]:
    keys = UNIT_KEYS if sensor.topic else DERIVING_KEYS
    own = _list_signatures(sensor.settings, keys, _get_sensor_defaults(sensor))
    names = sensor.formula.inputs if sensor.formula else []
    inputs = [_list_unit_signatures(sensors[name], sensors) for name in names]
    return [zlib.crc32(repr(units).encode(), seed) for seed, *units in _combine_options([own, *inputs])]


def _list_signatures(
    settings: Mapping[str, Any], keys: Iterable[str], defaults: Mapping[str, Any]
) -> list[int]:
    """The first is that of `settings` as written."""
    options = []
    for key in sorted(keys):
        values = [settings.get(key, _ABSENT)]
        if key in settings or key in defaults:
            values += _generate_spellings(key, settings.get(key, defaults.get(key)))
        if key in defaults and defaults[key] in values:
            values.append(_ABSENT)
        options.append(list({repr(value): (key, value) for value in values}.values()))
    return [
        zlib.crc32(repr([item for item in items if item[1] is not _ABSENT]).encode())
        for items in _combine_options(options)
    ]


def _combine_options(options: list[list[Any]]) -> Iterator[tuple[Any, ...]]:
    return islice(product(*options), MAX_CANDIDATES)


def _generate_spellings(key: str, value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, dict):
        yield from (dict(sorted(value.items())), dict(reversed(value.items())))
    elif isinstance(value, list):
        items = [list(_generate_scalar_spellings(key, item)) for item in value]
        yield from items[0] if len(items) == 1 else ()
        yield from map(list, islice(product(*items), 16))
    else:
        yield from _generate_scalar_spellings(key, value)
        if key in ("levels", "unavailable"):
            yield from ([item] for item in _generate_scalar_spellings(key, value))


def _generate_scalar_spellings(key: str, value: Any) -> Iterator[Any]:
    yield value
    if type(value) in (int, float) and float(value).is_integer():
        yield int(value) if type(value) is float else float(value)
    elif not isinstance(value, str):
        return
    elif key == "window":
        counts = {unit: positive_duration(value) / unit_s for unit, unit_s in _UNITS_S.items()}
        yield from (f"{count:.12g}{unit}" for unit, count in counts.items())
    elif key in _CASE_INSENSITIVE_KEYS:
        yield from (value.lower(), value.upper(), value.capitalize())
    elif key in ("expr", "baseline"):
        text = ast.unparse(ast.parse(" ".join(value.split()), mode="eval"))
        integers = re.sub(r"(?<=\d)\.0\b", "", text)
        for spelling in (text, integers, re.sub(r"(?<![\w.])(\d+)(?![\w.])", r"\1.0", text)):
            yield from _generate_spacings(spelling)
    elif key in PATH_KEYS:
        yield from _generate_spacings(value.strip())


def _generate_spacings(text: str) -> Iterator[str]:
    """Yield `text` as it is, and with no space and one space around each operator outside quotes."""
    yield text
    operator = r"""('[^']*'|"[^"]*"|`[^`]*`)|\s*([-+*/%<>=!&|]+)\s*"""
    yield re.sub(operator, lambda match: match[1] or match[2], text)
    yield re.sub(operator, lambda match: match[1] or f" {match[2]} ", text)
