"""What a snapshot holds. This file is the stored format: fields can only be added, at the end."""

from array import array
from operator import attrgetter
from types import MappingProxyType
from typing import Any

from msgspec import Raw, Struct

from bayesd.core.agenda import Agenda
from bayesd.core.alarms import Alarm, BuiltInAlarm, Pause
from bayesd.core.assets import Asset, Entered
from bayesd.core.findings.evidence import DurationEvidence, Evidence, WindowedEvidence
from bayesd.core.findings.finders import Finding, Soft
from bayesd.core.findings.neighbours import Neighbour
from bayesd.core.intake.alerts import Alert
from bayesd.core.outages import Outage
from bayesd.core.sensors.alert_feeds import AlertFeed
from bayesd.core.sensors.baselines import Baseline
from bayesd.core.sensors.derived import Derived
from bayesd.core.sensors.history import Entry, History
from bayesd.core.sensors.sensor import Availability, Sensor, Suspension
from bayesd.core.snapshots.outlines import KindOutline
from bayesd.core.windows.cusum import Cusum
from bayesd.core.windows.duration import Duration
from bayesd.core.windows.extremes import Highest, Lowest
from bayesd.core.windows.silence import Silence
from bayesd.core.windows.totals import Increase, Sum
from bayesd.core.windows.weighted import Mean, Slope

Values = tuple[Any, ...]  # of an object's FIELDS, in order; format 1 lacks those after a bar

_SENSOR = "reading dated stamp lapsed last_reading retained_checksum"
_LOSS = "loss_reason awaited_since suspension pending_retained last_reading_at"
_ALARM = "active degraded due adopted acknowledged latched suppressed since shelved_until shelf_ends"
_MEAN = "spans covered area current since lowest highest near_edge"
_SUM = "times amounts merged_since total"
_FIELDS: dict[type, str] = {
    Agenda: "listening_since cut_off_at wall_offset | timestamp_offset",
    Asset: "heard listed_at silent expires_at | backlog_since backlog_until captures twin_of",
    Alarm: f"{_ALARM} | pause",
    BuiltInAlarm: f"{_ALARM} | pause is_triggered",
    **dict.fromkeys((Sensor, Availability, Derived), f"{_SENSOR} | {_LOSS}"),
    Baseline: f"{_SENSOR} level spread mark held means variances covered mean squares | {_LOSS}",
    AlertFeed: f"{_SENSOR} alerts revoked | {_LOSS}",
    History: "| anchor arrived_at times values heard_times stamps",
    Evidence: "finding",
    **dict.fromkeys(
        (WindowedEvidence, DurationEvidence), "finding started before_gap | offline_since online_since"
    ),
    Neighbour: "finding lost vote truth true_since true_until",
    Mean: _MEAN,
    Slope: f"{_MEAN} moments origin settled",
    **dict.fromkeys((Highest, Lowest), "current peaks ends merged_since"),
    Sum: _SUM,
    Increase: f"{_SUM} last lost_at | drop",
    Cusum: "above below current since",
    Duration: "current started last_true doubtful",
    Silence: "since heard longest",
}
FIELDS = {kind: tuple(names.replace("|", "").split()) for kind, names in _FIELDS.items()}
_FORMAT_1_LENGTHS = {kind: len(names.partition("|")[0].split()) for kind, names in _FIELDS.items()}
_GETTERS = {kind: attrgetter(*names, names[0]) for kind, names in FIELDS.items()}  # always gives a tuple


class EvidenceState(Struct, array_like=True, gc=False):
    signature: int
    wakes_at: float
    values: Values
    statistic: Values | None
    base: tuple[Values | None, Any, Any] | None = None  # a ReplayState's statistic, finding and reading
    tuning_signature: int | None = None


class SensorState(Struct, array_like=True, gc=False):
    signature: int
    wakes_at: float
    values: Values
    unused: Any  # format 1 kept an estimate of the device's clock here
    evidence: dict[str, EvidenceState]
    history: Values | None = None
    tuning_signature: int | None = None


class AssetState(Struct, array_like=True, gc=False):
    kind: str
    listed: bool
    labels: dict[str, str]
    wakes_at: float
    values: Values
    sensors: dict[str, SensorState]
    findings: dict[str, tuple[Any, Any]]  # by node: the belief's, and the last that there was
    alarms: dict[str, tuple[Values, dict[str, Any]]]  # with the held findings, by node
    entered: dict[str, Entered]
    trail: bytearray
    steps: bytes = b""  # of a temporal model, as `snapshots/steps.py` has them


class SharedState(Struct, array_like=True, gc=False):
    kind: str
    sensor: str
    labels: dict[str, str]
    state: SensorState


class SnapshotFingerprint(Struct):
    fingerprint: str


class Snapshot(SnapshotFingerprint):
    monotonic: float
    seq: int
    agenda: Values
    shared: list[SharedState]
    assets: dict[str, Raw]  # each an AssetState, which takes many times the memory while it is decoded
    commands: dict[str, bool]
    outages: list[Outage] | None = None  # None in the first release, which kept only the latest
    suspects: dict[str, bool] = {}  # by asset name
    outlines: dict[str, KindOutline] | None = None  # by kind; None in format 1


def values_of(owner: object) -> Values:
    values: Values = _GETTERS[type(owner)](owner)
    return values[:-1]


def get_value(owner_type: type, values: Values, name: str) -> Any:
    return values[FIELDS[owner_type].index(name)]


def set_values(owner: object, values: Values) -> None:
    names = FIELDS[type(owner)]
    names = names[: max(len(values), _FORMAT_1_LENGTHS[type(owner)])]
    for name, value in zip(names, values, strict=True):
        setattr(owner, name, _REVIVERS[name](value) if name in _REVIVERS and value is not None else value)


def as_finding(value: Any) -> Finding | None:
    return value if value is None or isinstance(value, str) else Soft(value[0], tuple(value[1]))


def as_bytes(numbers: object) -> object:
    """For the encoder, which knows everything else. Doubles are little-endian on every platform of ours."""
    if isinstance(numbers, MappingProxyType):
        return dict(numbers)
    if not isinstance(numbers, array):
        raise NotImplementedError
    return numbers.tobytes()


_REVIVERS: dict[str, Any] = {
    **dict.fromkeys(("finding", "before_gap", "lost"), as_finding),
    **dict.fromkeys(
        ("spans", "peaks", "ends", "times", "amounts", "means", "variances", "heard_times", "stamps"),
        lambda content: array("d", content),
    ),
    **dict.fromkeys(("moments", "drop", "pending_retained"), tuple),
    "anchor": Entry._make,
    "pause": Pause._make,
    "suspension": Suspension._make,
    "alerts": lambda alerts: [Alert(*alert) for alert in alerts],
}
