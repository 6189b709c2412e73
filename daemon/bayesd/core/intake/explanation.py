"""How one sensor reads one payload, or why it does not, in words."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bayesd.core.intake.admission import believable
from bayesd.core.intake.alerts import Bulletin
from bayesd.core.intake.reader import Reader
from bayesd.errors import Rejected, UnusableValueError
from bayesd.notation.paths import ABSENT
from bayesd.notation.times import format_instant, parse_instant


def explain(reader: Reader, payload: bytes, live: bool, wall: float) -> Iterator[str]:
    """A line for each sample."""
    try:
        samples = reader.samples(reader.decode(payload))
    except Rejected as rejection:
        yield _refusal(rejection)
        return
    if not samples:
        yield "no change: each finds no sample"
    for number, sample in enumerate(samples, 1):
        try:
            line = _outcome(reader, sample)
            if not line.startswith("no change"):
                line += _asset(reader, sample) + _time(reader, sample, live, wall)
        except Rejected as rejection:
            line = _refusal(rejection)
        yield f"sample {number}: {line}" if len(samples) > 1 else line


def _refusal(rejection: Rejected) -> str:
    return ": ".join(filter(None, (rejection.reason.replace("_", " "), str(rejection))))


def _outcome(reader: Reader, sample: Any) -> str:
    try:
        reading, source = reader.read(sample), reader.spec.extraction
    except UnusableValueError as error:
        return f"withdraws the reading as {_refusal(error)}"
    if isinstance(reading, Bulletin):
        spans = (
            f"{'unknown level' if alert.reading is None else _shown(alert.reading)}"
            f" from {_turn(alert.starts)} to {_turn(alert.ends)}"
            for alert in reading.alerts
            if alert.ends > -math.inf
        )
        return f"alerts that count: {'; '.join(spans) or 'none'}"
    if source.alerts and reading is ABSENT:
        return "no change: alerts finds no list, and no actual alert"
    if reading is ABSENT:
        keys = f"; the keys here are {_shown(list(sample))}" if isinstance(sample, dict) else ""
        return (
            f"no change: field finds nothing{keys}"
            if reader.is_meant(sample)
            else "no change: where is false"
        )
    value = source.field(sample) if source.field and type(sample) is not str and not source.alerts else sample
    if reading is not None:
        return f"reads {_shown(reading)}" + (
            "" if _shown(value) == _shown(reading) else f" from {_shown(value)}"
        )
    if type(sample) is not str and not reader.is_valid(sample):
        return "withdraws the reading: valid_if is false"
    return f"withdraws the reading: {_shown(value)} means no value, or is outside valid"


def _asset(reader: Reader, sample: Any) -> str:
    return f", for {_shown(reader.asset_name(sample))}" if reader.spec.extraction.asset else ""


def _time(reader: Reader, sample: Any, live: bool, wall: float) -> str:
    source, stamp = reader.spec.extraction, None
    with suppress(Rejected):  # explained below
        stamp = reader.stamp(sample, wall, live)
    if stamp is not None and believable(stamp, wall):
        stale = ", which is past max_age" if wall - stamp > reader.spec.max_age else ""
        return f", dated {format_instant(stamp)}: {max(wall - stamp, 0):.0f} s old{stale}"
    unknown_age = not live and not reader.spec.trusts_retained
    verdict = ", but is ignored as a retained message of unknown age" if unknown_age else ""
    verdict += " unless its availability topics say online" if verdict and reader.spec.availability else ""
    if source.time is None or type(sample) is str:
        return verdict
    try:
        if (given := source.time(sample)) is ABSENT or given is None:
            raise ValueError("time finds nothing")
        why = f"{format_instant(parse_instant(given, source.zone))} is not believable"
    except ValueError as error:
        why = str(error)
    return f"{verdict or ', dated by its arrival'} ({why})"


def _turn(wall: float) -> str:
    return format_instant(wall) if abs(wall) < float("inf") else "any time"


def _shown(value: Any) -> str:
    return f"{json.dumps(value, default=str):.120}"
