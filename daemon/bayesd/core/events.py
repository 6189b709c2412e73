"""What is published when an alarm changes."""

from collections.abc import Mapping
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import asdict

from bayesd.config.specs import EVIDENCE_CONFLICT, SILENT, AlarmSpec
from bayesd.core import inference
from bayesd.core.advice.adviser import Adviser
from bayesd.core.advice.inquiry import Findings
from bayesd.core.advice.schema import Cause, Decision, Dissent, Explanation, NextCheck, Uncertainty
from bayesd.core.agenda import Agenda
from bayesd.core.alarms import Alarm, BuiltInAlarm
from bayesd.core.assets import Asset
from bayesd.core.built_in_alarms import LostSensor, describe_lost_sensors
from bayesd.core.findings.finders import Finding, state_of


class Weighed(Struct, omit_defaults=True):
    node: str
    state: str
    age_s: float | None
    weight_db: float | None
    entered_by: str | None = None


class Event(Struct):
    """This is a stored format, with all that it holds. It has each of `Advice`'s fields."""

    id: str
    instance: str
    epoch: str
    seq: int
    time: str
    asset: str
    alarm: str
    event: str
    active: bool
    degraded: bool
    probability: float | None
    severity: str
    summary: str
    evidence: list[Weighed]
    missing: list[str]
    held: list[Weighed]
    attention: bool = False
    acknowledged: bool = False
    latched: bool = False
    suppressed: bool = False
    shelved_until: str | None = None
    since: str | None = None
    by: str | None = None
    note: str | None = None
    explanation: Explanation | None = None
    causes: tuple[Cause, ...] = ()
    check_next: NextCheck | None = None
    disagrees: tuple[Dissent, ...] = ()
    decision: Decision | None = None
    omitted: tuple[str, ...] = ()
    runbook: str | None = None
    kind: str = ""
    model: str | None = None
    doubt: Uncertainty | None = None
    sensors: tuple[LostSensor, ...] = ()  # of `silent` and `sensor_lost`
    conflict: dict[str, str] = {}  # of `evidence_conflict`

    def has_valid_topic(self) -> bool:
        """For an event from the disk or the broker: whether `asset` and `alarm` can be topic levels."""
        names = self.asset + self.alarm
        return names.isprintable() and {*"/+#"}.isdisjoint(names)


class EventLog:
    def __init__(self, instance: str, epoch: str, agenda: Agenda) -> None:
        self.events: list[Event] = []
        self.epoch, self.seq = epoch, 0
        self.id_prefix = epoch
        self._adviser = Adviser()
        self._instance, self._agenda = instance, agenda

    def changed(self, asset: Asset, alarm: Alarm, event: str, now: float) -> Event:
        spec = alarm.spec
        record = self._begin(asset.name, spec.name, event, spec.severity, spec.summary, now)
        if event == "raised":
            alarm.since = record.time
        record.active, record.degraded, record.since = alarm.active, alarm.degraded, alarm.since
        record.attention, record.acknowledged = alarm.needs_attention, alarm.acknowledged
        record.latched, record.suppressed = alarm.latched, alarm.suppressed
        record.shelved_until = alarm.shelved_until
        record.probability = asset.probability(alarm)
        record.evidence, record.held = weigh(asset, alarm, now)
        record.missing, record.kind = asset.missing(), asset.kind.name
        record.runbook, record.model = runbook(spec, asset.name), asset.kind.model
        if isinstance(alarm, BuiltInAlarm) and alarm.active:
            record.sensors = describe_lost_sensors(asset, alarm)
            record.conflict = asset.describe_conflict() if spec.name == EVIDENCE_CONFLICT else {}
        advice = self._adviser.advise(asset, alarm, grounds(asset, alarm), asset.entered_nodes(), now)
        for part, value in asdict(advice).items():
            setattr(record, part, value)
        return record

    def closed(self, last: Event, now: float) -> None:
        """The alarm, or its asset, is gone from the configuration."""
        self._begin(last.asset, last.alarm, "closed", last.severity, last.summary, now)

    def _begin(self, asset: str, alarm: str, event: str, severity: str, summary: str, now: float) -> Event:
        self.seq += 1
        record = Event(
            id=f"{self.id_prefix}-{self.seq}",
            instance=self._instance,
            epoch=self.epoch,
            seq=self.seq,
            time=self._agenda.spelt(now),
            asset=asset,
            alarm=alarm,
            event=event,
            active=False,
            degraded=False,
            probability=None,
            severity=severity,
            summary=summary,
            evidence=[],
            missing=[],
            held=[],
        )
        self.events.append(record)
        return record


def grounds(asset: Asset, alarm: Alarm) -> list[Findings]:
    """The findings to advise on, and then those to fall back on. Silence is no reason to stand down."""
    current = asset.named(enumerate(asset.findings)) | asset.named(
        _get_relevant_conflict(asset, alarm).items()
    )
    if alarm.spec.name == SILENT and alarm.active:
        return [asset.last_together(), current]
    own, every = (
        asset.named(n for each in some if each.active or each is alarm for n in asset.held_for(each).items())
        for some in ([alarm], asset.alarms)
    )
    return [current | every, current | own, current] if every else [current]


def weigh(asset: Asset, alarm: Alarm, now: float) -> tuple[list[Weighed], list[Weighed]]:
    """The current findings and the held ones, each heaviest first."""
    if isinstance(alarm, BuiltInAlarm):
        shows_last = alarm.active and alarm.spec.name == SILENT
        pairs = zip(asset.list_findings(), asset.last_findings, strict=True)
        findings = enumerate(finding or (last if shows_last else None) for finding, last in pairs)
        return [entry(asset, number, finding, now) for number, finding in findings if finding], []
    index, held = asset.alarms.index(alarm), asset.held_for(alarm) if alarm.active else {}
    conflict = _get_relevant_conflict(asset, alarm)

    def weighed(findings: Mapping[int, Finding], context: inference.Changes) -> list[Weighed]:
        weights = zip(findings, inference.weights_db(asset, index, findings, context), strict=True)
        entries = [entry(asset, number, findings[number], now, weight) for number, weight in weights]
        return sorted(entries, key=lambda entry: -abs(entry.weight_db or 0))

    current = {number: finding for number, finding in enumerate(asset.findings) if finding}
    return weighed({**current, **conflict}, conflict), weighed(held, held) if held else []


def _get_relevant_conflict(asset: Asset, alarm: Alarm) -> Mapping[int, Finding]:
    """An alarm that does not depend on the conflicting findings is explained without them."""
    return asset.conflict if asset.conflict and asset.probability(alarm) is None else {}


def entry(asset: Asset, number: int, finding: Finding, now: float, weight: float | None = None) -> Weighed:
    node, state = asset.kind.nodes[number], state_of(finding)
    if entered := asset.entered.get(number):
        return Weighed(node, state, round(max(now - entered.at, 0.0), 3), weight, entered.by)
    return Weighed(node, state, asset.age(number, now), weight)


def runbook(spec: AlarmSpec, asset: str) -> str | None:
    names = {"asset": asset, "alarm": spec.name}
    return spec.runbook and spec.runbook.format_map(
        {key: quote(name, safe="") for key, name in names.items()}
    )
