"""The shapes of the JSON interface. Times are RFC 3339."""

from enum import StrEnum, auto

from msgspec import Struct

from bayesd.core.advice.schema import Advice
from bayesd.core.built_in_alarms import LostSensor
from bayesd.core.events import Weighed
from bayesd.drawing.layout import Layout
from bayesd.notation.values import Reading


class AlarmTag(StrEnum):
    NO_DATA = auto()  # inactive, with no relevant finding
    BLOCKED = auto()  # it depends on conflicting findings
    PENDING = auto()  # raise_after is running
    PAUSED = auto()  # a missing reading has paused raise_after
    CLEARING = auto()  # clear_after is running
    CONFIRMING = auto()  # a raise or clear is due, and waits for the broker or the end of a backlog
    HELD = auto()  # it has held findings
    DEGRADED = auto()  # the current findings alone would not keep it active
    INCOMPLETE_WINDOW = auto()  # a partly observed count or sum prevents a raise or a clear
    NEIGHBOURS_LOST = auto()  # it is at raise_at only because neighbours have stopped reporting
    ADOPTED = auto()  # taken over from a published event, with no reading since
    LATCHED = auto()
    ACKNOWLEDGED = auto()
    SUPPRESSED = auto()  # by an alarm that is active now
    CAUSE_CLEARED = auto()  # still suppressed, although no such alarm is left
    SHELVED = auto()
    CLOSED = auto()  # a built-in alarm that an operator closed while its condition holds


class AssetStatus(StrEnum):
    """The first that applies."""

    ALARM = auto()
    CONFLICT = auto()
    NO_DATA = auto()
    OK = auto()


class SensorStatus(StrEnum):
    REPORTING = auto()
    NO_DATA = auto()  # it has never had a reading
    LOST = auto()
    WARMING_UP = auto()
    GATED = auto()  # by `requires`
    WAITING = auto()  # within max_age of a reload, a restart or the opening of its gate
    IDLE = auto()  # it feeds only count, sum or silence
    NO_VALUE = auto()  # a derived sensor's formula has none


class EvidenceSource(StrEnum):
    CURRENT = auto()
    HELD = auto()  # the current findings, and what is held for alarms
    LAST = auto()  # the findings from when a silent asset last reported


class Basis(Struct):
    """Names the evidence set behind a view's figures."""

    source: EvidenceSource
    held: tuple[str, ...]  # the nodes whose findings are not current
    excluded: tuple[str, ...]  # the nodes whose findings are left out because they conflict
    includes_earlier_steps: bool


# A burst of tracked objects would set off the garbage collector, which is slow on a large fleet.
class AlarmState(Struct, gc=False):
    alarm: str
    summary: str
    severity: str
    probability: float | None  # on current findings
    with_held: float | None  # the same with its held findings, while it has any
    raise_at: float | None
    clear_at: float | None
    active: bool
    attention: bool
    degraded: bool
    acknowledged: bool
    latched: bool
    suppressed: bool
    suppressed_by: tuple[str, ...]  # the alarms that suppress it now
    shelved_until: str | None
    since: str | None
    tags: tuple[AlarmTag, ...]
    effective_probability: float | None  # the one to show; None if any figure would mislead
    held: tuple[str, ...]  # the nodes of its held findings
    due: str | None  # the end of a running delay
    sensors: tuple[LostSensor, ...]  # of an active `silent` or `sensor_lost`


class Row(Struct, gc=False):
    asset: str
    kind: str
    labels: dict[str, str]
    impossible: bool  # whether the model rules its findings out
    alarms: list[AlarmState]  # worst first
    status: AssetStatus
    has_data: bool
    alarms_without_data: tuple[str, ...]
    conflict: dict[str, str]  # the conflicting states by node
    blocked_alarms: tuple[str, ...]


class Reasons(Struct):
    """What an event of this alarm would say now."""

    evidence: list[Weighed]
    held: list[Weighed]
    advice: Advice
    runbook: str | None
    basis: Basis  # of the advice, and of the fields below
    probability: float | None
    findings: list[Weighed]


class SensorView(Struct):
    sensor: str
    reading: Reading | None
    last_reading: Reading | None  # outlasts a lapse or a withdrawal
    age_s: float | None  # of the last reading, current or not
    max_age_s: float | None
    shared: bool
    derived: bool
    nodes: list[str]
    status: SensorStatus
    reason: str | None  # why it has no reading


class EnteredView(Struct):
    node: str
    state: str
    until: str
    by: str
    note: str


class Beliefs(Struct):
    time: str
    asset: str
    findings: dict[str, str]
    probabilities: dict[str, float | None]  # by alarm
    beliefs: dict[str, dict[str, float]] | None  # by node and state; None if impossible or too costly


class WhatIf(Beliefs):
    impossible: bool
    alarm: str  # the one that the advice is about
    advice: Advice
    basis: Basis  # of every figure, before the suppositions
    baseline: dict[str, float | None]  # by alarm, without the suppositions; None with no data
    changed: list[str]  # the alarms whose probability differs from that by more than rounding error


class Detail(Beliefs):
    connected: bool  # to the broker; if not, readings are ageing
    row: Row
    model: str
    reasons: dict[str, Reasons]  # by alarm, for the worst, the active, and one that was asked for
    sensors: list[SensorView]
    entered: list[EnteredView]
    trail: list[tuple[str, dict[str, float | None]]]  # each holds until the next
    alarm: str  # the one that was asked for, or else the worst
    explained: Beliefs  # on the `basis` of that alarm's reasons


class NodeView(Struct):
    node: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    usual: str | None  # the likeliest state with no findings
    priors: dict[str, float] | None
    has_evidence: bool
    settable: bool  # whether it can have a finding
    is_cause: bool
    alarms: list[str]


class ModelView(Struct):
    kind: str
    model: str
    nodes: list[NodeView]
    layout: Layout
