"""bayesd learn, for a model that exists"""

import sys
from argparse import Namespace
from collections.abc import Iterator

from bayesd.cli import learn_normal, learn_report, learn_site
from bayesd.cli.files import check_destination, note, open_model, write_model
from bayesd.cli.reporting import has_standard_output
from bayesd.errors import InputError
from bayesd.learning.cases import UNKNOWN, Cases, read_cases
from bayesd.notation.text import counted, printable
from bayesd.progress import Progress
from bayesd_engine import Fit, Network, OverBudget, QueryError, fit

MOST_NAMED = 10


def run(options: Namespace) -> int:
    if options.predict is not None or options.given:
        return learn_normal.run(options)
    if options.data is None:
        return learn_site.run(options)
    learn_report.check_options(options)
    network = open_model(options.model)
    check_destination(options.out, options.force)
    if not options.out.parent.is_dir():
        raise InputError(f"{options.out}: cannot be written: there is no folder {options.out.parent}")
    cases, progress = read_cases(options.data, network), Progress()
    for remark in cases.remarks:
        note(options.data, remark)
    if options.sweeps is not None and options.sweeps < 0:
        raise InputError("--sweeps is 0 or more")
    try:
        fitted = fit(
            network,
            cases.columns,
            cases.weights,
            options.prior_weight,
            sweeps=options.sweeps,
            report=progress.say,
        )
    except (QueryError, OverBudget) as error:
        raise InputError(printable(f"{options.data}: {error}")) from None
    finally:
        progress.clear()
    if fitted.impossible:
        rows = _some([str(line) for line in cases.lines[fitted.impossible]])
        raise InputError(
            f"{options.data}: row {rows}: a zero in the model rules this out; mend the row or the zero"
        )
    learnt = (
        learn_report.assessed(options, network, cases, fitted.network) if options.fault else fitted.network
    )
    if network.linking:
        note(options.model, "cases have no order in time, so transitions stay")
    write_model(learnt, options.out)
    lines = *map(printable, _summary(network, cases, fitted)), f"wrote {options.out}"
    print(*lines, sep="\n", file=sys.stdout if has_standard_output(options) else sys.stderr)
    return 0


def _summary(before: Network, cases: Cases, fitted: Fit) -> Iterator[str]:
    seen = [name for name, column in cases.columns.items() if (column != UNKNOWN).any()]
    blank = sum((cases.columns[name] == UNKNOWN).mean() for name in seen) / len(seen)
    weight = f", weighing {cases.weights.sum():,.0f}" * bool((cases.weights != 1).any())
    yield f"{counted(len(cases.lines), 'case')}{weight}, with {blank:.0%} of the cells blank"
    bearing = before.ancestry(seen)
    if hidden := [name for name in before.nodes if name in bearing and name not in seen]:
        yield f"never seen, and so inferred: {_some(hidden)}"
    if untouched := [name for name in before.nodes if name not in bearing]:
        yield f"unchanged, as no case bears on them: {_some(untouched)}"
    if objectives := fitted.objectives:
        ending = "converged in" if fitted.converged else "had not converged after"
        climb = f"objective {objectives[0]:,.2f} to {objectives[-1]:,.2f}"
        yield f"EM {ending} {counted(len(objectives), 'round')}: {climb}"
    if chains := fitted.chains:
        verdict = "agree" if chains.agree else "do not agree, so intervals may be too narrow; raise --sweeps"
        yield f"MCMC: R-hat {chains.r_hat:.3f} after {chains.sweeps} sweeps; the chains {verdict}"
    elif objectives:
        yield "MCMC was not run, so intervals take the blanks for seen and are too narrow; try --sweeps 400"


def _some(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
