"""A CSV of cases: a column per node, a state in each cell, and perhaps a weight for each row."""

import math
from array import array
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesd.config.states import state_parser
from bayesd.errors import InputError
from bayesd.learning.records import is_missing_value
from bayesd.notation.tables import NoHeader, Row, Table, read_table
from bayesd.notation.text import printable
from bayesd.notation.values import plainly
from bayesd.progress import Progress
from bayesd_engine import Network, Node, unknown

UNKNOWN = -1
WEIGHT = "case_weight"
WEIGHT_HEADINGS = ("caseweight", "weight")


class Cases(NamedTuple):
    columns: dict[str, NDArray[np.int32]]  # by node, each state's index or UNKNOWN
    weights: NDArray[np.float64]
    lines: NDArray[np.int64]
    remarks: list[str]


def read_cases(path: Path, network: Network) -> Cases:
    """Raises InputError."""
    plain = {plainly(name): name for name in network.nodes}

    def node_of(heading: str) -> str | None:
        if heading in network.nodes:
            return heading
        return plain.get(plainly(heading) or " ") or plain.get(plainly(heading.partition("(")[0]) or " ")

    def is_header(cells: list[str]) -> bool:
        """A title may happen to be a node's name."""
        return sum(map(bool, map(node_of, cells))) >= (
            1 if len(cells) > 1 or cells[0] in network.nodes else 2
        )

    progress = Progress()
    try:
        with path.open("rb") as file:
            table, size = read_table(file, is_header), path.stat().st_size
            rows = progress.track(table.rows, "reading", (lambda: file.tell() / size) if size else None)
            return _read(table, rows, network, list(map(node_of, table.columns)))
    except NoHeader:
        some = ", ".join(list(network.nodes)[:5])
        raise InputError(f"{path}: no row near the top names the model's nodes, such as {some}") from None
    except ValueError as error:
        raise InputError(printable(f"{path}: {error}")) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    finally:
        progress.clear()


def _read(table: Table, rows: Iterable[Row], network: Network, nodes: list[str | None]) -> Cases:
    if twice := next((name for name in nodes if name and nodes.count(name) > 1), None):
        raise ValueError(f"two columns are for the node {twice}")
    others = {index: table.columns[index] for index, name in enumerate(nodes) if not name}
    weight = next((index for index, heading in others.items() if plainly(heading) in WEIGHT_HEADINGS), None)
    readers = [(index, _Cells(network.nodes[name]), array("i")) for index, name in enumerate(nodes) if name]
    weights, lines, index = array("d"), array("q"), 0
    for line, cells in rows:
        try:
            for index, meanings, column in readers:
                column.append(meanings[cells[index]])
            weights.append(1.0 if weight is None else _weight(cells[index := weight], table.delimiter))
        except ValueError as error:
            raise ValueError(f"row {line}, column {index + 1} ({table.columns[index]}): {error}") from None
        lines.append(line)
    if not lines:
        raise ValueError("there is no case under the header")
    remarks = [
        f"a column is passed over: {unknown('node', heading, network.nodes.keys() - set(nodes))}"
        for index, heading in others.items()
        if index != weight and heading and not heading.startswith("case_")
    ]
    if weight is not None and table.columns[weight] != WEIGHT:
        remarks.append(f'"{table.columns[weight]}" is taken for the number of cases that each row stands for')
    columns = {meanings.node.name: np.array(column, np.int32) for _, meanings, column in readers}
    return Cases(columns, np.array(weights), np.array(lines), remarks)


class _Cells(dict[str, int]):
    """What each text in a node's column means, worked out once."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._state_of: Callable[[str], str] = state_parser(node)

    def __missing__(self, cell: str) -> int:
        try:
            # An apostrophe keeps a spreadsheet from taking a state for a formula.
            self[cell] = self.node.index(
                self._state_of(cell if cell in self.node.states else cell.removeprefix("'"))
            )
        except ValueError:
            if not is_missing_value(cell):
                raise
            self[cell] = UNKNOWN
        return self[cell]


def _weight(cell: str, delimiter: str) -> float:
    try:
        weight = float((cell.replace(",", ".") if delimiter != "," else cell) or 1)
    except ValueError:
        weight = math.nan
    if not 0 <= weight <= 1e12:
        raise ValueError(f'expected a number of cases, 0 or more, not "{cell:.40}"')
    return weight
