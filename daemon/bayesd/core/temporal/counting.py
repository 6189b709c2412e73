"""Which step each finding counts in. Live readings and replayed ones pass through the same rules."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from bayesd.core.findings.evidence import TALLIES, Evidence
from bayesd.core.findings.finders import Finding, state_of
from bayesd.core.sensors.derived import Derived
from bayesd.core.sensors.history import NOT_A_SAMPLE, Entry
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.temporal.roles import circumstances
from bayesd.core.temporal.step_log import MAX_RECORDS

if TYPE_CHECKING:
    from bayesd.core.assets import Asset
    from bayesd.core.temporal.steps import Steps


class Rule(Enum):
    READING = auto()  # in the step in which it was taken
    COMPUTED = auto()  # when every input has reported again, or its state changes
    WINDOW = auto()  # in the last step of each block of its length
    CONTEXT = auto()  # a statistic that only explains other findings: in every step
    CUSUM = auto()  # it includes its own history, so once for each run in one state, as the run ends
    PRESENT = auto()  # no new observation of the asset, so never carried


class Observation(NamedTuple):
    """The last finding of a node that was counted or considered. This is a stored format."""

    finding: Finding
    input_time: float  # of the oldest reading behind it
    step_index: int  # in which it last counted; for a window, the end of its block


def get_rule(asset: Asset, evidence: Evidence) -> Rule:
    spec = evidence.spec
    if spec.stat == "last":
        return Rule.READING if type(evidence.sensor) is Sensor else Rule.COMPUTED
    if evidence.number in circumstances(asset.kind.plan):
        return Rule.CONTEXT
    if spec.stat in ("neighbours", "silence"):
        return Rule.PRESENT
    return Rule.CUSUM if spec.stat == "cusum" else Rule.WINDOW if spec.window else Rule.COMPUTED


def count_current_findings(steps: Steps, asset: Asset, now: float) -> dict[int, Finding]:
    """Log what is new in the sensors' findings, and return those that count in the present step only."""
    provisional: dict[int, Finding] = {}
    for evidence in asset.evidence:
        if not evidence or evidence.number in asset.entered:
            continue
        rule, index, sensor = get_rule(asset, evidence), evidence.number, evidence.sensor
        last = steps.observations.get(index)
        finding = evidence.finding
        if rule is Rule.READING:
            if finding and not (last and last.input_time == sensor.dated and last.finding == finding):
                _count_reading(steps, evidence, finding, sensor.dated)
            continue
        if finding:
            input_time = sensor.oldest_input()
            is_new_reading = not last or last.input_time != input_time
            # No message is an observation for a count or a sum too, unless the asset is silent.
            is_tallied = evidence.spec.stat in TALLIES and asset.reporting > 0 and asset.agenda.listening
            if is_tallied or rule is Rule.CONTEXT:
                _count_finding(steps, asset, evidence, finding, now, now)
            elif is_new_reading or (last and last.finding != finding):
                is_dated = is_new_reading and sensor.reading is not None
                _count_finding(steps, asset, evidence, finding, sensor.dated if is_dated else now, input_time)
            if rule in (Rule.CUSUM, Rule.PRESENT):
                provisional[index] = finding
        if index in steps.open_windows:
            provisional[index] = steps.open_windows[index]
    return provisional


def recount_history(steps: Steps, asset: Asset, evidence: Evidence, start: float, now: float) -> None:
    """Log the findings of `evidence` again, as its sensor's history has changed from `start` on."""
    rule, index, sensor = get_rule(asset, evidence), evidence.number, evidence.sensor
    if rule is Rule.PRESENT or evidence.spec.neighbours:
        return
    first_step = steps.get_step_index(start)
    cleared_step = first_step + 1
    if rule is not Rule.READING:  # what counts in a step depends on all of its samples
        assert sensor.history
        step_start = math.nextafter(steps.get_last_instant(first_step - 1), math.inf)
        if sensor.history.anchor.time < step_start:
            start, cleared_step = step_start, first_step
            evidence.replay_history(sensor.history, start, now)
    entries = list(_list_entries(steps, evidence, start, now))
    findings = evidence.replay_findings(entries)
    previous, last = next(findings), steps.observations.pop(index, None)
    steps.log.remove_findings(index, cleared_step - (rule is Rule.CUSUM))
    steps.open_windows.pop(index, None)
    if previous:
        counted = (r.index for r in reversed(steps.log.records) if r.findings.get(index))
        step_index = next(counted, min(last.step_index if last else cleared_step, cleared_step - 1))
        steps.observations[index] = Observation(
            previous, _get_input_time(sensor, entries[0].time), step_index
        )
    manual = asset.entered.get(index)
    has_other_readings = asset.reporting > (sensor.owner is not None and sensor.reading is not None)
    for entry, finding in zip(entries[1:], findings, strict=True):
        if not finding or (manual and entry.time >= manual.at):
            continue
        is_tallied = evidence.spec.stat in TALLIES and (entry.value is not None or has_other_readings)
        if is_tallied or rule is Rule.CONTEXT:
            _count_finding(steps, asset, evidence, finding, entry.time, entry.time)
        elif rule is not Rule.READING:
            _count_finding(steps, asset, evidence, finding, entry.time, _get_input_time(sensor, entry.time))
        elif entry.is_sample:
            _count_reading(steps, evidence, finding, entry.heard_at)


