"""The keys of a sensor that find its value in a message, and turn that into a reading."""

import re
from datetime import tzinfo

from bayesd.config.section import (
    Section,
    ascending,
    finite,
    from_text,
    one_of,
    one_or_more,
    table,
    text,
    whole_number,
)
from bayesd.config.specs import ANY_NUMBER, AlertsSpec, Conversion, Extraction
from bayesd.errors import Unreadable
from bayesd.notation.paths import compile_field, compile_path
from bayesd.notation.times import parse_zone
from bayesd.notation.values import Reading, fold, parse_measurement, plain_meaning

EXTRACTION_KEYS = ("format", "each", "where", "valid_if", "field", "asset", "time", "timezone")
ALERT_KEYS = ("alerts", "starts", "ends", "levels")
CONVERSION_KEYS = (
    "pattern",
    "text_values",
    "unavailable",
    "token",
    "false_token",
    "bit",
    "scale",
    "offset",
    "valid",
)

path = from_text(compile_path)


def read_extraction(section: Section, zone: tzinfo | None) -> Extraction:
    format_name = section.get("format", one_of("format", ("json", "influx", "senml")), "json")
    section.exclude("alerts", "each", "format", "asset")
    for key in ALERT_KEYS[1:]:
        section.depend(key, on="alerts")
    section.depend("levels", on="field")
    if format_name == "influx" and "field" not in section:
        raise section.fault('say which field to read, as in field = "fields.voltage"')
    of_records = format_name != "json"  # these formats give a list of timed records
    return Extraction(
        format=format_name,
        each=section.get("each", path, compile_path("@") if of_records else None),
        where=section.get("where", path, None),
        valid_if=section.get("valid_if", from_text(compile_field), None),
        field=section.get("field", from_text(compile_field), compile_path("value") if of_records else None),
        asset=section.get("asset", path, None),
        time=section.get("time", path, compile_path("time") if of_records else None),
        zone=section.get("timezone", from_text(parse_zone), zone),
        alerts=_alerts(section) if "alerts" in section else None,
    )


def _alerts(section: Section) -> AlertsSpec:
    return AlertsSpec(
        listed=section.need("alerts", path),
        starts=section.get("starts", path, None),
        ends=section.get("ends", path, None),
        levels=section.get("levels", one_or_more(from_text(fold)), ()),
    )


def read_conversion(section: Section) -> Conversion:
    section.depend("false_token", on="token")
    section.exclude("token", "text_values", "bit", "scale", "offset", "valid", "levels")
    section.exclude("bit", "scale", "offset", "valid", "levels")
    if "token" in section and section.entries["token"] == section.entries.get("false_token"):
        raise section.fault("token and false_token must differ")
    return Conversion(
        pattern=section.get("pattern", from_text(_regex), None),
        text_values=section.get("text_values", _parse_text_values, ()),
        unavailable=frozenset(section.get("unavailable", one_or_more(_sentinel), ())),
        token=section.get("token", text, None),
        false_token=section.get("false_token", text, None),
        bit=section.get("bit", whole_number(0, 63), None),
        scale=section.get("scale", finite, 1.0),
        offset=section.get("offset", finite, 0.0),
        valid=section.get("valid", _range, ANY_NUMBER),
    )


def _regex(source: str) -> re.Pattern[str]:
    try:
        return re.compile(source, re.IGNORECASE)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a valid regular expression: {error}") from None


def _parse_text_values(value: object) -> tuple[tuple[str, float], ...]:
    entries = table(value)
    for key in entries:
        # A JSON number or truth value is never looked up, so such a key would apply only when quoted.
        if not isinstance(plain_meaning(fold(key)), str):
            raise ValueError(f'expected text such as ND for a key, got "{key}"')
    return tuple((fold(key), _parse_text_value(key, entry)) for key, entry in entries.items())


def _parse_text_value(key: str, value: object) -> float:
    try:
        number = parse_measurement(fold(value)) if isinstance(value, str) else value
        return number if isinstance(number, bool) else finite(number)
    except ValueError, Unreadable:
        raise ValueError(
            f'expected a number, a truth value or a limit such as "<1" for "{key}", got {value!r:.40}'
        ) from None


def _sentinel(value: object) -> Reading:
    return plain_meaning(fold(value)) if isinstance(value, str) else finite(value)


def _range(value: object) -> tuple[float, float]:
    if len(bounds := ascending(value)) != 2:
        raise ValueError("expected the lowest and the highest value, such as [0, 500]")
    return bounds[0], bounds[1]
