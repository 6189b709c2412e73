"""An alarm's state as an operator sees it: its tags, and the probability to show."""

import math
from collections.abc import Collection

from bayesd.core import inference
from bayesd.core.alarms import Alarm, BuiltInAlarm
from bayesd.core.assets import Asset
from bayesd.core.built_in_alarms import describe_lost_sensors
from bayesd.core.views.coverage import has_data
from bayesd.core.views.schema import AlarmState, AlarmTag


def build_alarm_state(asset: Asset, alarm: Alarm, without_data: Collection[int]) -> AlarmState:
    """`without_data` has the indexes of the asset's alarms that have no data."""
    spec, is_built_in = alarm.spec, isinstance(alarm, BuiltInAlarm)
    tags, probability = list_tags(asset, alarm, without_data), asset.probability(alarm)
    with_held = None if probability is None else compute_held_probability(asset, alarm)
    effective = probability if with_held is None else with_held
    # A figure below clear_at would contradict an alarm that something other than findings keeps active.
    is_unsupported = AlarmTag.DEGRADED in tags and (alarm.adopted or (effective or 0.0) < spec.clear_at)
    return AlarmState(
        alarm=spec.name,
        summary=spec.summary,
        severity=spec.severity,
        probability=probability,
        with_held=with_held,
        raise_at=None if is_built_in else spec.raise_at,
        clear_at=None if is_built_in else spec.clear_at,
        active=alarm.active,
        attention=alarm.needs_attention,
        degraded=alarm.degraded,
        acknowledged=alarm.acknowledged,
        latched=alarm.latched,
        suppressed=alarm.suppressed,
        suppressed_by=_list_suppressors(asset, alarm),
        shelved_until=alarm.shelved_until,
        since=alarm.since,
        tags=tuple(tags),
        effective_probability=None if is_unsupported or AlarmTag.NO_DATA in tags else effective,
        held=tuple(asset.named(asset.held_for(alarm).items())),
        due=asset.agenda.spelt(alarm.due) if alarm.due < math.inf else None,
        sensors=describe_lost_sensors(asset, alarm)
        if isinstance(alarm, BuiltInAlarm) and alarm.active
        else (),
    )


def compute_held_probability(asset: Asset, alarm: Alarm) -> float | None:
    """Return the probability with the held findings: None if there are none, or they are impossible."""
    if not (asset.held_for(alarm) or alarm.degraded):
        return None
    probabilities = inference.but_for_silence(asset, alarm)
    return probabilities[asset.alarms.index(alarm)] if probabilities else None


def list_tags(asset: Asset, alarm: Alarm, without_data: Collection[int]) -> list[AlarmTag]:
    if isinstance(alarm, BuiltInAlarm):
        tags = _list_built_in_tags(asset, alarm, without_data)
    elif (probability := asset.probability(alarm)) is None:
        tags = [AlarmTag.BLOCKED]
    elif alarm.active:
        tags = _list_active_tags(asset, alarm, probability)
    else:
        tags = _list_inactive_tags(asset, alarm, probability, without_data)
    if alarm.latched:
        tags.append(AlarmTag.LATCHED)
    if alarm.acknowledged:
        tags.append(AlarmTag.ACKNOWLEDGED)
    if alarm.suppressed:
        tags.append(AlarmTag.SUPPRESSED if _list_suppressors(asset, alarm) else AlarmTag.CAUSE_CLEARED)
    if alarm.shelved_until:
        tags.append(AlarmTag.SHELVED)
    return tags


def _list_built_in_tags(asset: Asset, alarm: BuiltInAlarm, without_data: Collection[int]) -> list[AlarmTag]:
    if alarm.active:
        return []
    if alarm.is_triggered:
        return [AlarmTag.CLOSED]
    if alarm.is_pending:
        return [_get_delay_tag(asset, alarm)]
    return [] if has_data(asset, without_data) else [AlarmTag.NO_DATA]


def _list_active_tags(asset: Asset, alarm: Alarm, probability: float) -> list[AlarmTag]:
    tags = [AlarmTag.HELD] if alarm.held and asset.held_for(alarm) else []
    if alarm.due < math.inf:  # `degraded` stays set during clear_after, although the sensors may be back
        return [*tags, _get_delay_tag(asset, alarm)]
    if alarm.degraded and not alarm.latched and (probability < alarm.spec.clear_at or not asset.reporting):
        tags.append(AlarmTag.DEGRADED)
        now = asset.agenda.now
        if any(each and set(each.unobserved(now).findings) - {each.finding} for each in asset.evidence):
            tags.append(AlarmTag.INCOMPLETE_WINDOW)
    return [*tags, AlarmTag.ADOPTED] if alarm.adopted else tags


def _list_inactive_tags(
    asset: Asset, alarm: Alarm, probability: float, without_data: Collection[int]
) -> list[AlarmTag]:
    if alarm.is_pending:
        delay_tag = _get_delay_tag(asset, alarm)
        return [delay_tag, AlarmTag.HELD] if asset.held_for(alarm) else [delay_tag]
    if asset.alarms.index(alarm) in without_data:
        return [AlarmTag.NO_DATA]
    return _list_inhibition_tags(asset, alarm) if probability >= alarm.spec.raise_at else []


def _list_inhibition_tags(asset: Asset, alarm: Alarm) -> list[AlarmTag]:
    """Return why an alarm at `raise_at` is not pending: an alternative finding puts it below that."""
    index = asset.alarms.index(alarm)
    for evidence in (each for each in asset.evidence if each and each.number not in asset.entered):
        for finding in evidence.doubt(asset.agenda.now).findings:
            probabilities = inference.supposing(asset, {evidence.number: finding})
            if probabilities and probabilities[index] < alarm.spec.raise_at:
                return [AlarmTag.NEIGHBOURS_LOST if evidence.spec.neighbours else AlarmTag.INCOMPLETE_WINDOW]
    return []


def _get_delay_tag(asset: Asset, alarm: Alarm) -> AlarmTag:
    if alarm.pause:
        return AlarmTag.PAUSED
    if alarm.due <= asset.agenda.now:
        return AlarmTag.CONFIRMING
    return AlarmTag.CLEARING if alarm.active else AlarmTag.PENDING


def _list_suppressors(asset: Asset, alarm: Alarm) -> tuple[str, ...]:
    causes = [asset.alarms[index] for index in alarm.spec.suppressors] if alarm.suppressed else []
    return tuple(cause.spec.name for cause in causes if cause.active and not cause.latched)
