"""Gathers the advice for a set of findings, within limits that keep it from delaying an event."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from bayesd.config.specs import AlarmSpec, CheckSpec, Kind
from bayesd.core.advice import causes, decisions
from bayesd.core.advice.aged_findings import get_step_overrides
from bayesd.core.advice.dissent import dissenters
from bayesd.core.advice.inquiry import PASS_S_PER_BYTE, Findings, Inquiry, Survey, TooCostly
from bayesd.core.advice.relevance import remove_dependent_advice
from bayesd.core.advice.schema import Advice, Uncertainty
from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd_engine import Floats, ImpossibleEvidence, Plan

# Reckoned seconds of work: for one part, and for all events of one second. Assets in a flood
# mostly have the same findings, and those that do share one answer.
PART_S, FLOOD_S = 0.005, 0.1
OVERHEAD_S = 2e-4
REMEMBERED = 512

ALL_OMITTED = Advice(omitted=("explanation", "causes", "check_next", "disagrees", "decision"))


class Adviser:
    def __init__(self) -> None:
        self._surveys: dict[Plan, Survey] = {}
        self._remembered: dict[object, Advice] = {}
        self._second, self._spent_s = -math.inf, 0.0

    def survey(self, kind: Kind) -> Survey | None:
        if (plan := kind.advice.survey) and plan not in self._surveys:
            self._surveys[plan] = Survey(plan)
        return self._surveys[plan] if plan else None

    def advise(
        self,
        asset: Asset,
        standing: Alarm,
        choices: Sequence[Findings],
        by_hand: Collection[str],
        event_at: float | None = None,
    ) -> Advice:
        """On the first of the `choices` that is possible. The last is what the probability itself rests on.

        A request takes nothing from the events' share.
        """
        kind, alarm, past = asset.kind, standing.spec, get_interface_belief(asset, standing)
        if not (survey := self.survey(kind)):
            return ALL_OMITTED
        if event_at is not None and event_at >= self._second + 1:
            self._second, self._spent_s = event_at, 0.0
        key = (
            survey,
            alarm.name,
            past is None or past.tobytes(),
            *(tuple(findings.items()) for findings in choices),
            *by_hand,
            tuple(asset.conflict),
            asset.steps and tuple(asset.steps.findings.items()),
        )
        if key in self._remembered:
            return self._remembered[key]
        if event_at is not None and self._spent_s >= FLOOD_S:
            return ALL_OMITTED
        if len(self._remembered) >= REMEMBERED:
            self._remembered.clear()
        for findings in choices:
            with suppress(ImpossibleEvidence):
                inquiry = Inquiry(survey, findings, past, get_step_overrides(asset, findings))
                advice = _gather(inquiry, kind, alarm, by_hand, choices[-1])
                excluded = [n for n in asset.describe_conflict() if n not in findings and n not in by_hand]
                self._remembered[key] = (
                    remove_dependent_advice(advice, kind, excluded) if excluded else advice
                )
                self._spent_s += (OVERHEAD_S + inquiry.spent_s) * (event_at is not None)
                return self._remembered[key]
        return Advice()


def get_interface_belief(asset: Asset, alarm: Alarm) -> Floats | None:
    """Return the held interface belief only if `alarm` rests on it, so advice agrees with its probability."""
    return asset.past_for(alarm) if alarm.degraded or asset.held_for(alarm) else asset.belief.past


def _gather(
    inquiry: Inquiry, kind: Kind, alarm: AlarmSpec, by_hand: Collection[str], current: Findings
) -> Advice:
    spec, when = kind.advice, alarm.when
    # The weather and the neighbours are not sensors of this asset, and differing from them is a symptom.
    own = {sensor.name for sensor in kind.sensors if sensor.is_own}
    uses = (use for use in kind.evidence if use.sensor in own and not (use.neighbours or use.node in by_hand))
    sensors = {use.node: use.sensor for use in uses}
    faults = {node for action in spec.actions for cost in action.costs for node in cost.when}
    parts: dict[str, Callable[[], object]] = {
        "explanation": lambda: causes.explanation(inquiry, spec),
        "causes": lambda: causes.competing(inquiry, spec.causes),
        "check_next": lambda: decisions.next_check(inquiry, when, _checks(kind, inquiry, when)),
        "disagrees": lambda: tuple(dissenters(inquiry, sensors)),
        "decision": lambda: decisions.decide(inquiry, spec, _checks(kind, inquiry, faults)),
        "doubt": lambda: _doubt(inquiry, kind, alarm, current),
    }
    if not when:  # the model does not know that the asset has gone dark, and might advise waiting
        del parts["check_next"], parts["decision"], parts["doubt"]
    found: dict[str, Any] = {}
    for name, work_out in parts.items():
        inquiry.limit_s = inquiry.spent_s + PART_S
        with suppress(TooCostly):
            found[name] = work_out()
    return Advice(**found, omitted=tuple(name for name in parts if name not in found))


def _doubt(inquiry: Inquiry, kind: Kind, alarm: AlarmSpec, findings: Findings) -> Uncertainty | None:
    if not (doubts := kind.advice.doubts):
        if kind.plan.network.has_counts:
            raise TooCostly
        return None
    inquiry.spend(OVERHEAD_S + PASS_S_PER_BYTE * doubts.bytes)
    with suppress(ImpossibleEvidence):
        entered = {
            node: each if isinstance(each, str) else each.likelihood for node, each in findings.items()
        }
        [(low, high, *bits)] = doubts.given(entered, [kind.alarms.index(alarm)])
        return Uncertainty((low, high), *bits)
    return None


def _checks(kind: Kind, inquiry: Inquiry, in_question: Collection[str]) -> list[CheckSpec]:
    """The listed ones, and sensors with no finding. If none is listed, any node but those in question."""
    listed = kind.advice.checks
    others = kind.plan.observed if listed else kind.nodes
    unseen = (node for node in others if node not in inquiry.findings and node not in in_question)
    return [*listed.values(), *(CheckSpec(node) for node in unseen if node not in listed)]
