"""Findings that the model rules out together, and the alarms that depend on them."""

import math
from collections.abc import Iterator

from bayesd.core import inference
from bayesd.core.assets import Asset
from bayesd.core.findings.finders import Finding

Findings = dict[int, Finding]

TOLERANCE = 1e-9  # a smaller difference between two probabilities is rounding error


def withhold_conflicts(asset: Asset) -> None:
    """Move conflicting findings from the belief to `asset.conflict`, and block the dependent alarms."""
    groups: list[Findings] = []
    withheld: Findings = {}
    # A finding can conflict with several others, so any that rules out a resolution is withheld too.
    while (trial := _find_impossible(asset, groups)) is not None:
        group = inference.conflict(asset, trial)
        if group.keys() <= withheld.keys():
            break
        groups.append(group)
        withheld |= group
        for number in group:
            asset.findings[number] = None
            inference.enter(asset, number, None)
    asset.conflict, asset.probabilities = withheld, inference.probabilities(asset)
    nodes = asset.kind.plan.network.nodes
    variants: list[Findings] = [{n: state} for n in withheld for state in nodes[asset.kind.nodes[n]].states]
    outcomes = [inference.supposing(asset, changes) for changes in (*variants, *_list_resolutions(groups))]
    asset.blocked_alarms = frozenset(
        index
        for outcome in filter(None, outcomes)
        for index, pair in enumerate(zip(outcome, asset.probabilities or (), strict=False))
        if not math.isclose(*pair, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    )


def reenter_conflicts(asset: Asset) -> None:
    """Undo `withhold_conflicts`."""
    for number, finding in asset.conflict.items():
        if asset.findings[number] is None:
            asset.findings[number] = finding
            inference.enter(asset, number, finding)
    asset.conflict, asset.blocked_alarms = {}, frozenset()


def _find_impossible(asset: Asset, groups: list[Findings]) -> Findings | None:
    trials = ({}, *_list_resolutions(groups))
    return next((trial for trial in trials if inference.supposing(asset, trial) is None), None)


def _list_resolutions(groups: list[Findings]) -> Iterator[Findings]:
    """Yield each group without one of its findings."""
    for group in groups:
        yield from ({n: finding for n, finding in group.items() if n != dropped} for dropped in group)
