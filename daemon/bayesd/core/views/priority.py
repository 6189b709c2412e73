"""The order of an asset's alarms, and of the fleet's assets."""

import math
from collections.abc import Collection

from bayesd.config.specs import SEVERITIES
from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd.core.views.alarm_states import compute_held_probability
from bayesd.core.views.coverage import has_data
from bayesd.core.views.schema import AssetStatus

_SEVERITY_RANKS = {severity: rank for rank, severity in enumerate(reversed(SEVERITIES))}
# The lower bound of each band of priorities. Any other inactive alarm has at most 1.
_NO_DATA, _PENDING, _CONFLICT, ACTIVE, ATTENTION = 1.1, 1.2, 1.5, 2, 12


def sort_alarms(asset: Asset, without_data: Collection[int]) -> list[Alarm]:
    """Return all alarms of `asset`, highest priority first."""
    priorities = {
        alarm: _compute_priority(asset, alarm, asset.probability(alarm)) for alarm in asset.all_alarms()
    }
    for index in without_data:  # a prior says nothing about how near an alarm is to raising
        if not ((alarm := asset.alarms[index]).active or alarm.is_pending):
            priorities[alarm] = 0.0
    return sorted(priorities, key=priorities.__getitem__, reverse=True)


def compute_max_priority(asset: Asset, without_data: Collection[int]) -> tuple[float, list[Alarm]]:
    """Return the priority of `asset`, and its notable alarms: active, pending, shelved or at `raise_at`.

    This runs for the whole fleet, so other alarms cost no function call.
    """
    highest, notable = 0.0, []
    for index, probability in enumerate(asset.list_probabilities()):
        alarm = asset.alarms[index]
        ratio = (probability or 0.0) / alarm.spec.raise_at
        if alarm.active or alarm.shelved_until or alarm.pause or ratio >= 1:
            notable.append(alarm)
            highest = max(highest, _compute_priority(asset, alarm, probability))
        elif ratio > highest and index not in without_data:
            highest = ratio
    for alarm in asset.built_in_alarms:
        if alarm.active or alarm.shelved_until or alarm.due < math.inf:
            notable.append(alarm)
            highest = max(highest, _compute_priority(asset, alarm, None))
    if highest < ACTIVE:
        if asset.conflict:
            highest = _CONFLICT
        elif not has_data(asset, without_data):
            highest = max(highest, _NO_DATA)
    return highest, notable


def get_status(asset: Asset, is_in_alarm: bool, has_any_data: bool) -> AssetStatus:
    if is_in_alarm:
        return AssetStatus.ALARM
    if asset.conflict:
        return AssetStatus.CONFLICT
    return AssetStatus.OK if has_any_data else AssetStatus.NO_DATA


def _compute_priority(asset: Asset, alarm: Alarm, probability: float | None) -> float:
    if not alarm.active:
        if alarm.is_pending:
            return _PENDING + (_SEVERITY_RANKS[alarm.spec.severity] + (probability or 0.0) / 2) / 100
        return min((probability or 0.0) / alarm.spec.raise_at, 1.0)
    # The loss of a sensor lowers the probability on current findings, but not the alarm's priority.
    if alarm.degraded and not alarm.latched and alarm.due == math.inf:
        probability = 1.0
    elif probability is None:
        probability = 1.0 if alarm.spec.when and not alarm.latched else 0.0  # blocked, or built-in
    elif alarm.held:
        probability = compute_held_probability(asset, alarm) or probability
    band = ATTENTION if alarm.needs_attention else ACTIVE
    return band + 2 * _SEVERITY_RANKS[alarm.spec.severity] + probability
