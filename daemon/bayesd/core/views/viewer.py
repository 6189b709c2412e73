"""Makes the views of one asset."""

import math
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from bayesd.config.specs import Kind
from bayesd.config.states import state_parser
from bayesd.core import trail
from bayesd.core.advice.adviser import Adviser
from bayesd.core.advice.aged_findings import get_step_overrides
from bayesd.core.advice.inquiry import Findings, Inquiry, Survey
from bayesd.core.advice.schema import Advice
from bayesd.core.agenda import Agenda
from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd.core.conflicts import TOLERANCE
from bayesd.core.events import grounds, runbook, weigh
from bayesd.core.findings.finders import state_of
from bayesd.core.views.alarm_states import build_alarm_state
from bayesd.core.views.coverage import Coverage, has_data
from bayesd.core.views.evidence_sets import (
    EvidenceSet,
    compute_probabilities,
    select_evidence,
    weigh_findings,
)
from bayesd.core.views.priority import compute_max_priority, get_status, sort_alarms
from bayesd.core.views.schema import (
    Beliefs,
    Detail,
    EnteredView,
    EvidenceSource,
    ModelView,
    NodeView,
    Reasons,
    Row,
    WhatIf,
)
from bayesd.core.views.sensor_states import list_sensor_views
from bayesd.drawing.layout import Layout
from bayesd_engine import Floats, unknown

BeliefFields = tuple[str, str, dict[str, str], dict[str, float | None], dict[str, dict[str, float]] | None]


