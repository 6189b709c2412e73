"""bayesd test"""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bayesd.config import load_site
from bayesd.config.specs import Site
from bayesd.errors import InputError
from bayesd.narration import trace_columns
from bayesd.notation.text import spell_duration
from bayesd.notation.times import parse_instant
from bayesd.scenarios.script import read_script
from bayesd.scenarios.trial import Failure, Trial

STATUSES = {"passed": 0, "failed": 1, "faulty": 2}


def run(options: Namespace) -> int:
    site, folder = load_site(options.config), options.config.parent / "scenarios"
    site = replace(site, fleet=replace(site.fleet, only={}))  # one set of scenarios serves every share
    paths = options.scenarios or sorted(folder.glob("*.toml"))
    if not paths:
        raise InputError(f"{folder}: there is no scenario here; bayesd init writes some to start from")
    outcomes = Counter(_try(site, path) for path in paths)
    print(", ".join(f"{outcomes[outcome]} {outcome}" for outcome in STATUSES if outcomes[outcome]))
    return max(STATUSES[outcome] for outcome in outcomes)


def _try(site: Site, path: Path) -> str:
    try:
        script = read_script(path, site)
        failures = (trial := Trial(site, script)).run()
    except InputError as error:
        print(error, file=sys.stderr)
        return "faulty"
    print(f"{'FAIL' if failures else 'ok  '}  {path}")
    # A passing scenario shows these too, as it may pass only because its messages were ignored.
    remarks = (
        "  ".join([notice.text, *(f"{key}={value}" for key, value in notice.fields.items())])
        for notice in trial.core.take_notices()
    )
    for remark in dict.fromkeys(remarks):
        print(f"  note: {remark}")
    for failure in failures:
        print(*_explain(failure, script.start), sep="\n")
    return "failed" if failures else "passed"


def _explain(failure: Failure, start: float) -> Iterator[str]:
    expect, differences, trace, history = failure
    yield f"  {expect.place}, for {trace.asset} at {spell_duration(expect.at)}"
    for subject, expected, got in differences:
        yield f"    {subject}\n      expected     {expected}\n      got          {got}"
    for heading, entries in trace_columns(trace).items():
        yield f"    {heading:<14} {entries}"
    events = [f"{e.alarm} {e.event} at {spell_duration(parse_instant(e.time) - start)}" for e in history]
    yield f"    {'events so far':<14} {', '.join(events) or 'none'}"
