"""Reading one TOML table, key by key, with faults that say where they are and what would be valid."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from bayesd_engine import parse_duration, unknown

type Parser[Value] = Callable[[Any], Value]


class Fault(Exception):
    """Abandons a section. With no message, the cause has been noted already."""


class Section:
    """A fault abandons the section that holds it, and the others are still read."""

    def __init__(self, entries: dict[str, Any], place: str, faults: list[str]) -> None:
        self.entries = entries
        self.faults = faults
        self.place = place

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def fault(self, cause: str, key: str = "") -> Fault:
        place = self._within(key)
        return Fault(f"{place}: {cause}" if place else cause)

    def note(self, cause: str, key: str = "") -> None:
        """Report a fault, and read on."""
        self.faults += self.fault(cause, key).args

    def depend(self, key: str, on: str) -> None:
        if key in self and on not in self:
            raise self.fault(f"{key} needs {on} beside it")

    def exclude(self, key: str, *others: str) -> None:
        for other in others:
            if key in self and other in self:
                raise self.fault(f"{key} and {other} cannot go together")

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self.faults += fault.args

    def allow(self, *keys: str) -> None:
        if strays := [str(self.fault(unknown("key", key, keys))) for key in self.entries if key not in keys]:
            raise Fault(*strays)

    def need[Value](self, key: str, parse: Parser[Value]) -> Value:
        if key not in self.entries:
            raise self.fault(f'the key "{key}" is required')
        try:
            return parse(self.entries[key])
        except ValueError as error:
            raise self.fault(str(error), key) from None

    def get[Value, Default](self, key: str, parse: Parser[Value], default: Default) -> Value | Default:
        return self.need(key, parse) if key in self.entries else default

    def section(self, key: str) -> Section:
        return Section(self.get(key, table, {}), self._within(key), self.faults)

    def listed(self, key: str) -> list[Section]:
        """The sections of an array of tables."""
        tables = enumerate(self.get(key, one_or_more(table), ()), 1)
        return [Section(entries, f"{self._within(key)}[{place}]", self.faults) for place, entries in tables]

    def each[Value](self, key: str, read: Callable[[str, Section], Value]) -> tuple[Value, ...]:
        """Read every named section under `key`, leaving out the faulty ones."""
        results = []
        with self.reading():
            parent = self.section(key)
            for name in parent.entries:
                with self.reading():
                    results.append(read(name, parent.section(name)))
        return tuple(results)

    def _within(self, key: str) -> str:
        return ".".join(filter(None, (self.place, key)))


def _shown(value: object) -> str:
    return f'"{value:.60}"' if isinstance(value, str) else f"{str(value).lower():.60}"


def table(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("expected a [section] or an inline { table }")
    return value


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected text in quotes, not {_shown(value)}")
    return value


def from_text[Value](parse: Callable[[str], Value]) -> Parser[Value]:
    return lambda value: parse(text(value))


def number(value: object) -> float:
    if (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and (abs(value) < 1e300 or abs(value) == math.inf)
    ):
        return float(value)
    raise ValueError(f"expected a number, not {_shown(value)}")


def ascending(value: object) -> tuple[float, ...]:
    if not isinstance(value, list):
        raise ValueError(f"expected a list of numbers, such as [180, 253], not {_shown(value)}")
    numbers = tuple(map(number, value))
    if list(numbers) != sorted(set(numbers)):
        raise ValueError("each number must be larger than the one before")
    return numbers


def probability(value: object) -> float:
    if not 0 < (chance := number(value)) <= 1:
        raise ValueError(f"expected a probability above 0 and at most 1, not {value}")
    return chance


def duration(value: object) -> float:
    if not isinstance(value, str):
        raise ValueError(f'expected a duration in quotes and with a unit, such as "30s", not {_shown(value)}')
    return parse_duration(value)


def positive_duration(value: object) -> float:
    if (seconds := duration(value)) < 0.001:
        raise ValueError("expected a duration of at least 1ms")
    return seconds


def one_of(kind: str, options: Collection[str]) -> Parser[str]:
    """One of our own words, in any letter case."""
    return lambda value: name_of(kind, options)(text(value).strip().lower())


def name_of(kind: str, names: Collection[str]) -> Parser[str]:
    def parse(value: object) -> str:
        if (name := text(value)) not in names:
            raise ValueError(unknown(kind, name, names))
        return name

    return parse


def finite(value: object) -> float:
    if not math.isfinite(found := number(value)):
        raise ValueError("expected a finite number")
    return found


def positive(value: object) -> float:
    if (found := finite(value)) <= 0:
        raise ValueError(f"expected a number above 0, not {found:g}")
    return found


def not_negative(value: object) -> float:
    if (found := finite(value)) < 0:
        raise ValueError(f"expected 0 or more, not {found:g}")
    return found


def whole_number(lowest: int, highest: int) -> Parser[int]:
    def parse(value: object) -> int:
        if not lowest <= (found := number(value)) <= highest or not found.is_integer():
            raise ValueError(f"expected a whole number from {lowest} to {highest}, not {_shown(value)}")
        return int(found)

    return parse


def truth(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, without quotes, not {_shown(value)}")
    return value


def one_or_more[Value](parse: Parser[Value]) -> Parser[tuple[Value, ...]]:
    return lambda value: tuple(map(parse, value if isinstance(value, list) else [value]))
