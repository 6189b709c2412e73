"""Times as spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from bayesd.notation.times import parse_instant

SERIAL_DAYS = (30_000, 70_000)  # 1982 to 2091; as epoch seconds, all on the first day of 1970
LATEST = datetime(2100, 1, 1, tzinfo=UTC).timestamp()

_SERIAL_ZERO = datetime(1899, 12, 30)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_YEAR_LAST = re.compile(r"(?:[A-Za-z]+,? +)?(\d\d?)([-/., ]+)(\d\d?)[-/., ]+\d\d")
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<date>\w+[-/., ]+\w+[-/., ]+\d+)"
    r"(?:(?:t|[, ]+)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?"
)


def find_order(times: Iterable[tuple[int, str]]) -> str:
    """Whether dates such as 02/01/2027 are "dmy" or "mdy". It reads the numbered lines until one tells."""
    doubtful = None
    for line, text in times:
        if not (date := _YEAR_LAST.match(text)):
            continue
        first, second = int(date[1]), int(date[3])
        if first > 12 or second > 12:
            return "dmy" if first > 12 else "mdy"
        if first != second and "." not in date[2]:  # those who write points put the day first
            doubtful = doubtful or f'line {line}: "{text}" could have the day or the month first'
    if doubtful:
        raise ValueError(f"{doubtful}, and no other date tells; add --dates dmy or --dates mdy")
    return "dmy"


class Times:
    """Reads the times of one table."""

    def __init__(self, zone: tzinfo, order: str) -> None:
        self.zone = zone
        self.used_zone = False
        self.serial: bool | None = None  # whether numbers are days, which the first number decides
        self._order = order

    def read(self, text: str) -> tuple[float, float]:
        """Epoch seconds, twice: they differ in the hour that comes again when clocks go back."""
        try:
            instant = self._from_number(text) if _NUMBER.fullmatch(text) else self._from_calendar(text)
        except ValueError, OverflowError:
            raise ValueError(f'"{text:.40}" is not a date and time, such as 2027-01-15 08:00:00') from None
        if instant.tzinfo:
            early = late = instant.timestamp()
        else:
            self.used_zone = True
            early = instant.replace(tzinfo=self.zone).timestamp()
            late = instant.replace(tzinfo=self.zone, fold=1).timestamp()
        if early > late:
            raise ValueError(f'clocks in {self.zone} skip "{text}"; is the file in another time zone?')
        if not 0 <= early < LATEST:
            raise ValueError(f'"{text:.40}" would be in the year {instant.year}')
        return early, late

    def _from_number(self, text: str) -> datetime:
        number = float(text.replace(",", "."))
        could_be_days = SERIAL_DAYS[0] < number < SERIAL_DAYS[1]
        if self.serial is None:
            self.serial = could_be_days
        if not self.serial:
            return datetime.fromtimestamp(parse_instant(number), UTC)
        if not could_be_days:
            raise ValueError
        return _SERIAL_ZERO + timedelta(milliseconds=round(number * 86_400_000))

    def _from_calendar(self, text: str) -> datetime:
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if not (written := _WRITTEN.fullmatch(" ".join(text.lower().split()))):
            raise ValueError
        hour, minute = int(written["hour"] or 0), int(written["minute"] or 0)
        if written["half"]:
            hour = hour % 12 + (12 if written["half"] == "pm" else 0)
        offset = written["offset"] or ("Z" if written["utc"] else "")
        start = datetime.fromisoformat(f"{self._date(written['date'])}T{hour:02}:{minute:02}{offset}")
        return start + timedelta(seconds=float((written["second"] or "0").replace(",", ".")))

    def _date(self, text: str) -> str:
        """In ISO form."""
        first, second, third = re.split(r"[-/., ]+", text)
        if first.isdigit() and len(first) == 4:
            year, month, day = first, second, third
        elif first.isalpha() or (self._order == "mdy" and second.isdigit()):
            month, day, year = first, second, third
        else:
            day, month, year = first, second, third
        if len(year) == 2:
            if month.isdigit() and "-" in text:  # 27-01-15 may well start with the year
                raise ValueError
            year = f"20{year}"
        return f"{year}-{int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1:02}-{int(day):02}"