class Viewer:
    def __init__(self, assets: Mapping[str, Asset], adviser: Adviser, agenda: Agenda) -> None:
        self.assets, self._adviser, self._agenda = assets, adviser, agenda
        self._coverages: dict[str, Coverage] = {}  # by kind

    @property
    def time(self) -> str:
        return self._agenda.spelt(self._agenda.now)

    def list_alarms_without_data(self, asset: Asset) -> tuple[int, ...]:
        """Return indexes into `asset.alarms`."""
        return self._get_coverage(asset.kind).list_alarms_without_data(asset)

    def row(self, asset: Asset, brief: bool = False) -> Row:
        """A brief one has the notable alarms, and the nearest to raising if none is active."""
        without_data = self.list_alarms_without_data(asset)
        alarms, has_any_data = sort_alarms(asset, without_data), has_data(asset, without_data)
        is_in_alarm = alarms[0].active
        if brief:
            nearest = None if is_in_alarm else next((each for each in alarms if not each.shelved_until), None)
            notable = compute_max_priority(asset, without_data)[1]
            alarms = [alarm for alarm in alarms if alarm in notable or alarm is nearest]
        specs = asset.kind.alarms
        return Row(
            asset.name,
            asset.kind.name,
            asset.labels,
            impossible=bool(asset.conflict),
            alarms=[build_alarm_state(asset, alarm, without_data) for alarm in alarms],
            status=get_status(asset, is_in_alarm, has_any_data),
            has_data=has_any_data,
            alarms_without_data=tuple(specs[index].name for index in sorted(without_data)),
            conflict=asset.describe_conflict(),
            blocked_alarms=tuple(specs[index].name for index in sorted(asset.blocked_alarms)),
        )

    def beliefs(self, asset: Asset) -> Beliefs:
        return Beliefs(*self._get_current_beliefs(asset))

    def detail(self, asset: Asset, about: str | None = None) -> Detail:
        """Raises ValueError for an unknown alarm."""
        alarms = sort_alarms(asset, self.list_alarms_without_data(asset))
        names, chosen = [spec.name for spec in asset.kind.alarms], _find_alarm(alarms, about)
        requested, evidence = (alarms[0], chosen), select_evidence(asset, chosen)
        current = explained = self._get_current_beliefs(asset)
        if evidence.basis.source is not EvidenceSource.CURRENT and not asset.conflict:
            explained = self._build_beliefs(
                asset, evidence.findings, evidence.probabilities, evidence.interface_belief
            )
        return Detail(
            *current,
            connected=self._agenda.listening,
            row=self.row(asset),
            model=asset.kind.model,
            reasons={
                a.spec.name: self._build_reasons(asset, a) for a in alarms if a.active or a in requested
            },
            sensors=list_sensor_views(asset),
            entered=[
                EnteredView(
                    asset.kind.nodes[number], each.state, self._agenda.spelt(each.ends), each.by, each.note
                )
                for number, each in asset.entered.items()
            ],
            trail=[
                (self._agenda.spelt(time), dict(zip(names, levels, strict=True)))
                for time, levels in trail.points(asset.trail, len(names))
            ],
            alarm=chosen.spec.name,
            explained=Beliefs(*explained),
        )

    def what_if(self, asset: Asset, changes: Mapping[str, str], about: str | None = None) -> WhatIf:
        """An empty state leaves a finding out. Raises ValueError for an unknown node, state or alarm."""
        without_data = self.list_alarms_without_data(asset)
        alarm = _find_alarm(sort_alarms(asset, without_data), about)
        supposed = {node: _state(asset.kind, node, state) for node, state in changes.items()}
        evidence = select_evidence(asset, alarm, supposed)
        baseline = _compute_baseline(asset, evidence)
        fields = self._build_beliefs(
            asset, evidence.findings, evidence.probabilities, evidence.interface_belief
        )
        has_input = any(supposed.values()) or self._has_input(asset, alarm, evidence)
        manual_nodes = [*asset.entered_nodes(), *changes]
        return WhatIf(
            *fields,
            impossible=evidence.probabilities is None,
            alarm=alarm.spec.name,
            advice=self._adviser.advise(asset, alarm, [evidence.findings], manual_nodes)
            if has_input
            else Advice(),
            basis=evidence.basis,
            baseline=self._mask_priors(asset, evidence, baseline),
            changed=[
                name for name, probability in fields[3].items() if _differs(probability, baseline[name])
            ],
        )

    def model(self, kind: Kind, layout: Layout) -> ModelView:
        survey = self._adviser.survey(kind)
        priors = _by_node(survey, survey.priors.tolist()) if survey else {}
        observed, settable, causes = set(kind.plan.observed), set(kind.nodes), set(kind.advice.causes)
        nodes = [
            NodeView(
                name,
                node.states,
                node.parents,
                usual=survey.usual[name] if survey else None,
                priors=priors.get(name),
                has_evidence=name in observed,
                settable=name in settable,
                is_cause=name in causes,
                alarms=[alarm.name for alarm in kind.alarms if name in alarm.when],
            )
            for name, node in kind.plan.network.nodes.items()
        ]
        return ModelView(kind.name, kind.model, nodes, layout)

    def _get_coverage(self, kind: Kind) -> Coverage:
        if kind.name not in self._coverages:
            self._coverages[kind.name] = Coverage(kind)
        return self._coverages[kind.name]

    def _get_current_beliefs(self, asset: Asset) -> BeliefFields:
        findings, probabilities = asset.named(enumerate(asset.list_findings())), asset.list_probabilities()
        return self._build_beliefs(asset, findings, probabilities, asset.belief.past, bool(asset.conflict))

    def _build_beliefs(
        self,
        asset: Asset,
        findings: Findings,
        probabilities: Sequence[float | None] | None,
        interface_belief: Floats | None,
        has_conflict: bool = False,
    ) -> BeliefFields:
        beliefs = None
        if probabilities is not None and not has_conflict and (survey := self._adviser.survey(asset.kind)):
            inquiry = Inquiry(survey, findings, interface_belief, get_step_overrides(asset, findings))
            beliefs = _by_node(survey, inquiry.marginals.tolist())
        states = {node: state_of(finding) for node, finding in findings.items()}
        return self.time, asset.name, states, _name_probabilities(asset, probabilities), beliefs

    def _mask_priors(
        self, asset: Asset, evidence: EvidenceSet, probabilities: Mapping[str, float | None]
    ) -> dict[str, float | None]:
        """Return `probabilities` with None for each alarm that has no data in the real findings."""
        coverage, masked = self._get_coverage(asset.kind), dict(probabilities)
        is_current = evidence.basis.source is EvidenceSource.CURRENT
        for index in self.list_alarms_without_data(asset):
            alarm = asset.alarms[index]
            if not (
                alarm.active or (not is_current and coverage.has_input(asset, index, evidence.real_findings))
            ):
                masked[alarm.spec.name] = None
        return masked

    def _has_input(self, asset: Asset, alarm: Alarm, evidence: EvidenceSet) -> bool:
        """Return whether advice on `evidence` would rest on more than the priors."""
        if evidence.has_held_belief:
            return True
        index = asset.alarms.index(alarm) if alarm in asset.alarms else None
        if evidence.basis.source is EvidenceSource.CURRENT and not (alarm.active and index is not None):
            without_data = self.list_alarms_without_data(asset)
            if index in without_data or not has_data(asset, without_data):
                return False
        return self._get_coverage(asset.kind).has_input(asset, index, evidence.findings)

    def _build_reasons(self, asset: Asset, alarm: Alarm) -> Reasons:
        evidence, advice, probability = select_evidence(asset, alarm), Advice(), None
        if self._has_input(asset, alarm, evidence):
            choices = grounds(asset, alarm)
            advice = self._adviser.advise(asset, alarm, choices, asset.entered_nodes())
            if evidence.probabilities and alarm in asset.alarms:
                is_current = evidence.basis.source is EvidenceSource.CURRENT
                probabilities = asset.list_probabilities() if is_current else evidence.probabilities
                probability = probabilities[asset.alarms.index(alarm)]
        if (
            evidence.basis.source is EvidenceSource.LAST
            and advice.explanation
            and not advice.explanation.states
        ):
            advice = replace(
                advice, explanation=None, causes=()
            )  # "nothing unusual" would pass for a verdict
        return Reasons(
            *weigh(asset, alarm, self._agenda.now),
            advice,
            runbook(alarm.spec, asset.name),
            evidence.basis,
            probability,
            weigh_findings(asset, alarm, evidence),
        )


