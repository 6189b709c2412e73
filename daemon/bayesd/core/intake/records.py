"""Formats that carry a list of timed records: InfluxDB's line protocol, and SenML (RFC 8428)."""

import re
from typing import Any

from bayesd.core.intake.payloads import decode_structure, no_value
from bayesd.errors import Unreadable

_NAME = r"(?:[^\s,=\\]|\\.)++"
_VALUE = r'"(?:[^"\\]|\\.)*+"|[^\s,"]++'
_LINE = re.compile(
    rf"\s*+(?:#[^\n]*+\s*+)*+(?:((?:[^\s,\\]|\\.)++)((?:,{_NAME}={_NAME})*+) ++"
    rf"({_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: ++(-?\d{{1,19}}))?[ \r]*+(?:\n|\Z)|\Z)",
    re.DOTALL,
)
_TAG, _FIELD = re.compile(rf",({_NAME})=({_NAME})"), re.compile(rf"({_NAME})=({_VALUE})", re.DOTALL)
_ESCAPED_IN_NAME, _ESCAPED_IN_STRING = re.compile(r"\\([ ,=])"), re.compile(r'\\(["\\])')
_TRUTHS = dict.fromkeys(("t", "true"), True) | dict.fromkeys(("f", "false"), False)


def decode_influx(payload: bytes) -> Any:
    """A record per line: measurement, tags, fields and time."""
    if (word := no_value(payload)) is not None:
        return word
    text, position = payload.decode(errors="replace"), 0
    records: list[dict[str, Any]] = []
    while position < len(text):
        if not (line := _LINE.match(text, position)):
            raise Unreadable(f"record {len(records) + 1} is not line protocol")
        position = line.end()
        if line[1]:
            tags = {_name(key): _name(value) for key, value in _TAG.findall(line[2])}
            fields = {_name(key): _field(value) for key, value in _FIELD.findall(line[3])}
            time = int(line[4]) if line[4] else None
            records.append({"measurement": _name(line[1]), "tags": tags, "fields": fields, "time": time})
    return records


def _name(text: str) -> str:
    return _ESCAPED_IN_NAME.sub(r"\1", text) if "\\" in text else text


def _field(text: str) -> Any:
    if text.startswith('"'):
        return _ESCAPED_IN_STRING.sub(r"\1", text[1:-1])
    if text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    try:
        return int(text[:-1]) if text[-1] in "iu" else float(text)
    except ValueError:
        raise Unreadable(f"{text!r:.60} is not a field's value") from None


def decode_senml(payload: bytes) -> Any:
    """The resolved records: name, unit, value and time. A base field holds until it is given again."""
    pack = decode_structure(payload)
    if isinstance(pack, str):
        return pack
    base: dict[str, Any] = {"bn": "", "bt": 0, "bu": None, "bv": 0, "bs": 0}
    records = []
    try:
        for record in pack:
            base |= {key: record[key] for key in base.keys() & record.keys()}
            if len(base["bn"]) > 500:  # each record would repeat it
                raise TypeError
            resolved = {"name": base["bn"] + record.get("n", ""), "unit": record.get("u", base["bu"])}
            resolved["time"] = float(base["bt"] + record.get("t", 0))
            if key := next((key for key in ("v", "vb", "vs", "s") if key in record), None):
                added = base["b" + key] if key in ("v", "s") and type(record[key]) in (int, float) else None
                records.append(resolved | {"value": record[key] if added is None else record[key] + added})
    except TypeError, AttributeError, ValueError, OverflowError:
        raise Unreadable("not a SenML pack: a JSON array of records") from None
    return records
