"""What an event says beyond its probability: `causes`, and the [checks.*] and [actions.*] sections."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from bayesd.config.alarms import FORECAST_MARK
from bayesd.config.section import Section, finite, name_of, not_negative, one_or_more, text
from bayesd.config.specs import ActionSpec, AdviceSpec, CheckSpec, Cost
from bayesd.config.states import read_when
from bayesd_engine import Doubts, Network, OverBudget, Plan, mutual_information, unknown

ADVICE_KEYS = ("causes", "checks", "actions")

# A pass over a plan of this size takes about a millisecond.
SURVEY_BUDGET, DOUBTS_BUDGET = 8 * 2**20, 64 * 2**20
SURVEY_UPDATES = 3000  # it serves events, which are rare, so the start does not wait long for it
DRAWS = (400, 100)  # of the tables, as many as fit


def read_advice(section: Section, plan: Plan) -> AdviceSpec:
    network = plan.network
    hidden = tuple(name for name in network.nodes if name not in plan.observed)
    real = tuple(name for name in hidden if not name.endswith(FORECAST_MARK))
    causes = tuple(dict.fromkeys(section.get("causes", one_or_more(name_of("node", network.nodes)), real)))
    checks = section.each("checks", partial(_read_check, network))
    actions = section.each("actions", partial(_read_action, network))
    if len(section.section("actions").entries) == 1:
        raise section.fault("one action leaves no choice: add another, such as waiting", "actions")
    survey, explains = None, False
    with suppress(OverBudget):
        nodes = (*plan.observed, *hidden)
        survey = network.compile(
            nodes, nodes, conditions=plan.conditions, memory_budget=SURVEY_BUDGET, updates=SURVEY_UPDATES
        )
        # These compile now what no event should wait for.
        mutual_information(np.ones((1, 1)), [1])
        explains = bool(causes and survey.start().map(causes))
    return AdviceSpec(
        causes, {check.node: check for check in checks}, actions, survey, explains, _doubts(survey)
    )


def _doubts(survey: Plan | None) -> Doubts | None:
    if survey and survey.conditions and survey.network.has_counts:
        for draws in DRAWS:
            with suppress(OverBudget):
                return Doubts(survey.network, survey.observed, survey.conditions, draws, DOUBTS_BUDGET)
    return None


def _read_check(network: Network, node: str, section: Section) -> CheckSpec:
    section.allow("summary", "cost")
    if node not in network.nodes:
        raise section.fault(unknown("node", node, network.nodes))
    return CheckSpec(node, section.get("summary", text, None), section.get("cost", not_negative, 0.0))


def _read_action(network: Network, name: str, section: Section) -> ActionSpec:
    section.allow("summary", "cost", "plus")
    if "cost" not in section and "plus" not in section:
        raise section.fault("give its cost, or the costs that depend on the faults under plus")
    costs = [Cost({}, section.get("cost", finite, 0.0)), *_read_extras(network, section.listed("plus"))]
    return ActionSpec(name, section.get("summary", text, name), tuple(costs))


def _read_extras(network: Network, sections: Sequence[Section]) -> list[Cost]:
    for section in sections:
        section.allow("when", "cost")
    return [Cost(read_when(section, network), section.need("cost", finite)) for section in sections]