def _name_probabilities(
    asset: Asset, probabilities: Sequence[float | None] | None
) -> dict[str, float | None]:
    return {
        spec.name: probabilities[i] if probabilities else None for i, spec in enumerate(asset.kind.alarms)
    }


def _compute_baseline(asset: Asset, evidence: EvidenceSet) -> dict[str, float | None]:
    """Return the alarm probabilities of a what-if without its suppositions."""
    if evidence.basis.source is EvidenceSource.CURRENT:
        return _name_probabilities(asset, asset.list_probabilities())
    probabilities = compute_probabilities(asset, evidence.real_findings, evidence.interface_belief)
    return _name_probabilities(asset, probabilities)


def _differs(probability: float | None, baseline: float | None) -> bool:
    if probability is None or baseline is None:
        return probability is not baseline
    return not math.isclose(probability, baseline, abs_tol=TOLERANCE)


def _by_node(survey: Survey, marginals: list[float]) -> dict[str, dict[str, float]]:
    return {n: dict(zip(survey.states[n], marginals[span], strict=True)) for n, span in survey.spans.items()}


def _find_alarm(sorted_alarms: Sequence[Alarm], name: str | None) -> Alarm:
    """Return the first if `name` is empty. Raises ValueError for an unknown one."""
    alarms = {alarm.spec.name: alarm for alarm in sorted_alarms}
    if name and name not in alarms:
        raise ValueError(unknown("alarm", name, alarms))
    return alarms[name or next(iter(alarms))]


def _state(kind: Kind, node: str, state: str) -> str:
    kind.number_of(node)
    return state and state_parser(kind.plan.network.nodes[node])(state)