def _count_reading(steps: Steps, evidence: Evidence, finding: Finding, time: float) -> None:
    step_index = _get_step_index(steps, evidence, time)
    steps.log_finding(evidence.number, finding, step_index)
    steps.observations[evidence.number] = Observation(finding, time, step_index)


def _get_step_index(steps: Steps, evidence: Evidence, time: float) -> int:
    """A shared reading that is older than the asset counts in the asset's first step."""
    step_index = steps.get_step_index(time)
    return step_index if evidence.sensor.reader.spec.is_own else max(step_index, steps.log.records[0].index)


def _count_finding(
    steps: Steps, asset: Asset, evidence: Evidence, finding: Finding, time: float, input_time: float
) -> None:
    """`finding` holds at `time`, and the oldest reading behind it dates from `input_time`."""
    rule, index = get_rule(asset, evidence), evidence.number
    last = steps.observations.get(index)
    step_index, input_step = (
        _get_step_index(steps, evidence, time),
        _get_step_index(steps, evidence, input_time),
    )
    has_changed = last is not None and state_of(last.finding) != state_of(finding)
    if rule is Rule.WINDOW:
        steps.mark_reading(index, input_step)
        step_index = steps.get_block_end(asset, index, step_index)
        if steps.get_block_end(asset, index, input_step) == step_index:
            if step_index > steps.index:
                steps.open_windows[index] = finding
            else:
                steps.open_windows.pop(index, None)
                steps.log_finding(index, finding, step_index)
    elif rule is Rule.CUSUM:
        steps.mark_reading(index, input_step)
        if last and has_changed and last.step_index < step_index:
            steps.log_finding(index, last.finding, step_index - 1)
        step_index = last.step_index if last and not has_changed else step_index
    elif rule is Rule.COMPUTED and last and not has_changed and input_step <= last.step_index < step_index:
        step_index = last.step_index
    elif rule is not Rule.PRESENT:
        steps.log_finding(index, finding, step_index)
    steps.observations[index] = Observation(finding, input_time, step_index)


def _list_entries(steps: Steps, evidence: Evidence, start: float, now: float) -> Iterator[Entry]:
    """Yield the state just before `start`, the entries from then on, and for a statistic each step's end."""
    history = evidence.sensor.history
    assert history
    before = math.nextafter(start, -math.inf)
    first = history.get_entry_at(before)._replace(time=before, stamp=NOT_A_SAMPLE)
    for entry, following in pairwise([first, *history.list_entries(start), first._replace(time=now)]):
        yield entry
        if evidence.spec.stat in TALLIES or (evidence.spec.stat != "last" and entry.value is not None):
            first_step, last_step = steps.get_step_index(entry.time), steps.get_step_index(following.time)
            for step_index in range(first_step, min(last_step, first_step + MAX_RECORDS)):
                if (time := steps.get_last_instant(step_index)) > entry.time:
                    yield entry._replace(time=time, stamp=NOT_A_SAMPLE)


def _get_input_time(sensor: Sensor, time: float) -> float:
    """Return what `sensor.oldest_input()` was at `time`."""
    if isinstance(sensor, Derived):
        inputs = (each for each in sensor.inputs() if each and each.get_reading_at(time) is not None)
        return min((_get_input_time(each, time) for each in inputs), default=-math.inf)
    return sensor.history.get_entry_at(time).heard_at if sensor.history else min(sensor.dated, time)
