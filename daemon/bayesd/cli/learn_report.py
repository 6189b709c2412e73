"""bayesd learn MODEL DATA.csv --fault NODE: the report on held-out cases, and the correction"""

from argparse import Namespace

from bayesd.cli.reporting import check_outputs, node_named, present
from bayesd.errors import InputError
from bayesd.learning.cases import Cases
from bayesd.learning.folds import FOLDS
from bayesd.learning.measurements import FEWEST_CASES
from bayesd.learning.refitting import ModelTrial
from bayesd.learning.report import Report
from bayesd.notation.text import printable
from bayesd.progress import Progress
from bayesd_engine import Network, OverBudget, QueryError

FOR_A_SITE = ("ratios", "no_ratios", "require", "forbid", "normal", "topic", "memory")
FOR_A_FAULT = ("folds", "correct", "ignore", "json", "chart", "predictions")


def check_options(options: Namespace) -> None:
    for key in FOR_A_SITE:
        if getattr(options, key):
            raise InputError(f"--{key.replace('_', '-')} is for learning a site, from DATA.csv with no MODEL")
    for key in () if options.fault else FOR_A_FAULT:
        if getattr(options, key):
            raise InputError(f"--{key} needs --fault, the node that is to be told from the others")
    check_outputs(options)


def assessed(options: Namespace, before: Network, cases: Cases, fitted: Network) -> Network:
    """Presents the report, and returns the network to be written."""
    fault, progress = node_named(before, options.fault), Progress()
    withheld = [node_named(before, name) for name in options.ignore]
    trial = ModelTrial(before, cases, fault, withheld, options.prior_weight, progress.say)
    if (known := int((cases.weights[trial.truths >= 0] > 0).sum())) < FEWEST_CASES:
        raise InputError(
            printable(
                f"{options.data}: --fault needs {FEWEST_CASES} rows with a state for {fault}, not {known}"
            )
        )
    folds = FOLDS if options.folds is None else options.folds
    try:
        predictions = trial.cross_validate(folds, options.seed, options.correct) if folds else None
        final = trial.corrected(fitted) if options.correct else fitted
    except (QueryError, OverBudget) as error:
        raise InputError(printable(f"{options.data}: {error}")) from None
    finally:
        progress.clear()
    if predictions:
        present(Report.of(predictions, folds), predictions, options)
    return final
