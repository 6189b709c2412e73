"""bayesd evaluate"""

from argparse import Namespace

import numpy as np

from bayesd.cli.files import is_model, note, open_model
from bayesd.cli.kinds import chosen_kind
from bayesd.cli.reporting import check_outputs, node_named, present, write_text
from bayesd.config import load_site
from bayesd.config.specs import Kind
from bayesd.errors import InputError
from bayesd.learning.cases import read_cases
from bayesd.learning.findings import findings_in, states_in
from bayesd.learning.records import read_records
from bayesd.learning.refitting import ModelTrial
from bayesd.learning.report import Report, as_csv, predictions_csv
from bayesd.learning.scores import Predictions, posterior
from bayesd.notation.text import printable
from bayesd.progress import Progress
from bayesd_engine import Floats, OverBudget


def run(options: Namespace) -> int:
    check_outputs(options, options.cases)
    try:
        predictions = _of_model(options) if is_model(options.subject) else _of_site(options)
    except OverBudget as error:
        raise InputError(f"{options.subject}: {error}") from None
    if predictions.weights[predictions.truths >= 0].any():
        present(Report.of(predictions, None), predictions, options)
    elif options.predictions:
        write_text(options.predictions, predictions_csv(predictions))
    elif not options.cases:
        cause = f"no row has a state for {predictions.fault}; --predictions - prints the probabilities anyway"
        raise InputError(printable(f"{options.data}: {cause}"))
    return 0


def _of_model(options: Namespace) -> Predictions:
    if options.cases or options.kind or not options.fault:
        raise InputError("for a model, name the node to be told with --fault; --cases and --kind need a site")
    network = open_model(options.subject)
    cases, fault = read_cases(options.data, network), node_named(network, options.fault)
    for remark in cases.remarks:
        note(options.data, remark)
    return ModelTrial(
        network, cases, fault, [node_named(network, name) for name in options.ignore]
    ).as_it_is()


def _of_site(options: Namespace) -> Predictions:
    kind = chosen_kind(load_site(options.subject), options.kind)
    network, progress = kind.plan.network, Progress()
    fault = node_named(network, options.fault) if options.fault else _only_fault(kind)
    records = read_records(
        options.data, fault, progress, [*(s.name for s in kind.sensors), *kind.plan.observed]
    )
    progress.clear()
    for heading in {records.heading(spelt) for spelt in options.ignore} - {records.fault}:
        del records.columns[heading]
    likelihoods, without_column = findings_in(records, kind)
    if not likelihoods:
        raise records.error(
            f"no evidence has its columns, such as {', '.join(s.name for s in kind.sensors[:5])}"
        )
    if without_column:
        note(options.data, f"no column gives a finding on {', '.join(without_column)}")
    truths, states = states_in(records, records.fault, network.nodes[fault]), network.nodes[fault].states
    if options.cases:
        columns = {name: _likeliest(network.nodes[name].states, rows) for name, rows in likelihoods.items()}
        columns[fault] = [(*states, "")[truth] for truth in truths]
        write_text(options.cases, as_csv([list(columns), *zip(*columns.values(), strict=True)]))
    probabilities = posterior(network, fault, likelihoods, len(records))
    return Predictions(fault, states, np.array(records.lines), truths, np.ones(len(records)), probabilities)


def _only_fault(kind: Kind) -> str:
    faults = {name for alarm in kind.alarms for name in alarm.when} - {*kind.plan.observed}
    if len(faults) != 1:
        among = f", such as one of {', '.join(sorted(faults))}" if faults else ""
        raise InputError(printable(f"name the node to be told with --fault{among}"))
    return faults.pop()


def _likeliest(states: tuple[str, ...], likelihoods: Floats) -> list[str]:
    return [states[row.argmax()] if np.ptp(row) else "" for row in likelihoods]
