"""bayesd learn --predict"""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bayesd.cli.files import check_destination, note
from bayesd.cli.reporting import write_text
from bayesd.errors import InputError
from bayesd.learning.normal.calibration import CLAIMED, Trial, trial
from bayesd.learning.normal.history import History, read_history
from bayesd.learning.normal.training import train
from bayesd.notation.text import counted, printable
from bayesd.progress import Progress

FOR_OTHER_FORMS = (
    *("fault", "prior_weight", "sweeps", "correct", "ratios", "no_ratios", "require", "forbid", "normal"),
    *("topic", "memory", "ignore", "json", "chart", "predictions", "folds"),
)
LEAST_WITHIN = 0.8


def run(options: Namespace) -> int:
    _check_options(options)
    path, progress = options.model, Progress()
    try:
        history = read_history(path, options.predict, options.given, progress)
        progress.say("fitting, with rows held out")
        tried = trial(history.names, history.table, options.seed)
        progress.say("fitting to all rows")
        weights = train(history.names, history.table, options.seed)
    finally:
        progress.clear()
    for remark in _remarks(history, tried):
        note(path, remark)
    write_text(options.out, weights.as_json())
    print(*map(printable, _summary(history, tried, options.out)), sep="\n")
    return 0


def _check_options(options: Namespace) -> None:
    if options.data or not (options.predict and options.given):
        raise InputError("to learn what is normal, give HISTORY.csv --predict COLUMN --from COLUMN ...")
    for name in FOR_OTHER_FORMS:
        if (value := getattr(options, name)) is not None and value is not False and value != []:
            raise InputError(f"--{name.replace('_', '-')} does not go with --predict")
    if options.out.suffix.lower() != ".json":
        raise InputError(printable(f"--out: {options.out} must end in .json"))
    check_destination(options.out, options.force)


def _remarks(history: History, tried: Trial | None) -> Iterator[str]:
    if history.incomplete:
        yield f"left out {counted(history.incomplete, 'row')} with an empty cell"
    if wild := history.wild:
        yield f"left out {counted(len(wild), 'row')} with a value far from the rest, first on line {wild[0]}"
    if not tried:
        yield "the intervals could not be tried, as a column varies in only a few rows"
    elif tried.within < LEAST_WITHIN:
        yield "the intervals are too narrow: the history may hold a fault, or --from may lack a condition"


def _summary(history: History, tried: Trial | None, out: Path) -> Iterator[str]:
    reading, *given = history.names
    yield f"predicts {reading} from {', '.join(given)}, after {counted(len(history.table), 'row')}"
    if tried:
        yield f"on {counted(tried.rows, 'held-out row')}, the {CLAIMED:.0%} intervals held {tried.within:.1%}"
        yield f"the typical error was {tried.error:.3g}, against {history.table[:, 0].std():.3g} for the mean"
    yield f"wrote {out}; a sensor uses it with surprise = {json.dumps(out.name, ensure_ascii=False)}"
