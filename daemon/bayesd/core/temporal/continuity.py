"""The probabilities that keep an alarm active or pending between readings, while the filter only predicts."""

from typing import TYPE_CHECKING

from bayesd.core.alarms import Alarm
from bayesd.core.temporal.filtering import Findings, Past
from bayesd.core.temporal.posteriors import compute_with_past
from bayesd.core.temporal.shadows import Shadow, get_signs, needs_own_past

if TYPE_CHECKING:
    from bayesd.core.assets import Asset

TOLERANCE = 1e-9  # a smaller relative difference between two probabilities is rounding error


def compute_sustained_probability(asset: Asset, alarm: Alarm, filtered: float) -> float:
    """Return the probability of `alarm` without the effect of step boundaries, and at least `filtered`."""
    if not (steps := asset.steps) or not (shadow := steps.shadows.get(alarm.spec.name)):
        return filtered
    current = {index: each for index, each in shadow.findings.items() if each and asset.findings[index]}
    if _has_new_reading(asset, alarm):
        # The other sensors of the previous step may be about to report in this one.
        if shadow.step_index < steps.index - 1 or current.keys() <= steps.findings.keys():
            return filtered
        return max(filtered, _compute_probability(asset, alarm, asset.belief.past, current | steps.findings))
    signs = get_signs(asset, alarm)
    if not any(asset.findings[index] for index in signs.intersection(shadow.findings) or signs):
        return filtered
    return max(filtered, _compute_probability(asset, alarm, shadow.filtered_before, current | steps.findings))


def compute_shadow_probability(asset: Asset, alarm: Alarm, filtered: float) -> float:
    """Return the probability of `alarm` with its held findings, and a past that silence has not faded."""
    if not (steps := asset.steps) or not (shadow := steps.shadows.get(alarm.spec.name)):
        return filtered
    held = asset.held_for(alarm)
    if not _has_new_reading(asset, alarm):
        return _compute_probability(asset, alarm, shadow.before, {**shadow.findings, **steps.findings}, held)
    if _is_contradicted(asset, alarm, shadow, filtered):
        return filtered
    return _compute_probability(asset, alarm, shadow.past, steps.findings, held)


def has_lost_all_signs(asset: Asset, alarm: Alarm) -> bool:
    signs = get_signs(asset, alarm)
    return any(asset.last_findings[n] for n in signs) and not any(asset.findings[n] for n in signs)


def _is_contradicted(asset: Asset, alarm: Alarm, shadow: Shadow, filtered: float) -> bool:
    """Whether nothing was lost and the present step's findings weigh against `alarm`."""
    if shadow.parted or needs_own_past(alarm):
        return False
    return filtered < _compute_probability(asset, alarm, asset.belief.past, {}) * (1 - TOLERANCE)


def _has_new_reading(asset: Asset, alarm: Alarm) -> bool:
    assert asset.steps
    return not get_signs(asset, alarm).isdisjoint(asset.steps.log.records[-1].merge_findings())


def _compute_probability(
    asset: Asset, alarm: Alarm, past: Past, step_findings: Findings, held: Findings | None = None
) -> float:
    probabilities = compute_with_past(asset, past, step_findings, held or {})
    return probabilities[asset.alarms.index(alarm)] if probabilities else 0.0
