"""From an asset's changed findings to its belief, and from there to its alarms."""

import math
from collections.abc import Iterable

from bayesd.config.specs import EVIDENCE_CONFLICT, SENSOR_LOST, SILENT
from bayesd.core import inference, trail
from bayesd.core.alarms import DEFERRED, Alarm, Allowed
from bayesd.core.assets import Asset
from bayesd.core.built_in_alarms import get_condition_start
from bayesd.core.conflicts import reenter_conflicts, withhold_conflicts
from bayesd.core.events import EventLog
from bayesd.core.findings.evidence import Evidence
from bayesd.core.findings.finders import Finding, state_of
from bayesd.core.reports import Reports
from bayesd.core.temporal import continuity

# Less weight than this is rounding error.
LEAST_WEIGHT_DB = 1e-9


class Judge:
    def __init__(self, log: EventLog, reports: Reports) -> None:
        self._log = log
        self._reports = reports

    def judge(self, asset: Asset, touched: list[int], now: float, by_input: bool) -> None:
        """`by_input` is true if a message or a command touched the asset, and false for a timer."""
        suspects = asset.agenda.suspects
        if (
            suspects is not None
            and not (by_input or asset.agenda.listening)
            and _gains_finding(asset, touched)
        ):
            suspects[asset] = True  # such as a duration, which the backlog may show to have ended earlier
        expiring = asset.expires_at < math.inf
        if steps := asset.steps:
            steps.close_up_to(asset, now)
        for number in [n for n, entered in asset.entered.items() if entered.ends <= now] if expiring else ():
            if steps:
                steps.log_manual_finding(number, asset.entered[number].state, asset.entered[number].ends)
            asset.set_entered(number, None)
        conflict = asset.conflict
        if had_conflict := bool(conflict):
            reenter_conflicts(asset)
        changed = self._update_findings(asset, touched, conflict)
        if steps:
            steps.update_findings(asset, now)
        if changed or had_conflict or not asset.judged:
            self._infer(asset, touched, now, had_conflict)
            if steps:
                steps.conflicting = tuple(asset.conflict)
        asset.heard = asset.heard or asset.reporting > 0
        if asset.is_known():
            allowed = _get_allowed(asset, by_input, now)
            self._step_alarms(asset, now, allowed)
            self._step_built_in_alarms(asset, now, allowed)
        if expiring:
            self._step_shelves(asset, now)

    def _update_findings(self, asset: Asset, touched: list[int], conflict: Iterable[int] = ()) -> bool:
        changes: dict[int, Finding | None] = {}
        for number in touched:
            evidence = asset.evidence[number]
            finding = evidence.finding if evidence else None
            for alarm in asset.alarms if finding else ():
                if alarm.held:
                    alarm.held.pop(number, None)
            asset.last_findings[number] = finding or asset.last_findings[number]
            if number in asset.entered:
                finding = asset.entered[number].state
            if finding != asset.findings[number]:
                changes[number] = finding
        # Losses go first, and one at a time: of two findings that say the same, the second is then held.
        for number, finding in changes.items():
            if finding is None:
                self._hold(asset, number, conflict)
                asset.findings[number] = None
                inference.enter(asset, number, None)
        for number, finding in changes.items():
            if finding is not None:
                asset.findings[number] = finding
                inference.enter(asset, number, finding)
        return bool(changes)

    def _hold(self, asset: Asset, number: int, conflict: Iterable[int]) -> None:
        """Silence changes no alarm: each active or pending one keeps a lost finding that weighed for it."""
        finding = asset.findings[number]
        withheld = dict.fromkeys(conflict)  # beside these, every weight would be undefined
        for index, alarm in enumerate(asset.alarms):
            if (alarm.active or alarm.is_pending) and finding is not None:
                contexts: list[inference.Changes] = [{}, asset.held_for(alarm)]
                if asset.entered:  # an inspection can leave a sensor no weight, but only for a time
                    contexts.append({**dict.fromkeys(asset.entered), **alarm.held})
                weights = (_compute_weight(asset, index, number, withheld | dict(each)) for each in contexts)
                # One that contradicts a held finding has no weight there, and holding it would void both.
                if max((w for w in weights if w is not None), default=math.inf) > LEAST_WEIGHT_DB:
                    alarm.held[number] = finding

    def _infer(self, asset: Asset, touched: list[int], now: float, had_conflict: bool) -> None:
        asset.probabilities, asset.judged = inference.probabilities(asset), True
        while asset.probabilities is None and self._overrule_hand(asset, now):
            self._update_findings(asset, touched)
            if asset.steps:
                asset.steps.update_findings(asset, now)
            asset.probabilities, asset.judged = inference.probabilities(asset), True
        self._reports.counts.inferences += 1
        if asset.probabilities is None:
            withhold_conflicts(asset)
            if not had_conflict:
                self._reports.counts.impossible += 1
                text = "impossible evidence: the model rules out these findings together"
                self._reports.notify("error", text, now, asset=asset.name, findings=asset.describe_conflict())
        trail.extend(asset.trail, asset.list_probabilities(), now)

    def _overrule_hand(self, asset: Asset, now: float) -> bool:
        """A finding by hand that the sensors have come to rule out would stop every alarm while it lasted."""
        number = (
            next((n for n in inference.conflict(asset) if n in asset.entered), None)
            if asset.entered
            else None
        )
        if number is not None:
            text = "a finding by hand is withdrawn, as the model rules it out beside the sensors'"
            self._reports.notify("error", text, now, asset=asset.name, node=asset.kind.nodes[number])
            asset.withdraw(number)
        return number is not None

    def _step_alarms(self, asset: Asset, now: float, allowed: Allowed) -> None:
        for index, alarm in enumerate(asset.alarms):
            event, due = None, alarm.due
            if asset.probabilities is None or index in asset.blocked_alarms:
                alarm.interrupt()
            elif alarm.active:
                current = asset.probabilities[index]
                with_held = self._with_held(asset, index, current, now)
                if asset.steps and current < alarm.spec.clear_at:
                    with_held = max(with_held, continuity.compute_shadow_probability(asset, alarm, current))
                    current = continuity.compute_sustained_probability(asset, alarm, current)
                remembered = alarm.held and _only_remembers(asset)
                event = alarm.step(0.0 if remembered else current, max(current, with_held), now, allowed)
            else:
                event = self._step_inactive_alarm(asset, index, asset.probabilities[index], now, allowed)
            if event == DEFERRED:
                event = None
                _await_confirmation(asset, now, includes_findings=alarm.due > now)
            if asset.steps:
                asset.steps.track_alarm(asset, alarm)
            for evidence in _in_force(asset) if event == "raised" else ():
                if evidence.finding and evidence.unobserved(now).findings:
                    evidence.presume(evidence.finding, now)  # a count over an outage must not clear it
            if alarm.active and (alarm.spec.suppressors or alarm.suppressed):
                self._step_suppression(asset, alarm, event == "raised", now)
            if event:  # a deferred raise or clear keeps the time at which it was due
                time = min(due, now) if event in ("raised", "cleared") else now
                self._log.changed(asset, alarm, event, time)
            if now < alarm.due < asset.wakes_at:
                asset.agenda.wake_by(asset, alarm.due)

    def _step_inactive_alarm(
        self, asset: Asset, index: int, current: float, now: float, allowed: Allowed
    ) -> str | None:
        alarm = asset.alarms[index]
        if current < alarm.spec.raise_at and not alarm.is_pending:
            return None
        if alarm.pause and now > alarm.pause.restarts_at:
            alarm.interrupt()
        held = asset.held_for(alarm)
        with_held = (
            (inference.supposing(asset, held) or asset.probabilities or [])[index] if held else current
        )
        if asset.steps and alarm.is_pending and current < alarm.spec.raise_at:
            with_held = max(with_held, continuity.compute_shadow_probability(asset, alarm, current))
            current = continuity.compute_sustained_probability(asset, alarm, current)
        if asset.steps and _is_in_gap(asset, index):  # a carried belief raises nothing in a gap
            current, with_held = 0.0, max(current, with_held)
            if alarm.pause:
                asset.agenda.wake_by(asset, math.nextafter(alarm.pause.restarts_at, math.inf))
        elif current >= alarm.spec.raise_at and self._is_doubtful(asset, index, now):
            current = with_held = 0.0
        return alarm.step(current, with_held, now, allowed)

    def _step_built_in_alarms(self, asset: Asset, now: float, allowed: Allowed) -> None:
        silent_at = now  # `sensor_lost` ends when `silent` was due
        for alarm in asset.built_in_alarms:
            start, due = get_condition_start(asset, alarm), alarm.due
            if start == due == math.inf and not alarm.is_triggered:
                continue
            # The other alarms' conditions include their delays, which count connected time only.
            delay = alarm.spec.raise_after if alarm.spec.name == EVIDENCE_CONFLICT else 0.0
            if (event := alarm.follow_condition(start <= now, delay, now, allowed)) == DEFERRED:
                _await_confirmation(asset, now)
            elif event:
                time = min(due, silent_at if alarm.spec.name == SENSOR_LOST else now)
                if event == "raised" and alarm.spec.name == SILENT:
                    silent_at = time
                self._log.changed(asset, alarm, event, time)
            asset.agenda.wake_by(asset, min((t for t in (start, alarm.due) if t > now), default=math.inf))

    def _step_suppression(self, asset: Asset, alarm: Alarm, just_raised: bool, now: float) -> None:
        """A cause that is only latched explains nothing. A consequence that is about to clear stays quiet."""
        causes = (asset.alarms[index] for index in alarm.spec.suppressors)
        suppressed = any(cause.active and not cause.latched for cause in causes)
        if suppressed != alarm.suppressed and (suppressed or (alarm.due == math.inf and not alarm.adopted)):
            alarm.suppressed = suppressed
            if not just_raised:
                self._log.changed(asset, alarm, "suppressed" if suppressed else "unsuppressed", now)

    def _step_shelves(self, asset: Asset, now: float) -> None:
        for alarm in asset.all_alarms():
            if alarm.shelf_ends <= now:
                alarm.shelve()
                self._log.changed(asset, alarm, "unshelved", now)
        ends = *(a.shelf_ends for a in asset.all_alarms()), *(e.ends for e in asset.entered.values())
        asset.expires_at = min(ends)
        asset.agenda.wake_by(asset, asset.expires_at)

    def _with_held(self, asset: Asset, index: int, current: float, now: float) -> float:
        """The alarm's probability on all that we would know, but for silence and our own absence."""
        alarm = asset.alarms[index]
        alarm.adopted = alarm.adopted and not asset.reporting
        if alarm.adopted:
            return 1.0
        if alarm.held and asset.reporting:  # what only a person could see is held just while all is silent
            alarm.held = {number: held for number, held in alarm.held.items() if asset.has_sensor(number)}
        held = asset.held_for(alarm)
        suppositions: list[inference.Changes] = [held] if held else []
        unobserved: dict[int, Finding | None] = {}
        for evidence in _in_force(asset):
            if (doubt := evidence.unobserved(now)).findings and doubt.findings[0] != evidence.finding:
                unobserved[evidence.number] = doubt.findings[0]
                asset.agenda.wake_by(asset, doubt.until)
        suppositions += [{**held, **unobserved}] if unobserved else []
        supposed = [inference.supposing(asset, changes) for changes in suppositions]
        return max((probabilities[index] for probabilities in filter(None, supposed)), default=current)

    def _is_doubtful(self, asset: Asset, index: int, now: float) -> bool:
        for evidence in _in_force(asset):
            doubt = evidence.doubt(now)
            for finding in doubt.findings:
                supposed = inference.supposing(asset, {evidence.number: finding})
                if supposed and supposed[index] < asset.alarms[index].spec.raise_at:
                    asset.agenda.wake_by(asset, doubt.until)
                    return True
        return False


