"""What a temporal model carries, as plain data. This is a stored format."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bayesd.core.assets import Asset
from bayesd.core.findings.finders import Finding
from bayesd.core.snapshots.renames import Renames
from bayesd.core.temporal.counting import Observation
from bayesd.core.temporal.filtering import Past
from bayesd.core.temporal.shadows import Shadow
from bayesd.core.temporal.step_log import StepRecord

ByNode = dict[str, Any]

MSGPACK_ARRAY_TAG = 0x9  # the high bits of the first byte; format 1 is an array, and format 2 a map


class ShadowState(NamedTuple):
    step_index: int
    findings: ByNode
    pasts: tuple[bytes, bytes, bytes]  # `filtered_before`, `before` and `past`
    parted: bool


class RecordState(NamedTuple):
    step_index: int
    past: bytes  # empty for none
    findings: ByNode
    manual_findings: ByNode
    shadows: dict[str, ShadowState]


class StepsState(msgspec.Struct):
    linking: dict[str, tuple[str, ...]]  # the nodes that each past is over, with their states
    step: float
    ends_at: float
    records: list[RecordState]
    observations: dict[str, tuple[Any, float, int]]
    open_windows: ByNode
    conflicting: list[str]
    dirty_index: float = math.inf


class Format1State(msgspec.Struct, array_like=True):
    linking: dict[str, tuple[str, ...]]
    ends_at: float
    pasts: tuple[bytes, bytes]  # of the present step and of the last
    shadows: dict[str, tuple[bytes, bytes, bool]]  # as the last step and the present one began
    counted: ByNode  # in the last step
    standing: dict[str, tuple[Any, float]]  # not yet counted, with the reading's time
    brief: ByNode  # of the present step
    looks: dict[str, float]  # for windows only
    shown: ByNode  # windows and cumulative sums that are not yet counted


def capture_steps(asset: Asset) -> bytes:
    if not (steps := asset.steps):
        return b""
    nodes = asset.kind.nodes

    def name_nodes(values: Mapping[int, Any] | None) -> ByNode:
        return {nodes[index]: value for index, value in (values or {}).items()}

    def capture_shadow(shadow: Shadow) -> ShadowState:
        pasts = _packed(shadow.filtered_before), _packed(shadow.before), _packed(shadow.past)
        return ShadowState(shadow.step_index, name_nodes(shadow.findings), pasts, shadow.parted)

    records = [
        RecordState(
            record.index,
            _packed(record.past),
            name_nodes(record.findings),
            name_nodes(record.manual_findings),
            {name: capture_shadow(shadow) for name, shadow in record.shadows.items()},
        )
        for record in steps.log.records
    ]
    state = StepsState(
        _linking(asset),
        steps.step,
        steps.ends_at,
        records,
        name_nodes(steps.observations),
        name_nodes(steps.open_windows),
        [nodes[index] for index in steps.conflicting],
        steps.log.dirty_index,
    )
    return msgspec.msgpack.encode(state)


def restore_steps(
    asset: Asset, content: bytes, now: float, fitting: Callable[[Any, str], Finding | None], renames: Renames
) -> None:
    """Under a model with none of the linking nodes it starts afresh, and active alarms wait for readings."""
    if not (steps := asset.steps):
        return
    state = _decode_state(asset, content, now, renames) if content else None
    if not state or state.linking.items().isdisjoint(_linking(asset).items()):
        for alarm in asset.alarms:
            alarm.adopted |= alarm.active
        return
    indexes = dict(zip(asset.kind.nodes, range(len(asset.kind.nodes)), strict=True))
    step_shift = 0
    if state.step != steps.step:  # the older steps have another length, and cannot be filtered again
        steps.start_clock(asset.agenda, now)
        state.records, step_shift = state.records[-1:], steps.index - state.records[-1].step_index
    else:
        steps.ends_at, steps.log.dirty_index = min(state.ends_at, now + 2 * steps.step), state.dirty_index

    def restore_findings(values: ByNode) -> dict[int, Finding | None]:
        for node in values.keys() & indexes.keys():
            asset.make_room_for(indexes[node])
        return {
            indexes[node]: fitting(value, node)
            for node, value in values.items()
            if indexes.get(node, math.inf) < len(asset.findings)
        }

    def restore_shadow(shadow: ShadowState) -> Shadow:
        filtered_before, before, past = (_unpacked(asset, state.linking, each) for each in shadow.pasts)
        findings = restore_findings(shadow.findings)
        return Shadow(shadow.step_index + step_shift, findings, filtered_before, before, past, shadow.parted)

    steps.log.records = [
        StepRecord(
            record.step_index + step_shift,
            _unpacked(asset, state.linking, record.past),
            restore_findings(record.findings),
            restore_findings(record.manual_findings) or None,
            {name: restore_shadow(shadow) for name, shadow in record.shadows.items()},
        )
        for record in state.records
    ]
    asset.belief.past = steps.log.records[-1].past
    for node, (value, input_time, step_index) in state.observations.items():
        if node in indexes and (finding := fitting(value, node)):
            steps.observations[indexes[node]] = Observation(finding, input_time, step_index + step_shift)
    windows = restore_findings(state.open_windows).items()
    steps.open_windows = {
        n: finding
        for n, finding in windows
        if finding and asset.has_sensor(n) and asset.kind.evidence[n].window
    }
    steps.conflicting = tuple(indexes[node] for node in state.conflicting if node in indexes)


def _decode_state(asset: Asset, content: bytes, now: float, renames: Renames) -> StepsState:
    """Return the state under the current node names. The findings' states are left to `fitting`."""
    if content[0] >> 4 == MSGPACK_ARRAY_TAG:
        old = msgspec.msgpack.decode(content, type=Format1State)
        old.linking = renames.rename_axes(old.linking)
        for name in ("counted", "standing", "brief", "looks", "shown"):
            setattr(old, name, renames.rename_keys(getattr(old, name)))
        return _migrate_format_1(asset, old, now)
    state = msgspec.msgpack.decode(content, type=StepsState)
    state.linking = renames.rename_axes(state.linking)
    state.records = [_rename_record(record, renames) for record in state.records]
    state.observations = renames.rename_keys(state.observations)
    state.open_windows = renames.rename_keys(state.open_windows)
    state.conflicting = list(renames.rename_keys(dict.fromkeys(state.conflicting)))
    return state


