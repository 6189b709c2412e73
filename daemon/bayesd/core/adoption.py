"""Bringing the alarms into line with what was announced, where the state behind that is lost or outdated."""

from collections.abc import Sequence
from contextlib import suppress

from bayesd.core.alarms import Alarm, BuiltInAlarm
from bayesd.core.assets import Asset
from bayesd.core.commands import LONGEST_S
from bayesd.core.events import Event, EventLog
from bayesd.core.fleet import Fleet
from bayesd.notation.times import format_instant, parse_instant


def adopt(
    event: Event, fleets: Sequence[Fleet], assets: dict[str, Asset], log: EventLog, now: float, known_seq: int
) -> None:
    """An active alarm that we do not have goes on as degraded, or is closed if it can no longer exist.

    The core's own state already follows from the events up to `known_seq`.
    """
    asset, standing = assets.get(event.asset), bool(event.active or event.shelved_until)
    is_news = event.epoch != log.epoch or event.seq > known_seq
    if standing and not (asset and asset.is_known()):
        asset, is_news = asset or _revived(event, fleets, now), True
        if asset:
            asset.listed_at = now
    alarm = next((a for a in asset.all_alarms() if a.spec.name == event.alarm), None) if asset else None
    if not (asset and alarm):
        if standing:
            log.closed(event, now)
        return
    asset.wake(now)
    is_news |= (alarm.active, bool(alarm.shelved_until)) != (event.active, bool(event.shelved_until))
    if not isinstance(alarm, BuiltInAlarm):
        _align(asset, alarm, event, log, now)
    elif is_news:
        by_operator = event.event == "closed" and event.model is not None
        alarm.is_triggered, alarm.active = event.active or by_operator, event.active
    if is_news:
        _align_handling(asset, alarm, event, now)


def expire_readings_before(event: Event, asset: Asset, now: float) -> None:
    """Expire the readings that messages behind `event` may have replaced, unless the alarm agrees with it."""
    if any(a.spec.name == event.alarm and a.active != event.active for a in asset.all_alarms()):
        with suppress(ValueError):
            event_time = parse_instant(event.time) - asset.agenda.wall_offset
            for sensor in asset.sensors:
                if sensor and sensor.owner and sensor.dated < event_time:
                    sensor.lapse(now)


def reset_alarm(asset: Asset, alarm_name: str, now: float) -> None:
    """Put an alarm into its initial state, with no event."""
    for alarm in asset.all_alarms():
        if alarm.spec.name == alarm_name:
            alarm.end()
            alarm.shelve()
            if isinstance(alarm, BuiltInAlarm):
                alarm.is_triggered = False
    asset.wake(now)


def _revived(event: Event, fleets: Sequence[Fleet], now: float) -> Asset | None:
    """As its own kind, or if that is gone as one that has such an alarm."""
    own = [fleet for fleet in fleets if fleet.kind.name == event.kind]
    able = (
        f
        for f in own or fleets
        if event.alarm in (spec.name for spec in (*f.kind.alarms, *f.kind.built_in_alarms))
    )
    return next(filter(None, (fleet.revive(event.asset, {}, False, now) for fleet in able)), None)


def _align(asset: Asset, alarm: Alarm, event: Event, log: EventLog, now: float) -> None:
    already = alarm.active == event.active
    alarm.active, alarm.degraded = event.active, event.degraded
    if already:
        return
    alarm.interrupt()
    alarm.held.clear()
    alarm.adopted = event.active
    supporting = [entry for entry in (*event.evidence, *event.held) if (entry.weight_db or 0) >= 0]
    states = {entry.node: entry.state for entry in supporting if event.active}
    for number, node in enumerate(asset.kind.nodes):
        if (state := states.get(node)) and state in asset.kind.plan.network.nodes[node].states:
            asset.make_room_for(number)
            if evidence := asset.evidence[number]:
                evidence.presume(state, now)
            if not (evidence and evidence.finding):
                alarm.held[number] = asset.last_findings[number] = state
    if event.epoch != log.epoch:  # it has yet to be said in this epoch
        alarm.degraded = False


def _align_handling(asset: Asset, alarm: Alarm, event: Event, now: float) -> None:
    alarm.acknowledged, alarm.suppressed, alarm.since = event.acknowledged, event.suppressed, None
    with suppress(ValueError):
        alarm.since = format_instant(parse_instant(event.since))
    alarm.latched &= event.active
    if alarm.shelved_until != event.shelved_until:
        alarm.shelve()
        with suppress(ValueError):
            # The clock may have stepped since, so the shelf gets no longer than it then had left.
            ends, said_at = parse_instant(event.shelved_until), parse_instant(event.time)
            left = min(ends - now - asset.agenda.wall_offset, ends - said_at, LONGEST_S)
            alarm.shelve(now + max(left, 0.0), format_instant(ends))
            asset.expires_at = min(asset.expires_at, alarm.shelf_ends)