def _compute_weight(asset: Asset, index: int, number: int, context: inference.Changes) -> float | None:
    return next(inference.weights_db(asset, index, [number], {**context, number: asset.findings[number]}))


def _get_allowed(asset: Asset, by_input: bool, now: float) -> Allowed:
    """Elapsed time is evidence only once the broker is known to hold no message that contradicts it."""
    if now < asset.backlog_until:
        return Allowed.NONE
    if (suspects := asset.agenda.suspects) is None:
        return Allowed.ALL
    return Allowed.IMMEDIATE if by_input and not suspects.get(asset) else Allowed.NONE


def _await_confirmation(asset: Asset, now: float, includes_findings: bool = False) -> None:
    if now < asset.backlog_until:
        asset.agenda.wake_by(asset, asset.backlog_until)
    elif (suspects := asset.agenda.suspects) is not None:
        suspects[asset] = includes_findings or suspects.get(asset, False)


def _gains_finding(asset: Asset, touched: list[int]) -> bool:
    evidence = filter(None, (asset.evidence[number] for number in touched))
    return any(
        each.finding and state_of(each.finding) != state_of(asset.findings[each.number] or "")
        for each in evidence
    )


def _only_remembers(asset: Asset) -> bool:
    """A belief carried into the dark is no current finding: it raises nothing, and leaves alarms degraded."""
    return bool(asset.steps) and asset.heard and not (asset.reporting or asset.entered)


def _is_in_gap(asset: Asset, index: int) -> bool:
    """Whether an alarm of a temporal model has lost findings, and no current one weighs for it."""
    alarm = asset.alarms[index]
    if not (asset.held_for(alarm) or continuity.has_lost_all_signs(asset, alarm)):
        return _only_remembers(asset)
    current = [number for number, finding in enumerate(asset.findings) if finding]
    weights = inference.weights_db(asset, index, current, {})
    return _only_remembers(asset) or not any(weight is None or weight > LEAST_WEIGHT_DB for weight in weights)


def _in_force(asset: Asset) -> list[Evidence]:
    return [each for each in asset.evidence if each and each.number not in asset.entered]
