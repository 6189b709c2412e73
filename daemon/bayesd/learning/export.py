"""The daemon's cases as a CSV, which `bayesd learn` and a spreadsheet can both read."""

import csv
from collections.abc import Iterable
from typing import TextIO

from bayesd.config.specs import Kind
from bayesd.core.feedback import Case
from bayesd.learning.cases import WEIGHT
from bayesd.notation.text import as_cell


def write_cases(cases: Iterable[Case], kind: Kind, out: TextIO) -> tuple[int, int]:
    """Returns the numbers of inspections and of samples. A state that the model has lost is left blank."""
    nodes, writer, counts = kind.plan.network.nodes, csv.writer(out, lineterminator="\n"), [0, 0]
    writer.writerow(
        map(as_cell, ("case_time", "case_asset", "case_source", WEIGHT, *nodes, "case_by", "case_note"))
    )
    for case in cases:
        if case.kind == kind.name:
            states = (
                state if (state := case.states.get(n, "")) in node.states else "" for n, node in nodes.items()
            )
            source = "inspection" if case.inspected else "sample"
            writer.writerow(
                map(as_cell, (case.time, case.asset, source, repr(case.weight), *states, case.by, case.note))
            )
            counts[not case.inspected] += 1
    return counts[0], counts[1]
