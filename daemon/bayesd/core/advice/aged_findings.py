"""Lets advice and views show a temporal model's aged findings without counting them twice.

A finding from an earlier step is already part of the past. It stays entered, for the nodes that explain
it, and a likelihood on each carried node cancels its second effect there.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from bayesd.core.findings.finders import Finding, Soft, enter_finding
from bayesd_engine import Belief, ImpossibleEvidence

if TYPE_CHECKING:
    from bayesd.core.assets import Asset

type Overrides = Mapping[str, Finding | None]

MAX_SWEEP_COUNT, TOLERANCE = 20, 1e-12


def get_step_overrides(asset: Asset, findings: Mapping[str, Finding]) -> Overrides:
    """Return what counts in the present step for each current finding in `findings` that does not."""
    if not asset.steps:
        return {}
    return {
        node: counted
        for index, (node, current) in enumerate(zip(asset.kind.nodes, asset.findings, strict=False))
        if (counted := asset.steps.findings.get(index)) != current and findings.get(node) == current
    }


def fit_corrections(belief: Belief, findings: Mapping[str, Finding], overrides: Overrides) -> dict[str, Soft]:
    """Return likelihoods that give each carried node its marginal under `overrides`, and enter them.

    `belief` must hold `findings`. This is iterative proportional fitting, so one node needs one sweep.
    """
    network, targets = belief.plan.network, {}
    nodes = [node for node in network.linking if node in belief.plan.observed and node not in findings]
    for node, finding in overrides.items():
        enter_finding(belief, node, finding)
    with suppress(ImpossibleEvidence):
        targets = {node: belief.marginal(node) for node in nodes}
    for node in overrides:
        enter_finding(belief, node, findings.get(node))
    likelihoods = {node: np.ones_like(target) for node, target in targets.items()}
    with suppress(ImpossibleEvidence):  # the caller's own query reports it
        for _ in range(MAX_SWEEP_COUNT):
            max_error = 0.0
            for node, target in targets.items():
                marginal = belief.marginal(node)
                scaled = likelihoods[node] * np.divide(
                    target, marginal, np.zeros_like(target), where=marginal > 0
                )
                if scaled.any():
                    likelihoods[node] = scaled / scaled.max()
                    belief.observe(node, likelihoods[node])
                max_error = max(max_error, np.abs(marginal - target).max())
            if max_error < TOLERANCE:
                break
    return {
        node: Soft(network.nodes[node].states[likelihood.argmax()], tuple(likelihood.tolist()))
        for node, likelihood in likelihoods.items()
    }
