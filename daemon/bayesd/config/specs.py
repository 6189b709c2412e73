"""A checked configuration, with its compiled plans. Durations are in seconds."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import Any, Protocol

from bayesd.config.sources import Sources
from bayesd.notation import paths
from bayesd.notation.addresses import Address
from bayesd.notation.expressions import Expression
from bayesd.notation.topics import Choices, Pattern, disjoint_filters
from bayesd.notation.values import LARGEST, Reading
from bayesd_engine import Doubts, Plan, unknown

ASSET = "asset"  # the capture that names one
SILENT, SENSOR_LOST, EVIDENCE_CONFLICT = "silent", "sensor_lost", "evidence_conflict"  # the built-in alarms
SEVERITIES = ("critical", "major", "minor", "warning")

# What sets our topics apart from their neighbours in Home Assistant's tree, and in thin-edge.io's.
ENTITY_MARK, THIN_EDGE_MARK = "/binary_sensor/bayesd_", "///a/bayesd_"

ANY_NUMBER = (-math.inf, math.inf)


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int
    path: str = field(default="", repr=False)  # a WebSocket's query may hold a token
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @property
    def tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.path.partition('?')[0]}"


@dataclass(frozen=True)
class AlertsSpec:
    listed: paths.Path
    starts: paths.Path | None  # None for the default keys
    ends: paths.Path | None
    levels: tuple[str, ...]  # folded, lowest first; empty where the field is a number or a truth value


@dataclass(frozen=True)
class Extraction:
    """Where a sensor's value lies in a message."""

    format: str = "json"
    each: paths.Path | None = None
    where: paths.Path | None = None
    valid_if: paths.Path | None = None
    field: paths.Path | None = None
    asset: paths.Path | None = None
    time: paths.Path | None = None
    zone: tzinfo | None = None
    alerts: AlertsSpec | None = None


@dataclass(frozen=True)
class Conversion:
    """How that value becomes a reading, in this order."""

    pattern: re.Pattern[str] | None = None
    text_values: tuple[tuple[str, float], ...] = ()  # folded text, and the value that it stands for
    unavailable: frozenset[Reading] = frozenset()
    token: str | None = None
    false_token: str | None = None
    bit: int | None = None
    scale: float = 1.0
    offset: float = 0.0
    valid: tuple[float, float] = ANY_NUMBER

    def within_valid(self, value: float | None) -> float | None:
        """For a derived sensor's value."""
        return (
            value
            if value is not None and max(self.valid[0], -LARGEST) <= value <= min(self.valid[1], LARGEST)
            else None
        )

    @property
    def gives_truth(self) -> bool:
        return self.token is not None or self.bit is not None


class Formula(Protocol):
    """How a derived sensor's reading follows from the current readings of others."""

    inputs: list[str]
    words: dict[str, set[str]]  # the text that each input is compared with

    def evaluate(self, readings: Sequence[Reading | None]) -> float | None:
        """None stands for a missing reading in `readings`, and for an unknown result."""


@dataclass(frozen=True)
class BaselineSpec:
    of: Expression
    warm_up: float
    compare: str
    least_spread: float
    relearn_on: str | None  # the sensor whose change starts a new warm-up


@dataclass(frozen=True, eq=False)
class SensorSpec:
    name: str
    topic: Pattern | None  # None for one that is derived from others
    max_age: float = math.inf
    trusts_retained: bool = True
    extraction: Extraction = Extraction()
    conversion: Conversion = Conversion()
    expr: Formula | None = None
    baseline: BaselineSpec | None = None
    requires: tuple[str, ...] = ()  # sensors that must be true for its readings to count
    availability: tuple[str, ...] = ()  # hidden sensors, whose turning false withdraws its reading
    hidden: bool = False
    signature: int = 0  # of what gives its readings their meaning
    field_signature: int = 0  # two words or bits of one status are two fields
    unit_signature: int = 0  # of what sets the size of its readings, upstream too, for baselines
    tuning_signature: int = 0  # of settings that can change while its state is kept
    settings: Mapping[str, Any] = field(default_factory=dict)  # its TOML table
    depth: int = 0  # more than that of any sensor upstream
    shared_by: tuple[str, ...] | None = None  # the labels that select one; None if each asset has its own

    @property
    def formula(self) -> Formula | None:
        return self.baseline.of if self.baseline else self.expr

    @property
    def upstream(self) -> tuple[str, ...]:
        if self.baseline:
            return (*self.baseline.of.inputs, *filter(None, [self.baseline.relearn_on]))
        return tuple(self.expr.inputs) if self.expr else self.requires + self.availability

    @property
    def is_own(self) -> bool:
        return self.shared_by is None

    @property
    def names_asset(self) -> bool:
        return self.topic is not None and (ASSET in self.topic.captures or self.extraction.asset is not None)


@dataclass(frozen=True)
class Bins:
    edges: tuple[float, ...]
    deadband: float = 0.0


@dataclass(frozen=True)
class Picks:
    states: Mapping[Reading, str]  # for each reading, with text folded
    mapped: frozenset[Reading] = frozenset()  # the keys of `states` that `map` gives


@dataclass(frozen=True)
class Noise:
    bounds: tuple[float, ...]  # the edges, between the ends of the outer bins
    deviation: float
    share: float  # of the value, added to the deviation


@dataclass(frozen=True)
class Distributions:
    family: str
    parameters: tuple[tuple[float, ...], ...]  # for each state


@dataclass(frozen=True)
class NeighboursSpec:
    label: str | None  # None for all assets of the kind
    fewest: int
    hold: float
    linger: float


@dataclass(frozen=True)
class CusumSpec:
    target: float
    slack: float
    direction: str
    ceiling: float


