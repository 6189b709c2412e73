"""Instants and time zones, as text and as seconds."""

import re
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

# Earlier times come from a clock that was never set.
EARLIEST_BELIEVABLE = datetime(2020, 1, 1, tzinfo=UTC).timestamp()

# Mosquitto 2.0.11 puts a Z before the offset, and apcupsd a space.
_BEFORE_OFFSET = re.compile(r"[Z ](?=[+-]\d\d:?\d\d$)")


def parse_zone(text: str) -> tzinfo:
    try:
        if offset := re.fullmatch(r"(?:UTC)?([+-]\d\d:?\d\d)", text.strip()):
            return timezone(datetime.strptime(offset[1], "%z").utcoffset() or timedelta())
        return UTC if text.strip().upper() == "UTC" else ZoneInfo(text.strip())
    except ValueError, LookupError, OSError:
        raise ValueError(
            f'expected a time zone such as "America/Chicago" or "-05:00", not "{text}"'
        ) from None


def parse_instant(value: object, zone: tzinfo | None = None, near: float = 0.0) -> float:
    """Epoch seconds, from RFC 3339 or from epoch seconds, milliseconds, microseconds or nanoseconds.

    `zone` is for a time that has none. Of the two in the hour that autumn repeats, `near` picks the nearer.
    """
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return _parse_calendar(value, zone, near)
    if (type(value) is not int and not isinstance(value, float)) or not 0 <= value < 1e20:
        raise ValueError(f"{value!r:.40} is not a time")
    # 1e11 seconds is the year 5138, and as many milliseconds 1973.
    return value / (1 if value < 1e11 else 1e3 if value < 1e14 else 1e6 if value < 1e17 else 1e9)


def _parse_calendar(text: object, zone: tzinfo | None, near: float) -> float:
    try:
        instant = datetime.fromisoformat(_BEFORE_OFFSET.sub("", str(text).strip().upper()))
    except ValueError:
        raise ValueError(f"{text!r:.40} is not a time such as 2027-01-02T15:25:11Z") from None
    if instant.tzinfo is None and zone is None:
        raise ValueError(f"{text!r:.40} has no time zone")
    if instant.tzinfo:
        return parse_instant(instant.timestamp())
    either = (instant.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return parse_instant(min(either, key=lambda seconds: abs(seconds - near)))


def format_instant(seconds: float) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(whole))}.{milliseconds:03}Z"
