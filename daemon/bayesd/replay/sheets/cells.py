"""From the cells of a table to the text that a device would have sent."""

import re
from collections.abc import Collection

NO_VALUE = ""  # as an empty payload, it withdraws the reading

_FORMULA_ERRORS = frozenset({"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"})
_LIMIT_SIGN = r"(?:[<>≤≥]=?\s*)?"
_FRACTIONAL = re.compile(_LIMIT_SIGN + r"[+-]?\d*([.,])\d+(?:[eE][+-]?\d+)?(?:\s*[^\d.,]*)")
_OR_THOUSANDS = re.compile(_LIMIT_SIGN + r"[+-]?[1-9]\d{0,2}[.,]\d{3}(?![\deE])")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\u00a0\u202f](?=\d{3})")
_GOOD_IN_OPC = range(192, 220)


def is_good(quality: str) -> bool:
    if quality.isdecimal():
        return int(quality) in _GOOD_IN_OPC
    return not quality or quality.casefold().startswith(("good", "ok"))


def grouped_in_thousands(column: Collection[str]) -> str | None:
    """An example, if a column such as 950 and 1.262 makes more sense with its points as thousands."""
    pointed = [cell for cell in column if _FRACTIONAL.fullmatch(cell)]
    if not pointed or not all(map(_OR_THOUSANDS.fullmatch, pointed)):
        return None
    whole = [int(cell) for cell in column if cell.isdecimal() and len(cell) < 10]
    return min(pointed) if 100 <= max(whole, default=0) < 1000 else None


class Cells:
    def __init__(self, delimiter: str) -> None:
        self._decimal_commas = delimiter == ";"  # spreadsheets use it where the comma is taken
        self._marks: set[str] = set()
        self._doubtful: dict[str, str] = {}  # by mark, a number in which it could group thousands

    def text(self, cell: str) -> str:
        if cell in _FORMULA_ERRORS:
            return NO_VALUE
        if not cell.isascii():
            cell = _THOUSANDS_SPACE.sub("", cell).replace("\N{MINUS SIGN}", "-")
        if not self._decimal_commas or not (number := _FRACTIONAL.fullmatch(cell)):
            return cell
        mark = number[1]
        self._marks.add(mark)
        if mark not in self._doubtful and _OR_THOUSANDS.match(cell):
            self._doubtful[mark] = cell
        if len(self._marks) > 1 and self._doubtful:
            raise ValueError(
                f'numbers have both points and commas, so "{min(self._doubtful.values())}" could be'
                " in the thousands or not; export the file without thousands separators"
            )
        return cell.replace(",", ".")
