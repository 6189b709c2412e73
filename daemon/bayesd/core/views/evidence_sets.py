"""The one set of findings and interface belief that all figures of a view are computed from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesd.config.specs import SILENT
from bayesd.core import inference
from bayesd.core.advice.adviser import get_interface_belief
from bayesd.core.advice.aged_findings import fit_corrections, get_step_overrides
from bayesd.core.advice.inquiry import Findings
from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd.core.events import Weighed, entry, grounds
from bayesd.core.findings.finders import enter_finding
from bayesd.core.views.schema import Basis, EvidenceSource
from bayesd_engine import Floats, ImpossibleEvidence


@dataclass(frozen=True)
class EvidenceSet:
    basis: Basis
    real_findings: Findings  # without the suppositions
    findings: Findings
    interface_belief: Floats | None
    has_held_belief: bool  # whether that differs from the asset's own
    probabilities: list[float] | None  # per alarm; None if the findings are impossible


def select_evidence(asset: Asset, alarm: Alarm, supposed: Mapping[str, str] | None = None) -> EvidenceSet:
    """Return the first possible set of those that an event of `alarm` is advised on, or else the last.

    `supposed` has a what-if's states by node, where an empty state removes a finding.
    A what-if starts with any conflicting findings, so that it can resolve the conflict.
    """
    current, interface_belief = (
        asset.named(enumerate(asset.list_findings())),
        get_interface_belief(asset, alarm),
    )
    conflict = {} if supposed is None else asset.named(asset.conflict.items())
    for candidate in grounds(asset, alarm):
        real_findings = {**candidate, **conflict}
        findings = {node: each for node, each in {**real_findings, **(supposed or {})}.items() if each}
        if (probabilities := compute_probabilities(asset, findings, interface_belief)) is not None:
            break
    has_held_belief = not np.array_equal(np.asarray(interface_belief), np.asarray(asset.belief.past))
    held = tuple(node for node in real_findings if node not in current)
    if held and alarm.spec.name == SILENT:
        source = EvidenceSource.LAST
    else:
        source = EvidenceSource.HELD if held or has_held_belief else EvidenceSource.CURRENT
    basis = Basis(
        source,
        held=tuple(node for node in held if node not in (supposed or ())),
        excluded=tuple(node for node in asset.describe_conflict() if node not in real_findings),
        includes_earlier_steps=asset.kind.step is not None,
    )
    return EvidenceSet(basis, real_findings, findings, interface_belief, has_held_belief, probabilities)


def compute_probabilities(
    asset: Asset, findings: Findings, interface_belief: Floats | None
) -> list[float] | None:
    """Return each alarm's probability, or None if `findings` are impossible."""
    belief = (asset.kind.advice.survey or asset.kind.plan).start()
    belief.past = interface_belief
    for node, finding in findings.items():
        enter_finding(belief, node, finding)
    if (overrides := get_step_overrides(asset, findings)) and asset.kind.advice.survey:
        fit_corrections(belief, findings, overrides)
    else:  # without a survey, the carried nodes take no likelihood
        for node, counted in overrides.items():
            enter_finding(belief, node, counted)
    try:
        probabilities: list[float] = belief.conditions().tolist()
    except ImpossibleEvidence:
        return None
    return probabilities


def weigh_findings(asset: Asset, alarm: Alarm, evidence: EvidenceSet) -> list[Weighed]:
    """Return each finding of `evidence` with its weight given the others, heaviest first."""
    findings = {asset.kind.number_of(node): finding for node, finding in evidence.findings.items()}
    weights: list[float | None] = [None] * len(findings)
    if alarm in asset.alarms:
        saved_interface_belief, asset.belief.past = asset.belief.past, evidence.interface_belief
        context = {index: each for index, each in findings.items() if each != asset.findings[index]}
        weights = list(inference.weights_db(asset, asset.alarms.index(alarm), findings, context))
        asset.belief.past = saved_interface_belief
    entries = [
        entry(asset, index, finding, asset.agenda.now, weight)
        for (index, finding), weight in zip(findings.items(), weights, strict=True)
    ]
    return sorted(entries, key=lambda each: -abs(each.weight_db or 0))
