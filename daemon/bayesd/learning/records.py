"""A CSV of measurements with a column for the fault, as text."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayesd.errors import InputError, Unreadable
from bayesd.notation.error_texts import is_error_text
from bayesd.notation.tables import NoHeader, Table, read_table
from bayesd.notation.text import printable
from bayesd.notation.values import UNAVAILABLE, fold
from bayesd.progress import Progress
from bayesd.replay.sheets.cells import Cells, grouped_in_thousands
from bayesd.replay.sheets.columns import Names
from bayesd_engine import unknown

BLANK = UNAVAILABLE - {"none", "offline"} | {"na", "#n/a", "?", "-"}  # "none" can be the name of a state

_UNIT = re.compile(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]$")


@dataclass(frozen=True)
class Records:
    path: Path
    fault: str  # that column's heading
    lines: list[int]
    columns: dict[str, list[str]]  # by heading

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Collection[int]) -> Records:
        columns = {heading: [cells[row] for row in rows] for heading, cells in self.columns.items()}
        return Records(self.path, self.fault, [self.lines[row] for row in rows], columns)

    def labelled(self) -> Records:
        """The rows whose fault is known."""
        return self.take([row for row, cell in enumerate(self.columns[self.fault]) if not is_blank(cell)])

    def parsed[Value](self, heading: str, parse: Callable[[str], Value]) -> list[Value]:
        """`parse` sees each distinct cell once. What it refuses is a fault with its line and column."""
        cells, values = self.columns[heading], dict[str, Value]()
        for line, cell in zip(self.lines, cells, strict=True):
            if cell not in values:
                try:
                    values[cell] = parse(cell)
                except (ValueError, Unreadable) as error:
                    raise self.error(f'line {line}, column "{heading}": {error}') from None
        return [values[cell] for cell in cells]

    def heading(self, spelt: str) -> str:
        """The column that a user means."""
        if not (found := Names(self.columns).find(spelt)):
            raise self.error(unknown("column", spelt, self.columns))
        return found

    def error(self, cause: str) -> InputError:
        return InputError(printable(f"{self.path}: {cause}"))


def is_blank(cell: str) -> bool:
    return fold(cell) in BLANK


def is_missing_value(cell: str) -> bool:
    """Whether `cell`, which names no state, is blank or an error text."""
    return is_blank(cell) or is_error_text(fold(cell))


def read_records(path: Path, fault: str, progress: Progress, others: Collection[str] = ()) -> Records:
    """The header is the row that names the fault. If it names only some of `others`, no fault is known."""
    wanted, passed_over = Names([fault, *others]), list[list[str]]()

    def is_header(cells: list[str]) -> bool:
        passed_over.append(cells)
        return len(cells) > 1 and any(wanted.find(cell) or wanted.find(identifier(cell)) for cell in cells)

    try:
        with path.open("rb") as file:
            lines, columns = _by_column(read_table(progress.track(file, "reading", None), is_header))
    except OSError as error:
        cause = f"cannot be read: {error.strerror}"
    except NoHeader:
        headings = max(passed_over, key=len, default=[])
        cause = unknown("column", fault, headings) if len(headings) > 1 else "there is no table here"
    except ValueError as error:
        cause = str(error)
    else:
        if lines:
            by_name = {name: heading for heading, name in names_for(list(columns)).items()}
            heading = fault if fault in columns else by_name.get(fault) or Names(columns).find(fault) or fault
            columns.setdefault(heading, [""] * len(lines))
            return Records(path, heading, lines, columns)
        cause = "there is no row under the header"
    raise InputError(printable(f"{path}: {cause}"))


def _by_column(table: Table) -> tuple[list[int], dict[str, list[str]]]:
    named = {heading: index for index, heading in enumerate(table.columns) if heading}
    lines, columns, reader = [], {heading: list[str]() for heading in named}, Cells(table.delimiter)
    for line, cells in table.rows:
        lines.append(line)
        for heading, index in named.items():
            try:
                columns[heading].append(reader.text(cells[index]))
            except ValueError as error:
                raise ValueError(f'line {line}, column "{heading}": {error}') from None
    for heading, cells in columns.items() if table.delimiter != "," else ():
        if grouped := grouped_in_thousands(set(cells)):
            raise ValueError(
                f'column "{heading}": {grouped} could be in the thousands or not;'
                " export the file without thousands separators"
            )
    return lines, columns


def identifier(text: str) -> str:
    """A name that can stand in an `expr` and in a topic."""
    letters = (each if f"_{each}".isidentifier() else " " for each in unicodedata.normalize("NFKC", text))
    name = "_".join("".join(letters).split())[:60]
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"_{name}"


def unused_name(name: str, taken: Collection[str]) -> str:
    return next(each for n in range(1, len(taken) + 2) if (each := name + f"_{n}" * (n > 1)) not in taken)


def names_for(headings: Sequence[str]) -> dict[str, str]:
    """A name for each column. Its unit is left out, unless only that tells it from another."""
    short = {heading: identifier(_UNIT.sub("", heading)) for heading in headings}
    uses, names = Counter(short.values()), dict[str, str]()
    for heading, name in short.items():
        names[heading] = unused_name(name if uses[name] == 1 else identifier(heading), names.values())
    return names
