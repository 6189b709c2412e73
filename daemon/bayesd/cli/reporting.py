"""The report that `evaluate` and `learn` share, and where its parts go."""

import sys
from argparse import Namespace
from pathlib import Path

from bayesd.cli.files import check_destination, note, write_file
from bayesd.errors import InputError
from bayesd.learning.chart import calibration_chart
from bayesd.learning.report import Report, predictions_csv
from bayesd.learning.scores import Predictions
from bayesd.notation.text import counted, printable
from bayesd.replay.sheets.columns import Names
from bayesd_engine import Network, unknown

STANDARD_OUTPUT = Path("-")


def node_named(network: Network, spelt: str) -> str:
    if not (name := Names(network.nodes).find(spelt)):
        raise InputError(printable(unknown("node", spelt, network.nodes)))
    return name


def check_outputs(options: Namespace, *others: Path | None) -> None:
    for path in (options.chart, options.predictions, *others):
        if path and path != STANDARD_OUTPUT:
            check_destination(path, options.force)


def has_standard_output(options: Namespace) -> bool:
    """Whether that is free for text, and not meant for a program."""
    return not options.json and STANDARD_OUTPUT not in vars(options).values()


def present(report: Report, predictions: Predictions, options: Namespace) -> None:
    if unscored := int((predictions.truths < 0).sum()):
        rows = counted(unscored, "row")
        note(options.data, f"the report leaves out {rows} with no fault given, and any fault missed there")
    if options.chart:
        write_text(options.chart, calibration_chart(report))
    if options.predictions:
        write_text(options.predictions, predictions_csv(predictions))
    if options.json:
        print(report.as_json(), end="")
    else:
        print(*report.lines(), sep="\n", file=sys.stdout if has_standard_output(options) else sys.stderr)


def write_text(path: Path, text: str) -> None:
    if path == STANDARD_OUTPUT:
        print(text, end="")
    else:
        write_file(path, text.encode(), make_folder=True)
