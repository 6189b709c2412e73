"""Healthy history from a CSV: a column for the reading, and one for each condition."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesd.learning.records import Records, is_missing_value, names_for, read_records
from bayesd.notation.values import TRUTHS, UNAVAILABLE, fold, parse_measurement
from bayesd.progress import Progress
from bayesd_engine import Floats

FEWEST_ROWS, MOST_CONDITIONS = 100, 32
LARGEST, LEAST_RANGE = 1e20, 1e-20

# A value further than this many times the middle 98% of its column from that part is an error code.
WILD, TAIL = 10.0, 0.01


class History(NamedTuple):
    names: list[str]  # as sensors would have them, the reading's first
    table: Floats
    incomplete: int  # rows left out for an empty cell
    wild: list[int]  # lines left out for a value far from all others


def read_history(path: Path, reading: str, given: Sequence[str], progress: Progress) -> History:
    records = read_records(path, reading, progress)
    names = names_for(list(records.columns))
    by_name = {name: heading for heading, name in names.items()}
    headings = [records.fault, *(by_name.get(spelt) or records.heading(spelt) for spelt in given)]
    if twice := next((heading for heading in headings if headings.count(heading) > 1), None):
        raise records.error(f'column "{twice}" is named twice; a reading is predicted from other columns')
    if len(given) > MOST_CONDITIONS:
        raise records.error(f"a reading is predicted from at most {MOST_CONDITIONS} columns")
    table = np.array([records.parsed(heading, _number) for heading in headings]).T
    is_complete = ~np.isnan(table).any(axis=1)
    table, lines = table[is_complete], np.array(records.lines)[is_complete]
    if len(table) < FEWEST_ROWS:
        raise records.error(
            f"learning needs {FEWEST_ROWS} rows with a value in each column, not {len(table)}"
        )
    is_wild = _wild(table)
    _check_variation(records, headings, table[~is_wild])
    return History(
        [names[heading] for heading in headings],
        table[~is_wild],
        len(records) - len(table),
        lines[is_wild].tolist(),
    )


def _number(cell: str) -> float:
    if is_missing_value(cell) or (text := fold(cell)) in UNAVAILABLE:
        return math.nan
    if (number := TRUTHS.get(text, parse_measurement(text))) is None or abs(number) > LARGEST:
        raise ValueError(
            f'"{cell:.60}" is not a usable number; put one in its place, or leave the cell empty'
        )
    return float(number)


def _wild(table: Floats) -> NDArray[np.bool]:
    low, high = np.quantile(table, [TAIL, 1 - TAIL], axis=0)
    margin = np.where(high > low, WILD * (high - low), np.inf)
    return np.asarray(((table < low - margin) | (table > high + margin)).any(axis=1))


def _check_variation(records: Records, headings: Sequence[str], table: Floats) -> None:
    for heading, extent in zip(headings, np.ptp(table, axis=0), strict=True):
        if extent < LEAST_RANGE:
            raise records.error(f'column "{heading}" never varies, so nothing can be learned of it')
