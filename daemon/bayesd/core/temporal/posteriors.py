"""Alarm probabilities in a temporal model.

The carried nodes follow the forward filter, which takes only the findings of the present step. Any other
node follows the current findings given the carried nodes, so that no finding counts twice:

    P(x) = sum over c of P(c | past, findings of the step) * P(x | c, current findings)
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bayesd.core.findings.finders import Finding, Soft, enter_finding, state_of
from bayesd.core.temporal.filtering import Findings, Past
from bayesd.core.temporal.roles import circumstances, list_uncarried_conditions
from bayesd_engine import Belief, ImpossibleEvidence

if TYPE_CHECKING:
    from bayesd.core.assets import Asset

MIN_LIKELIHOOD = 1e-30


def compute_probabilities(asset: Asset, step_findings: Findings, changes: Findings) -> list[float] | None:
    """Return each alarm's probability, or None if the findings are impossible together.

    `changes` are supposed in the present step, and `asset.belief` must already hold them.
    """
    assert asset.steps
    current = {**dict(enumerate(asset.findings)), **changes}
    overrides = {
        index: counted
        for index, finding in current.items()
        if index not in changes and (counted := step_findings.get(index)) != finding
    }
    # A step boundary does not resolve a conflict between findings that are still current.
    if asset.steps.conflicting:
        others = {n: each for n, each in overrides.items() if n not in asset.steps.conflicting and current[n]}
        if _query_conditions(asset.belief, current, others) is None:
            return None
    probabilities = _query_conditions(asset.belief, current, overrides)
    if probabilities is None and overrides:  # a finding that has been lost or withheld is no conflict
        overrides = {index: finding for index, finding in overrides.items() if current[index]}
        probabilities = _query_conditions(asset.belief, current, overrides)
    if probabilities is None or not overrides:
        return probabilities
    # Findings that do not follow from a carried node cannot be reconciled by a change of its state.
    context = circumstances(asset.belief.plan)
    aged = {index: finding for index, finding in overrides.items() if index not in context}
    if len(aged) < len(overrides) and _query_conditions(asset.belief, current, aged) is None:
        return None
    for index in list_uncarried_conditions(asset.kind.plan):
        when = asset.kind.alarms[index].when
        probabilities[index] = _compute_uncarried(asset.belief, when, current, overrides)
    return probabilities


def compute_with_past(
    asset: Asset, past: Past, step_findings: Findings, changes: Findings
) -> list[float] | None:
    """Like `compute_probabilities`, for a step that begins with `past`. It enters `changes` itself."""
    saved_past, asset.belief.past = asset.belief.past, past
    with _override_findings(asset.belief, dict(enumerate(asset.findings)), changes):
        probabilities = compute_probabilities(asset, step_findings, changes)
    asset.belief.past = saved_past
    return probabilities


def _compute_uncarried(
    belief: Belief, when: Mapping[str, str], current: Findings, overrides: Findings
) -> float:
    with _override_findings(belief, current, overrides):
        weights, joint = _query_joint(belief, when)
    softened = {n: _soften_finding(belief, n, finding) for n in overrides if (finding := current[n])}
    with _override_findings(belief, current, softened):
        totals, parts = _query_joint(belief, when)
    conditional = np.divide(parts, totals, out=np.zeros_like(parts), where=totals > 0)
    return min(float(weights @ conditional + joint[totals == 0].sum()), 1.0)


def _soften_finding(belief: Belief, index: int, finding: Finding) -> Soft:
    """An aged finding must not rule out a carried state that has become possible since it was taken."""
    states = belief.plan.network.nodes[belief.plan.observed[index]].states
    likelihood = np.equal(states, finding) if isinstance(finding, str) else np.array(finding.likelihood)
    return Soft(state_of(finding), tuple(np.maximum(likelihood / likelihood.max(), MIN_LIKELIHOOD).tolist()))


def _query_joint(belief: Belief, when: Mapping[str, str]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return P(c) and P(c, `when`) for each joint state c of the carried nodes."""
    network = belief.plan.network
    nodes = list(dict.fromkeys([*network.linking, *when]))
    joint = belief.joint(nodes)
    selection = tuple(network.node(name).index(when[name]) if name in when else slice(None) for name in nodes)
    selected = np.zeros_like(joint)
    selected[selection] = joint[selection]
    other_axes = tuple(range(len(network.linking), len(nodes)))
    return joint.sum(other_axes).ravel(), selected.sum(other_axes).ravel()


def _query_conditions(belief: Belief, current: Findings, overrides: Findings) -> list[float] | None:
    _enter_findings(belief, overrides)
    try:
        probabilities: list[float] = belief.conditions().tolist()
    except ImpossibleEvidence:
        return None
    finally:
        _enter_findings(belief, {index: current[index] for index in overrides})
    return probabilities


@contextmanager
def _override_findings(belief: Belief, current: Findings, overrides: Findings) -> Iterator[None]:
    _enter_findings(belief, overrides)
    try:
        yield
    finally:
        _enter_findings(belief, {index: current[index] for index in overrides})


def _enter_findings(belief: Belief, findings: Findings) -> None:
    for index, finding in findings.items():
        enter_finding(belief, belief.plan.observed[index], finding)
