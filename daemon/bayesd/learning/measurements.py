"""What each column of raw records holds: numbers, categories, or nothing to learn from."""

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesd.learning.arrays import Indexes
from bayesd.learning.cases import WEIGHT
from bayesd.learning.records import Records, is_blank, is_missing_value, names_for
from bayesd.notation.error_texts import is_error_placeholder
from bayesd.notation.values import (
    LARGEST,
    UNAVAILABLE,
    Reading,
    fold,
    parse_measurement,
    plain_meaning,
    strip_limit_sign,
)
from bayesd.replay.sheets.columns import ASSET_NAME, TIME, Names
from bayesd_engine import Floats

MOST_CATEGORIES, FEWEST_CASES = 30, 10
BOOKKEEPING = Names([*TIME, *ASSET_NAME, "id", "index", "row"])

_STARTS_AS_A_NUMBER = re.compile(r"[+-]?[.,]?\d")
_DIGITS = re.compile(r"0x[0-9a-f]+|[+-]?[\d.,]+(e[+-]?\d+)?\s*")


@dataclass(frozen=True)
class Column:
    name: str
    heading: str
    values: Floats  # NaN where blank; of categories, their indexes
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Measurements:
    fault: Column
    columns: tuple[Column, ...]

    @property
    def truths(self) -> Indexes:
        return self.fault.values.astype(np.intp)

    def take(self, rows: Indexes) -> Measurements:
        fault, *columns = (replace(each, values=each.values[rows]) for each in (self.fault, *self.columns))
        return Measurements(fault, tuple(columns))


def measurements_in(records: Records, ignored: Collection[str]) -> tuple[Measurements, dict[str, str]]:
    """With the reason for each column that was left out. Every row must have its fault."""
    names = names_for(list(records.columns))
    fault = _categories(records, records.fault, names[records.fault])
    if not 2 <= len(fault.categories) <= MOST_CATEGORIES:
        raise records.error(
            f'column "{records.fault}" must name from 2 to {MOST_CATEGORIES} states, such as faults and'
            f' "normal", and it has {len(fault.categories)}'
        )
    if len(records) < FEWEST_CASES:
        raise records.error(f"learning needs {FEWEST_CASES} rows with a known fault, not {len(records)}")
    found = {h: _column(records, h, name) for h, name in names.items() if h not in (records.fault, *ignored)}
    left_out = {heading: reason for heading, reason in found.items() if isinstance(reason, str)}
    columns = tuple(column for column in found.values() if isinstance(column, Column))
    if not columns:
        reasons = "".join(f'; "{heading}" {reason}' for heading, reason in left_out.items())
        raise records.error(f"no column holds measurements{reasons}")
    return Measurements(fault, columns), left_out


def _column(records: Records, heading: str, name: str) -> Column | str:
    if heading == WEIGHT:
        return "is no measurement; every row counts once here"
    if BOOKKEEPING.find(heading) or heading.startswith("case_"):
        return "says when or where, and is no measurement"
    cells = Counter(fold(cell) for cell in records.columns[heading] if not is_blank(cell))
    if len(cells) < 2:
        return "never varies"
    if _holds_numbers(cells):
        values = np.array(records.parsed(heading, partial(_number, set())), float)
        return "only counts the rows" if _counts_rows(values) else Column(name, heading, values)
    column = _categories(records, heading, name)
    if len(column.categories) > min(MOST_CATEGORIES, len(records) / 2):
        return f"holds {len(column.categories)} different texts"
    return column if len(column.categories) > 1 else "never varies"


def _counts_rows(values: Floats) -> bool:
    """Serial numbers and dates would give the fault away in a table that is sorted by it."""
    known = values[~np.isnan(values)]
    if len(steps := np.diff(known)) < 2 * FEWEST_CASES:
        return False
    one_way = (steps >= 0).all() or (steps <= 0).all()
    mostly_moves = 2 * np.count_nonzero(steps) > len(steps)
    return bool((steps == steps[0]).all() or (one_way and mostly_moves and not (known % 1).any()))


def _holds_numbers(cells: Counter[str]) -> bool:
    """Whether most cells are a number in one and the same unit. Dates and codes such as 2B are not."""
    units = Counter[str]()
    values = {
        cell: count for cell, count in cells.items() if cell not in UNAVAILABLE and not is_missing_value(cell)
    }
    for cell, count in values.items():
        if _STARTS_AS_A_NUMBER.match(strip_limit_sign(cell)) and not re.search(r"\d\d", unit := _unit(cell)):
            units[unit] += count * (not unit.startswith(("-", "/", ":")))
    given = sum(values.values())
    several_units = len(units.keys() - {""}) > 1
    return 2 * units.total() > given and not (several_units and len(cells) <= MOST_CATEGORIES)


def _unit(cell: str) -> str:
    return _DIGITS.sub("", strip_limit_sign(cell), count=1)


def _number(units: set[str], cell: str) -> float:
    """`units` gathers those of the column."""
    if (text := fold(cell)) in UNAVAILABLE or is_missing_value(text):
        return math.nan
    if (number := parse_measurement(text)) is None or abs(number) > LARGEST:
        raise ValueError(f'"{cell:.60}" is not a number; put one in its place, or leave the cell empty')
    units |= {_unit(text)} - {""}
    if len(units) > 1:
        raise ValueError(f'"{cell:.60}" has another unit than the cells above it; convert them to one')
    return number


def _categories(records: Records, heading: str, name: str) -> Column:
    """Spellings that the daemon cannot tell apart, such as ON and true, are one category."""
    spellings: dict[Reading, str] = {}
    for cell, _ in Counter(records.columns[heading]).most_common():
        # As a label, "Comm Fail" is the name of a fault.
        if not is_blank(cell) and (heading == records.fault or not is_error_placeholder(fold(cell))):
            spellings.setdefault(plain_meaning(fold(cell)), cell)
    order = sorted(spellings, key=lambda meaning: (isinstance(meaning, str), meaning))
    indexes = {meaning: index for index, meaning in enumerate(order)}
    values = records.parsed(heading, lambda cell: indexes.get(plain_meaning(fold(cell)), math.nan))
    return Column(name, heading, np.array(values, float), tuple(spellings[meaning] for meaning in order))
