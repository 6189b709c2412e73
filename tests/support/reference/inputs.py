"""The configuration and the inputs of one asset, as plain data. All times are in seconds."""

from dataclasses import dataclass

MISSING_KEY = "(missing key)"  # a sample without the sensor's field


@dataclass(frozen=True)
class Sensor:
    name: str
    max_age: float
    has_timestamps: bool = False
    has_availability: bool = False
    trusts_retained: bool = False


@dataclass(frozen=True)
class Evidence:
    node: str
    sensor: str
    statistic: str = "last"
    edges: tuple[float, ...] = ()
    window: float = 0
    deadband: float = 0


@dataclass(frozen=True)
class Alarm:
    name: str
    node: str
    raise_at: float
    clear_at: float
    raise_after: float = 0
    clear_after: float = 0


@dataclass(frozen=True)
class Node:
    """Each row of `table` is a distribution for one state of `parent`; of `transition`, for its own last."""

    name: str
    table: tuple[tuple[float, ...], ...]
    parent: str | None = None
    transition: tuple[tuple[float, ...], ...] = ()


@dataclass(frozen=True)
class Config:
    nodes: tuple[Node, ...]
    sensors: tuple[Sensor, ...]
    evidence: tuple[Evidence, ...]
    alarms: tuple[Alarm, ...]
    expression: str | None = None  # of the sensor "derived"
    step: float | None = None


@dataclass(frozen=True)
class Sample:
    sensor: str
    value: object
    timestamp: float | None = None


@dataclass(frozen=True)
class Publish:
    time: float
    samples: tuple[Sample, ...]
    is_retained: bool = False


@dataclass(frozen=True)
class Availability:
    time: float
    is_online: bool


@dataclass(frozen=True)
class Outage:
    """From `start` to `time`, the daemon is stopped or disconnected. The broker then delivers `backlog`."""

    time: float
    start: float
    backlog: tuple[Publish, ...] = ()
    is_restart: bool = False


@dataclass(frozen=True)
class Reload:
    """`edit` is "none", "unrelated" (another alarm summary), "spelling" or "rename"."""

    time: float
    edit: str = "none"


@dataclass(frozen=True)
class Wait:
    time: float
