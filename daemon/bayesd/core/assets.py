"""One thing being diagnosed: its sensors, its findings, its belief and its alarms."""

import math
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from bayesd.config.specs import SILENT, Kind
from bayesd.core.agenda import Agenda, Sleeper
from bayesd.core.alarms import Alarm, BuiltInAlarm
from bayesd.core.findings.evidence import Evidence
from bayesd.core.findings.finders import Finding, enter_finding, state_of
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.temporal.filtering import Past
from bayesd.core.temporal.steps import Steps


class Entered(NamedTuple):
    """A finding entered by hand. While it lasts, it replaces any that a sensor gives."""

    state: str
    at: float
    ends: float
    by: str
    note: str


_EMPTY: Mapping[Any, Any] = MappingProxyType({})
_NONE_BLOCKED = frozenset[int]()

# Old samples that arrive in quick succession are a forwarded backlog, whose end the alarms wait for.
BACKLOG_GAP_S, MAX_BACKLOG_S = 1.0, 30.0


class Asset(Sleeper):
    """Its timer serves the delays and shelves of all its alarms, and what was entered by hand."""

    __slots__ = (
        "agenda",
        "alarms",
        "backlog_since",
        "backlog_until",
        "belief",
        "blocked_alarms",
        "built_in_alarms",
        "captures",
        "conflict",
        "entered",
        "evidence",
        "expires_at",
        "findings",
        "heard",
        "judged",
        "kind",
        "labels",
        "last_findings",
        "listed_at",
        "name",
        "probabilities",
        "reporting",
        "sensors",
        "steps",
        "trail",
        "twin_of",
    )

    def __init__(self, name: str, kind: Kind, agenda: Agenda) -> None:
        super().__init__()
        self.name = name
        self.kind = kind
        self.agenda = agenda
        self.labels: dict[str, str] = {}  # such as its region, which select the shared sensors
        self.captures: Mapping[str, str] = _EMPTY  # of its own topics, which tell it from a namesake
        self.twin_of: str | None = None  # the asset whose name its messages use too
        # In the kind's order. None for a shared one while the asset lacks its labels.
        self.sensors: list[Sensor | None] = [None] * len(kind.sensors)
        self.evidence: list[Evidence | None] = [None] * len(kind.evidence)
        self.reporting = 0  # how many of its own sensors have a reading
        self.heard = False  # whether one ever had
        self.listed_at: float | None = None  # since when the inventory has had us expect it
        self.findings: list[Finding | None] = [None] * len(kind.evidence)  # as the belief holds them
        self.last_findings: list[Finding | None] = [None] * len(kind.evidence)
        self.belief = kind.plan.start()
        self.judged = False
        self.probabilities: list[float] | None = None  # per alarm, without the findings in `conflict`
        self.conflict: Mapping[int, Finding] = _EMPTY  # findings that are impossible, and not in the belief
        self.blocked_alarms = _NONE_BLOCKED  # by index, those that depend on such findings
        self.alarms = [Alarm(spec) for spec in kind.alarms]
        self.built_in_alarms = tuple(BuiltInAlarm(spec) for spec in kind.built_in_alarms)
        self.backlog_since = self.backlog_until = -math.inf
        self.entered: Mapping[int, Entered] = _EMPTY  # by number
        self.expires_at = math.inf  # no later than the first end of a shelf or of a finding by hand
        self.trail = bytearray()
        self.steps = Steps(kind.step) if kind.step else None
        agenda.touched[self] = []

    @property
    def silent(self) -> bool:
        return any(alarm.is_triggered and alarm.spec.name == SILENT for alarm in self.built_in_alarms)

    @silent.setter
    def silent(self, is_silent: bool) -> None:
        for alarm in self.built_in_alarms:
            if alarm.spec.name == SILENT:
                alarm.is_triggered = is_silent

    def is_known(self) -> bool:
        """A name that only ignored messages have used may be no asset at all, and has no alarms."""
        return self.heard or self.listed_at is not None

    def expect_readings(self, now: float) -> None:
        """Make the asset known, so that it raises `silent` unless it gets a reading."""
        if not self.is_known():
            self.listed_at = now
            self.wake(now)

    def await_backlog(self, now: float) -> None:
        """Defer transitions, because more old samples may follow the one that has just arrived."""
        if now >= self.backlog_until:
            self.backlog_since = now
        self.backlog_until = min(now + BACKLOG_GAP_S, self.backlog_since + MAX_BACKLOG_S)
        self.agenda.backlog_until = max(self.agenda.backlog_until, self.backlog_until)

    def wake(self, now: float) -> None:
        self.agenda.touched.setdefault(self, [])

    def detach(self) -> None:
        self.sensors, self.evidence = [], []

    def all_alarms(self) -> tuple[Alarm, ...]:
        return (*self.alarms, *self.built_in_alarms)

    def standing_alarms(self) -> list[tuple[str, Alarm]]:
        """Those that are active or shelved, each with the asset's name."""
        return [(self.name, alarm) for alarm in self.all_alarms() if alarm.active or alarm.shelved_until]

    def probability(self, alarm: Alarm) -> float | None:
        return (
            None if isinstance(alarm, BuiltInAlarm) else self.list_probabilities()[self.alarms.index(alarm)]
        )

    def list_probabilities(self) -> Sequence[float | None]:
        """Return one for each of `alarms`: None if it depends on conflicting findings."""
        if self.probabilities is None:
            return [None] * len(self.alarms)
        if not self.blocked_alarms:
            return self.probabilities
        return [None if i in self.blocked_alarms else each for i, each in enumerate(self.probabilities)]

    def list_findings(self) -> list[Finding | None]:
        """Return the findings by number, including those in conflict."""
        return [self.conflict.get(number, finding) for number, finding in enumerate(self.findings)]

    def describe_conflict(self) -> dict[str, str]:
        """Return the conflicting states by node."""
        return {
            self.kind.nodes[number]: state_of(finding) for number, finding in sorted(self.conflict.items())
        }

    def held_for(self, alarm: Alarm) -> dict[int, Finding]:
        """Less any that a finding by hand overrules for now."""
        return (
            {n: held for n, held in alarm.held.items() if n not in self.entered}
            if self.entered
            else alarm.held
        )

    def past_for(self, alarm: Alarm) -> Past:
        shadow = self.steps.shadows.get(alarm.spec.name) if self.steps and alarm.active else None
        return shadow.past if shadow else self.belief.past

    def named(self, findings: Iterable[tuple[int, Finding | None]]) -> dict[str, Finding]:
        nodes = self.kind.nodes
        return {nodes[number]: finding for number, finding in findings if finding}

    def missing(self) -> list[str]:
        return [
            spec.node
            for spec, found in zip(self.kind.evidence, self.list_findings(), strict=False)
            if not found
        ]

    def has_sensor(self, number: int) -> bool:
        return number < len(self.kind.evidence)

    def last_together(self) -> dict[str, Finding]:
        """Its last findings, less any that had lapsed while its other sensors still reported."""
        heard_at = max(
            (sensor.dated for sensor in self.sensors if sensor and sensor.owner), default=-math.inf
        )

        def lasted(number: int) -> bool:
            evidence = self.evidence[number]
            return bool(self.findings[number] or (evidence and evidence.sensor.counted_until() >= heard_at))

        return self.named(
            (n, self.findings[n] or last) for n, last in enumerate(self.last_findings) if lasted(n)
        )

    def entered_nodes(self) -> list[str]:
        return [self.kind.nodes[number] for number in self.entered]

    def set_entered(self, number: int, entered: Entered | None) -> None:
        others = {other: kept for other, kept in self.entered.items() if other != number}
        self.entered = others | {number: entered} if entered else others
        self.agenda.touched.setdefault(self, []).append(number)

    def postpone_expiries(self, seconds: float) -> None:
        """Move the end of every shelf and manual finding."""
        for alarm in self.all_alarms():
            alarm.shelf_ends += seconds
        if self.entered:
            self.entered = {n: each._replace(ends=each.ends + seconds) for n, each in self.entered.items()}

    def withdraw(self, number: int) -> None:
        """Put back its sensor's last finding, so that only that one can be held if it has been lost."""
        self.set_entered(number, None)
        self.findings[number], self.judged = self.last_findings[number], False
        enter_finding(self.belief, self.kind.nodes[number], self.findings[number])

    def make_room_for(self, number: int) -> None:
        """Only an asset with a finding on a node that has no evidence pays for the plan that allows it."""
        if number >= len(self.findings) and (survey := self.kind.advice.survey):
            past, self.belief = self.belief.past, survey.start()
            self.belief.past = past
            for node, finding in self.named(enumerate(self.findings)).items():
                enter_finding(self.belief, node, finding)
            more = [None] * (len(survey.observed) - len(self.findings))
            self.findings, self.last_findings = [*self.findings, *more], [*self.last_findings, *more]
            self.evidence = [*self.evidence, *more]

    def age(self, number: int, now: float) -> float | None:
        """Of the last reading behind a finding."""
        evidence = self.evidence[number]
        dated = (
            evidence.sensor.get_last_reading_time()
            if evidence and not evidence.spec.neighbours
            else -math.inf
        )
        return round(max(now - dated, 0.0), 3) if dated > -math.inf else None
