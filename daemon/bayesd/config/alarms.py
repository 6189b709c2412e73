"""The [alarms.*] sections."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from urllib.parse import urlsplit

from bayesd.config.section import (
    Section,
    duration,
    from_text,
    name_of,
    one_of,
    one_or_more,
    positive,
    probability,
    text,
    truth,
)
from bayesd.config.specs import BUILT_IN_ALARMS, SEVERITIES, SILENT, AlarmSpec
from bayesd.config.states import read_when
from bayesd.notation.topics import topic_level
from bayesd_engine import Network, steps_in

FORECAST_MARK = " (forecast)"
COST_KEYS = ("miss_cost", "false_alarm_cost")
THRESHOLD_KEYS = ("raise_at", *COST_KEYS, "clear_at", "raise_after", "clear_after")


def read_alarms(network: Network, kind: Section) -> tuple[AlarmSpec, ...]:
    """Each comes after those that suppress it."""
    sections = kind.section("alarms")
    declared = [name for name in sections.entries if not _is_built_in(name, sections.section(name))]
    alarms = tuple(filter(None, kind.each("alarms", partial(_read_alarm, network, declared))))
    return _causes_first(alarms, kind) if len(alarms) == len(declared) else alarms


def read_built_in_alarms(kind: Section) -> tuple[AlarmSpec, ...]:
    """Return the enabled ones, with their settings."""
    sections, alarms = kind.section("alarms"), []
    for name, default in BUILT_IN_ALARMS.items():
        with (section := sections.section(name)).reading():
            if _is_built_in(name, section):
                section.allow("severity", "raise_after", "enabled")
                severity = section.get("severity", one_of("severity", SEVERITIES), default.severity)
                raise_after = section.get("raise_after", duration, default.raise_after)
                if section.get("enabled", truth, True):
                    alarms.append(replace(default, severity=severity, raise_after=raise_after))
    return tuple(alarms)


def _is_built_in(name: str, section: Section) -> bool:
    """An alarm with a `when` replaces the built-in one of its name, unless that is `silent`."""
    return name in BUILT_IN_ALARMS and "when" not in section


def with_forecasts(network: Network, step: float | None, kind: Section) -> Network:
    """An alarm that looks ahead gets a node of its own, and so is as incremental as any other."""
    alarms = kind.section("alarms")
    for name in alarms.entries:
        if "within" in (section := alarms.section(name)):
            steps = section.need("within", lambda value: steps_in(duration(value), step))
            network = network.with_forecast(_forecast_node(name), read_when(section, network), steps)
    return network


def _forecast_node(alarm: str) -> str:
    return f"{alarm}{FORECAST_MARK}"


def _read_alarm(network: Network, declared: Collection[str], name: str, section: Section) -> AlarmSpec | None:
    if name not in declared:
        return None
    section.allow(
        "when", "within", *THRESHOLD_KEYS, "severity", "summary", "runbook", "latch", "suppressed_by"
    )
    if name == SILENT:
        raise section.fault("this name belongs to the built-in alarm for an asset that goes dark")
    try:
        topic_level(name)
    except ValueError as error:
        raise section.fault(f"the name {error}") from None
    raise_at = _threshold(section)
    clear_at = section.get("clear_at", probability, raise_at / 2)
    if clear_at > raise_at:
        raise section.fault(f"{clear_at} is above raise_at, which is {raise_at:g}", "clear_at")
    return AlarmSpec(
        name=name,
        when={_forecast_node(name): "true"} if "within" in section else read_when(section, network),
        raise_at=raise_at,
        clear_at=clear_at,
        raise_after=section.get("raise_after", duration, 0.0),
        clear_after=section.get("clear_after", duration, 0.0),
        severity=section.get("severity", one_of("severity", SEVERITIES), "warning"),
        summary=section.get("summary", text, name),
        runbook=section.get("runbook", from_text(_link), None),
        latch=section.get("latch", truth, False),
        suppressed_by=section.get("suppressed_by", one_or_more(name_of("alarm", declared)), ()),
    )


def _threshold(section: Section) -> float:
    """With costs, it is the probability at which raising and keeping quiet are expected to cost the same."""
    if not any(key in section for key in COST_KEYS):
        return section.need("raise_at", probability)
    section.exclude("raise_at", *COST_KEYS)
    miss, false_alarm = (section.need(key, positive) for key in COST_KEYS)
    return false_alarm / (false_alarm + miss)


def _link(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise ValueError("expected a link that starts with http:// or https://")
    if set("{}") & set(url.replace("{asset}", "").replace("{alarm}", "")):
        raise ValueError("only {asset} and {alarm} are filled in")
    return url


def _causes_first(alarms: Sequence[AlarmSpec], kind: Section) -> tuple[AlarmSpec, ...]:
    causes, depths = {alarm.name: alarm.suppressed_by for alarm in alarms}, dict[str, int]()
    try:
        for name in TopologicalSorter(causes).static_order():
            depths[name] = max((depths[cause] + 1 for cause in causes[name]), default=0)
    except CycleError as error:
        raise kind.fault(
            f"suppressed_by goes round in a circle: {' → '.join(error.args[1])}", "alarms"
        ) from None
    ordered = sorted(alarms, key=lambda alarm: depths[alarm.name])
    indexes = {alarm.name: index for index, alarm in enumerate(ordered)}
    return tuple(replace(a, suppressors=tuple(indexes[name] for name in a.suppressed_by)) for a in ordered)