@dataclass(frozen=True, eq=False)
class EvidenceSpec:
    node: str
    states: tuple[str, ...]
    sensor: str
    stat: str
    rule: Bins | Picks | Noise | Distributions  # from the statistic's value to a finding
    window: float = 0.0
    reliability: float = 1.0
    wraps_at: float | None = None
    neighbours: NeighboursSpec | None = None
    cusum: CusumSpec | None = None
    signature: int = 0  # of what gives its window its meaning
    tuning_signature: int = 0  # of how its value becomes a finding
    corrected: bool = False  # its table allows for what it shares with other corrected evidence
    settings: Mapping[str, Any] = field(default_factory=dict)  # its TOML table


@dataclass(frozen=True, eq=False)
class AlarmSpec:
    name: str
    when: Mapping[str, str]
    raise_at: float
    clear_at: float
    raise_after: float
    clear_after: float
    severity: str
    summary: str
    runbook: str | None = None
    latch: bool = False
    suppressed_by: tuple[str, ...] = ()
    suppressors: tuple[int, ...] = ()  # those alarms' places in the kind


BUILT_IN_ALARMS = {
    name: AlarmSpec(name, {}, 1.0, 1.0, 0.0, 0.0, severity, summary)
    for name, severity, summary in (
        (SILENT, "major", "No sensor is reporting"),
        (SENSOR_LOST, "minor", "A sensor that an alarm depends on has no reading"),
        (EVIDENCE_CONFLICT, "major", "The model rules out the findings together"),
    )
}


@dataclass(frozen=True)
class Cost:
    when: Mapping[str, str]  # empty for one that is always paid
    amount: float


@dataclass(frozen=True)
class ActionSpec:
    name: str
    summary: str
    costs: tuple[Cost, ...]  # those that apply add up


@dataclass(frozen=True)
class CheckSpec:
    node: str
    summary: str | None = None
    cost: float = 0.0


@dataclass(frozen=True, eq=False)
class AdviceSpec:
    causes: tuple[str, ...]
    checks: Mapping[str, CheckSpec]
    actions: tuple[ActionSpec, ...]
    # Like the kind's plan, but every node is observed and a target. None if that is too costly.
    survey: Plan | None
    explains: bool  # whether it can also afford the likeliest states of the causes
    doubts: Doubts | None  # None if the model has no counts, or that is too costly


@dataclass(frozen=True, eq=False)
class Kind:
    """What assets of one kind have in common. An asset with overrides has a copy, with the same plan."""

    name: str
    sensors: tuple[SensorSpec, ...]  # each after those upstream of it
    evidence: tuple[EvidenceSpec, ...]
    alarms: tuple[AlarmSpec, ...]
    plan: Plan  # with a condition per alarm, in order
    only_asset: str | None  # where no message names an asset
    suffix: str  # added to the names that messages give
    advice: AdviceSpec
    model: str  # its fingerprint
    step: float | None = None  # of a temporal model
    built_in_alarms: tuple[AlarmSpec, ...] = ()  # those that are enabled
    monitored_sensors: tuple[int, ...] = ()  # by index, those whose loss raises `sensor_lost`

    @property
    def nodes(self) -> tuple[str, ...]:
        """Those that can have a finding, by its number. The evidence's come first."""
        return (self.advice.survey or self.plan).observed

    @property
    def labels(self) -> frozenset[str]:
        """Those that select a shared sensor or an asset's neighbours."""
        selecting = {label for sensor in self.sensors for label in sensor.shared_by or ()}
        grouping = {use.neighbours.label for use in self.evidence if use.neighbours and use.neighbours.label}
        return frozenset(selecting | grouping)

    def number_of(self, node: str) -> int:
        """Raises ValueError for one that can take no finding."""
        if node not in self.plan.network.nodes:
            raise ValueError(unknown("node", node, self.plan.network.nodes))
        if node not in self.nodes:
            raise ValueError(
                f"{node} has no [evidence], and this model is too large for a finding on such a node"
            )
        return self.nodes.index(node)


@dataclass(frozen=True)
class Listing:
    """An asset in the inventory."""

    kind: Kind
    labels: Mapping[str, str]


@dataclass(frozen=True)
class FleetSpec:
    listed: Mapping[str, Listing]
    aliases: Mapping[tuple[str, str], str]  # from a kind and a name in its messages to a listed asset
    only_listed: bool
    ignored: frozenset[str]
    max_assets: int
    only: Choices  # this daemon's share of the fleet, by label


@dataclass(frozen=True)
class OutputsSpec:
    """None for one that is off."""

    beliefs_every: float | None = None
    home_assistant: str | None = None  # its discovery prefix
    thin_edge: str | None = None  # its topic root


@dataclass(frozen=True)
class FeedbackSpec:
    period: float = 3600.0
    samples: int = 20  # in each period: of the quiet assets, and again of those in alarm


@dataclass(frozen=True, eq=False)
class Site:
    instance: str
    prefix: str
    broker: Broker
    takes_mqtt_commands: bool
    listen: Address
    state_dir: Path | None
    journal_bytes: int
    timezone: tzinfo | None
    kinds: tuple[Kind, ...]
    fleet: FleetSpec
    outputs: OutputsSpec
    fingerprint: str  # of everything that bears on the diagnosis
    sources: Sources
    feedback: FeedbackSpec = FeedbackSpec()

    @property
    def subscriptions(self) -> list[str]:
        """Retained messages come in this order, so the sensors that rule on others are first."""
        sensors = sorted((s for kind in self.kinds for s in kind.sensors), key=lambda sensor: sensor.depth)
        return disjoint_filters([sensor.topic for sensor in sensors if sensor.topic], self.fleet.only)
