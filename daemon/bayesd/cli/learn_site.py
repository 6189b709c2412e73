"""bayesd learn, from raw measurements alone"""

import math
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from bayesd.cli.files import note, write_model
from bayesd.cli.reporting import check_outputs, has_standard_output, present, write_text
from bayesd.config.specs import ASSET
from bayesd.errors import InputError
from bayesd.learning.chart import calibration_chart
from bayesd.learning.design import Design, Unlearnable, Wishes
from bayesd.learning.folds import FOLDS
from bayesd.learning.measurements import Column, Measurements, measurements_in
from bayesd.learning.records import Records, read_records
from bayesd.learning.report import Report
from bayesd.learning.site import SiteLearner
from bayesd.learning.site_files import MODEL_NAME, healthy_states
from bayesd.learning.structure import Constraints
from bayesd.notation.text import counted, printable
from bayesd.notation.topics import Pattern
from bayesd.progress import Progress
from bayesd.replay.sheets.columns import Names
from bayesd.shipped import CONFIG_NAME
from bayesd_engine import OverBudget, unknown

TOPIC, MEMORY_MIB, FEW_CASES = "sensors/{asset}", 512, 5
MOST_UNLABELLED = 0.2  # beyond this share, the blanks may well be the healthy rows
SCENARIO_NAME, REPORT_NAME, CHART_NAME = "scenarios/cases.toml", "report.json", "calibration.svg"


def run(options: Namespace) -> int:
    _check_options(options)
    folder: Path = options.out
    folds, progress = FOLDS if options.folds is None else options.folds, Progress()
    try:
        learner = _learner(options, progress)
        files, scenario = learner.learn()
        predictions = learner.cross_validate(folds, options.seed) if folds else None
    except (Unlearnable, OverBudget) as error:
        raise InputError(printable(f"{options.model}: {error}")) from None
    finally:
        progress.clear()
    write_text(folder / SCENARIO_NAME, scenario)
    write_model(files.design.corrected, folder / MODEL_NAME)
    write_text(folder / CONFIG_NAME, files.configuration())
    if predictions:
        report = Report.of(predictions, folds)
        write_text(folder / REPORT_NAME, report.as_json())
        write_text(folder / CHART_NAME, calibration_chart(report))
        present(report, predictions, options)
    else:  # they would be of an earlier site
        for name in (REPORT_NAME, CHART_NAME):
            (folder / name).unlink(missing_ok=True)
    config = shlex.quote(str(folder / CONFIG_NAME))
    ending = f"wrote {folder}; put your broker and topics in {config}, and try: bayesd test {config}"
    lines = [*[""] * bool(predictions), *_summary(files.design), ending]
    print(*map(printable, lines), sep="\n", file=sys.stdout if has_standard_output(options) else sys.stderr)
    return 0


def _check_options(options: Namespace) -> None:
    if not options.fault:
        raise InputError("give a MODEL and its DATA.csv; or DATA.csv alone, with --fault COLUMN")
    if options.prior_weight is not None or options.sweeps is not None:
        raise InputError("--prior-weight and --sweeps need a MODEL before DATA.csv")
    if options.folds == 0 and (options.json or options.chart or options.predictions):
        raise InputError("with --folds 0 there is no report for --json, --chart or --predictions")
    try:
        if ASSET not in Pattern(options.topic or TOPIC).captures:
            raise ValueError(f"it needs {{{ASSET}}}, as in {TOPIC}")
    except ValueError as error:
        raise InputError(printable(f"--topic: {error}")) from None
    if options.out.exists() and not options.out.is_dir():
        raise InputError(f"{options.out} is a file; a site is written to a folder")
    names = (CONFIG_NAME, MODEL_NAME, SCENARIO_NAME, REPORT_NAME, CHART_NAME)
    check_outputs(options, *(options.out / name for name in names))


def _learner(options: Namespace, progress: Progress) -> SiteLearner:
    everything = read_records(options.model, options.fault, progress)
    progress.clear()
    records = everything.labelled()
    if unlabelled := len(everything) - len(records):
        note(records.path, f"left out {counted(unlabelled, 'row')} with no fault given")
    data, left_out = measurements_in(records, [records.heading(spelt) for spelt in options.ignore])
    for heading, reason in left_out.items():
        note(records.path, f'left out "{heading}", which {reason}')
    for index, state in enumerate(data.fault.categories):
        if (cases := int((data.truths == index).sum())) < FEW_CASES:
            note(records.path, f'"{state}" has only {counted(cases, "case")}')
    wishes = Wishes(
        _divisible(options, records, data),
        _constraints(options, records, data),
        (options.memory or MEMORY_MIB) * 2**20,
    )
    if not (healthy := _healthy(options, data.fault)):
        if unlabelled > MOST_UNLABELLED * len(everything):
            raise records.error(
                f"no state is normal, and {unlabelled} rows have no fault given;"
                ' write "normal" in those that are healthy, and delete the others'
            )
        note(records.path, "no state is normal, so every asset will be given a fault; --normal names one")
    return SiteLearner(records, data, wishes, options.topic or TOPIC, healthy, progress.say)


def _name_of(spelt: str, records: Records, data: Measurements) -> str:
    names = {column.heading: column.name for column in (data.fault, *data.columns)}
    if (heading := records.heading(spelt)) not in names:
        raise records.error(f'"{heading}" was left out, so it can have no link or ratio')
    return names[heading]


def _divisible(options: Namespace, records: Records, data: Measurements) -> list[str]:
    if options.ratios:
        return [_name_of(spelt, records, data) for spelt in options.ratios]
    return [] if options.no_ratios else [column.name for column in data.columns]


def _constraints(options: Namespace, records: Records, data: Measurements) -> Constraints:
    required, forbidden = (
        [(_name_of(parent, records, data), _name_of(child, records, data)) for parent, child in links]
        for links in (options.require, options.forbid)
    )
    if both := next((link for link in required if link in forbidden), None):
        raise InputError(f"the link {' → '.join(both)} is both required and forbidden")
    constraints = Constraints(required, forbidden)
    try:
        TopologicalSorter({child: constraints.parents_of(child) for _, child in required}).prepare()
    except CycleError as error:
        raise InputError(f"the required links go round in a circle: {' → '.join(error.args[1])}") from None
    return constraints


def _healthy(options: Namespace, fault: Column) -> list[str]:
    states = Names(fault.categories)
    if stray := next((spelt for spelt in options.normal if not states.find(spelt)), None):
        raise InputError(printable(f"--normal: {unknown('state', stray, fault.categories)}"))
    healthy = [states.find(spelt) or spelt for spelt in options.normal] or healthy_states(fault)
    if set(healthy) >= set(fault.categories):
        raise InputError(
            "every state is taken for normal, which leaves no alarm; name those that are with --normal"
        )
    return healthy


def _summary(design: Design) -> Iterator[str]:
    features = [binned.feature for binned in design.evidence]
    columns = [feature.name for feature in features if not feature.below]
    derived = len(features) - len(columns)
    yield f"evidence    {', '.join(columns) or 'no column'}; ratios and shares: {derived}"
    bins = design.recipe.bins
    yield "bins        " + (f"up to {bins} each, with soft edges" if bins else "cut where the fault changes")
    links = [
        f"{p} → {node.name}"
        for node in design.corrected.nodes.values()
        for p in node.parents
        if p != design.fault
    ]
    yield f"links       {', '.join(links) or 'none'}, besides those from {design.fault}"
    refitted = ", then shared out among the sensors" * math.isfinite(design.correction.pull)
    yield f"correction  evidence weighted by {design.correction.power:g}{refitted}"
