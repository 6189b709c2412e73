"""Which of the model's numbers each alarm rests on."""

from collections.abc import Iterator
from typing import NamedTuple

from bayesd.config.specs import AlarmSpec, Kind
from bayesd.core.findings.finders import state_of
from bayesd.review.cases import MOST_EVIDENCE, Cases
from bayesd_engine import Influence, Sensitivity

SHOWN = 5
BUDGET = 128 * 2**20


class Reliance(NamedTuple):
    alarm: AlarmSpec
    findings: dict[str, str]  # of the case that was judged, less those in their usual state
    influences: list[Influence]


def reliances(kind: Kind) -> Iterator[Reliance]:
    """Raises OverBudget."""
    network, evidence, cases = kind.plan.network, kind.plan.observed, Cases(kind)
    if not kind.alarms or len(evidence) > MOST_EVIDENCE:
        return
    sensitivity = Sensitivity(network, [*evidence, *(n for alarm in kind.alarms for n in alarm.when)], BUDGET)
    priors = network.compile([], evidence, memory_budget=BUDGET, updates=1).start()
    usual = {spec.node: spec.states[priors.marginal(spec.node).argmax()] for spec in kind.evidence}
    for index, alarm in enumerate(kind.alarms):
        found = {
            node: finding for node, finding in zip(evidence, cases.raising(index), strict=True) if finding
        }
        entered = {node: each if isinstance(each, str) else each.likelihood for node, each in found.items()}
        unusual = {node: state_of(each) for node, each in found.items() if state_of(each) != usual[node]}
        yield Reliance(alarm, unusual, sensitivity.of(alarm.when, entered, SHOWN))
