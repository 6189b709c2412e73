"""For an active or pending alarm, the belief as of the last step with a reading of one of its signs."""

from typing import TYPE_CHECKING, NamedTuple

from bayesd.core.alarms import Alarm
from bayesd.core.temporal.filtering import Findings, Past, filter_step
from bayesd.core.temporal.roles import signs_of

if TYPE_CHECKING:
    from bayesd.core.assets import Asset
    from bayesd.core.temporal.step_log import StepRecord


class Shadow(NamedTuple):
    """It advances only in a closed step that has a reading of a sign, so that silence fades nothing."""

    step_index: int  # of that step
    findings: Findings  # of that step
    filtered_before: Past  # what the forward filter began that step with
    before: Past  # what the shadow began it with
    past: Past  # the shadow after it
    parted: bool = False  # whether it has diverged from the forward filter


def get_signs(asset: Asset, alarm: Alarm) -> frozenset[int]:
    return signs_of(asset.belief.plan, tuple(alarm.spec.when))


def is_tracked(alarm: Alarm) -> bool:
    return alarm.active or alarm.is_pending


def needs_own_past(alarm: Alarm) -> bool:
    """Whether the forward filter may have faded for lack of readings, so that the shadow cannot follow it."""
    return alarm.degraded or bool(alarm.held) or alarm.pause is not None


def advance_shadow(asset: Asset, alarm: Alarm, record: StepRecord, posterior: Past) -> Shadow | None:
    """Return the shadow of `alarm` after the step of `record`, which the filter ends with `posterior`."""
    shadow, findings = record.shadows.get(alarm.spec.name), dict(record.merge_findings())
    if get_signs(asset, alarm).isdisjoint(findings):
        return shadow
    if not (shadow and needs_own_past(alarm)):
        return Shadow(record.index, findings, record.past, record.past, posterior)
    assert asset.steps
    # A held finding counts as if its sensor had gone on reporting it, so a window once for its length.
    held = {
        index: finding
        for index, finding in asset.held_for(alarm).items()
        if not findings.get(index) and asset.steps.get_block_end(asset, index, record.index) == record.index
    }
    past = filter_step(asset.belief.plan, shadow.past, {**findings, **held})
    return Shadow(record.index, findings, record.past, shadow.past, past, parted=True)
