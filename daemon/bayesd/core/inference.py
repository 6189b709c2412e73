"""An asset's alarm probabilities: on its current findings, and supposing others."""

import math
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType

from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd.core.findings.finders import Finding, enter_finding
from bayesd.core.temporal.posteriors import compute_probabilities
from bayesd_engine import ImpossibleEvidence

Changes = Mapping[int, Finding | None]

# A double cannot tell a probability nearer to one than this from certainty.
NEAREST_TO_CERTAIN = 1e-15


def enter(asset: Asset, number: int, finding: Finding | None) -> None:
    enter_finding(asset.belief, asset.belief.plan.observed[number], finding)


def probabilities(asset: Asset, changes: Changes = MappingProxyType({})) -> list[float] | None:
    """Per alarm, or None if the findings are impossible together. The belief already holds `changes`."""
    if asset.steps:
        return compute_probabilities(asset, asset.steps.findings, changes)
    try:
        found: list[float] = asset.belief.conditions().tolist()
    except ImpossibleEvidence:
        return None
    return found


def supposing(asset: Asset, changes: Changes) -> list[float] | None:
    for number, finding in changes.items():
        enter(asset, number, finding)
    found = probabilities(asset, changes)
    for number in changes:
        enter(asset, number, asset.findings[number])
    return found


def but_for_silence(asset: Asset, alarm: Alarm) -> list[float] | None:
    """With the alarm's held findings, and a past that has not faded for want of readings."""
    past = asset.belief.past
    asset.belief.past = asset.past_for(alarm)
    found = supposing(asset, asset.held_for(alarm))
    asset.belief.past = past
    return found


def weights_db(asset: Asset, alarm: int, numbers: Iterable[int], context: Changes) -> Iterator[float | None]:
    """For each finding, 10 log10 of the alarm's odds with it over its odds without. None if impossible."""
    with_all = supposing(asset, context)
    log_odds = _log_odds(with_all[alarm]) if with_all else 0.0
    for number in numbers:
        if asset.steps and number not in context and number not in asset.steps.findings:
            # Its effect is inside the past, so it gets the weight that it would have in the present step.
            yield from weights_db(asset, alarm, [number], {**context, number: asset.findings[number]})
            continue
        without = with_all and supposing(asset, {**context, number: None})
        yield 10 * (log_odds - _log_odds(without[alarm])) if without else None


def conflict(asset: Asset, extra: Changes = MappingProxyType({})) -> dict[int, Finding]:
    """Findings, also of `extra`, that are impossible together and possible without any one of them."""
    conflicting = {
        n: finding for n, finding in {**dict(enumerate(asset.findings)), **extra}.items() if finding
    }
    for number, supposed in extra.items():
        enter(asset, number, supposed)
    changes = dict(extra)
    for number, finding in list(conflicting.items()):
        enter(asset, number, None)
        if probabilities(asset, {**changes, number: None}) is None:
            del conflicting[number]
            changes[number] = None
        else:
            enter(asset, number, finding)
    for number, current in enumerate(asset.findings):
        enter(asset, number, current)
    return conflicting


def _log_odds(probability: float) -> float:
    return math.log10(max(probability, NEAREST_TO_CERTAIN) / max(1 - probability, NEAREST_TO_CERTAIN))
