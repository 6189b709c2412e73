"""Text for a person at a terminal or a spreadsheet."""

import math
import re
from collections.abc import Collection, Iterator, Sequence

_FORMULA = re.compile(r"[=+\-@\t\r](?![\d.]+$)")


def printable(text: str) -> str:
    """Spell out control characters, so that text from the network cannot drive a terminal or forge a line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def as_cell(text: str) -> str:
    """An apostrophe keeps a spreadsheet from taking it for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def spell_duration(seconds: float) -> str:
    """As a configuration would have it, such as 1h30m."""
    minutes, rest = divmod(round(seconds, 3), 60)
    hours, minutes = divmod(minutes, 60)
    amounts = zip((*divmod(hours, 24), minutes, rest), "dhms", strict=True)
    return "".join(f"{amount:g}{unit}" for amount, unit in amounts if amount) or "0s"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> Iterator[str]:
    """A line for each row. The columns in `right` are flush right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = ((str.rjust if n in right else str.ljust)(cell, widths[n]) for n, cell in enumerate(row))
        yield "  ".join(padded).rstrip()


def percent(chance: float) -> str:
    """With enough digits that only certainty reads as 0% or 100%."""
    doubt = min(chance, 1 - chance)
    if 0 < doubt < 1e-7:
        return f"{100 * chance:.2g}%" if chance < 0.5 else ">99.99999%"
    return f"{chance:.{max(1, -math.floor(math.log10(doubt)) - 1) if doubt > 0 else 0}%}"


def spell_bytes(size: float) -> str:
    return f"{size / 1e6:.3g} MB" if size >= 999_500 else f"{size / 1e3:.3g} kB"