def _rename_record(record: RecordState, renames: Renames) -> RecordState:
    return record._replace(
        findings=renames.rename_keys(record.findings),
        manual_findings=renames.rename_keys(record.manual_findings),
        shadows={
            name: shadow._replace(findings=renames.rename_keys(shadow.findings))
            for name, shadow in record.shadows.items()
        },
    )


def _migrate_format_1(asset: Asset, old: Format1State, now: float) -> StepsState:
    """Format 1 has a checkpoint only for the last closed step, so older uncounted findings count in that."""
    assert asset.steps
    step, (past, before) = asset.steps.step, old.pasts
    ends_at = min(old.ends_at, now + step)
    index = round((max(ends_at, now) + asset.agenda.wall_offset) / step) - 1
    sensed = {each.spec.node: each for each in asset.evidence if each and each.number not in asset.entered}
    standing = {node: pair for node, pair in old.standing.items() if node in sensed}
    closed = {node: finding for node, finding in old.shown.items() if node in old.looks} | old.counted
    closed |= {node: finding for node, (finding, dated) in standing.items() if dated < ends_at - step}
    present, observations = {}, {}
    for node, evidence in sensed.items():
        is_in_step = evidence.sensor.dated >= ends_at - step
        if is_in_step and node in old.brief and node not in old.shown:
            present[node] = old.brief[node]
        elif not is_in_step and evidence.finding:  # the others are counted by the next evaluation
            observations[node] = evidence.finding, evidence.sensor.oldest_input(), index - 1

    closed_shadows, present_shadows = {}, {}
    for name, (shadow_before, shadow_past, parted) in old.shadows.items():
        closed_shadows[name] = ShadowState(index - 2, {}, (before, shadow_before, shadow_before), parted)
        present_shadows[name] = ShadowState(index - 1, {}, (past, shadow_past, shadow_past), parted)
    records = [RecordState(index, past, present, {}, present_shadows)]
    if not past:
        return StepsState(old.linking, step, ends_at, records, observations, {}, [])
    records.insert(0, RecordState(index - 1, before, closed, {}, closed_shadows))
    dirty_index = index - 1 if closed else math.inf
    return StepsState(old.linking, step, ends_at, records, observations, {}, [], dirty_index)


def _linking(asset: Asset) -> dict[str, tuple[str, ...]]:
    network = asset.kind.plan.network
    return {name: network.nodes[name].states for name in network.linking}


def _packed(past: Past) -> bytes:
    return b"" if past is None else past.tobytes()


def _unpacked(asset: Asset, stored: dict[str, tuple[str, ...]], content: bytes) -> Past:
    """Nodes that are no longer carried are summed out, and new ones are as the model would start them."""
    present, past = _linking(asset), np.frombuffer(content) if content else None
    if past is None or list(present.items()) == list(stored.items()):
        return past
    first = asset.belief.plan.start().carried().reshape([*map(len, present.values())])
    first = np.maximum(first, 1e-200)  # a fault that starts as new must still be able to have happened
    kept = [name for name in present if stored.get(name) == present[name]]
    axes = [list(stored).index(name) for name in kept]
    known = np.moveaxis(past.reshape([*map(len, stored.values())]), axes, range(len(axes)))
    margin = first.sum(tuple(axis for axis, name in enumerate(present) if name not in kept), keepdims=True)
    joint: Past = (first / margin * known.reshape(margin.size, -1).sum(1).reshape(margin.shape)).ravel()
    return joint
