"""A scenario file, checked against its site. Times are in seconds from the scenario's start."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec

from bayesd.config.section import (
    Parser,
    Section,
    duration,
    name_of,
    number,
    one_of,
    one_or_more,
    positive_duration,
    text,
    truth,
)
from bayesd.config.specs import BUILT_IN_ALARMS, SILENT, Site
from bayesd.core import Command, Message
from bayesd.errors import InputError
from bayesd.notation.files import read_toml
from bayesd.notation.times import parse_instant

DEFAULT_START = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
DEFAULT_TOLERANCE = 0.005  # so that a probability rounded to two places passes
EVENTS = (
    *("raised", "cleared", "degraded", "restored", "closed"),
    *("acknowledged", "shelved", "unshelved", "suppressed", "unsuppressed"),
)
CHECKS = ("active", "attention", "degraded", "events", "action", "probability", "findings", "missing")


class ScenarioError(InputError):
    """The scenario is faulty, which is not the same as failing. There is a line per fault."""


@dataclass(frozen=True)
class Send:
    place: str
    at: float
    every: float | None
    until: float  # exclusive, so that the next phase can start there
    messages: tuple[Message, ...]


@dataclass(frozen=True)
class Order:
    place: str
    at: float
    command: Command


@dataclass(frozen=True)
class Expect:
    """A list is the whole of what is expected, and None leaves that matter open."""

    place: str
    at: float
    assets: tuple[str, ...]
    active: tuple[str, ...] | None
    attention: tuple[str, ...] | None
    degraded: tuple[str, ...] | None
    action: str | None
    events: tuple[str, ...] | None
    missing: tuple[str, ...] | None
    probability: Mapping[str, tuple[float, float]]
    findings: Mapping[str, str]


@dataclass(frozen=True)
class Script:
    path: Path
    start: float  # by the wall clock
    sends: tuple[Send, ...]
    orders: tuple[Order, ...]
    expects: tuple[Expect, ...]


def read_script(path: Path, site: Site) -> Script:
    """Raises InputError with the faults found."""
    root = Section(read_toml(path), "", faults=[])
    with root.reading():
        root.allow("start", "send", "command", "expect")
        start = root.get("start", lambda time: parse_instant(str(time), site.timezone or UTC), DEFAULT_START)
        sends = _each_step(root, "send", _read_send)
        orders = _each_step(root, "command", _read_order)
        expects = _each_step(root, "expect", partial(_read_expect, site))
        if not root.entries.get("expect"):
            raise root.fault("this scenario expects nothing: add an [[expect]] section")
    if root.faults:
        raise ScenarioError("\n".join(f"{path}: {fault}" for fault in root.faults))
    return Script(path, start, sends, orders, expects)


def _each_step[Item](root: Section, key: str, read: Callable[[str, Section], Item]) -> tuple[Item, ...]:
    steps = []
    for section in root.listed(key):
        with root.reading():
            steps.append(read(section.place, section))
    return tuple(steps)


def _read_send(place: str, section: Section) -> Send:
    section.allow("at", "every", "until", "asset", "topic", "payload", "retained")
    section.depend("until", on="every")
    at, until = section.get("at", duration, 0.0), section.get("until", duration, math.inf)
    if until <= at:
        raise section.fault("until counts from the scenario's start, and must be later than at")
    topic, payload = section.need("topic", _topic), section.need("payload", _payload)
    assets, retained = section.get("asset", one_or_more(text), ()), section.get("retained", truth, False)
    if bool(assets) != ("{asset}" in topic or "{asset}" in payload):
        raise section.fault("the key asset, and {asset} in the topic or the payload, need each other")
    messages = tuple(
        (topic.replace("{asset}", asset).encode(), payload.replace("{asset}", asset).encode(), retained)
        for asset in assets or [""]
    )
    return Send(place, at, section.get("every", positive_duration, None), until, messages)


def _read_order(place: str, section: Section) -> Order:
    fields = {key: value for key, value in section.entries.items() if key != "at"}
    try:
        return Order(place, section.need("at", duration), msgspec.convert({"id": place, **fields}, Command))
    except msgspec.ValidationError as error:
        raise section.fault(str(error)) from None


def _topic(value: object) -> str:
    if set("+#{}") & set(text(value).replace("{asset}", "")):
        raise ValueError("write the topic as a device sends it; only {asset} is filled in")
    return text(value)


def _payload(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _read_expect(site: Site, place: str, section: Section) -> Expect:
    section.allow("at", "asset", "tolerance", *CHECKS)
    section.depend("tolerance", on="probability")
    if all(section.entries.get(key, {}) == {} for key in CHECKS):
        raise section.fault(f"this expects nothing: add one of {', '.join(CHECKS)}")
    alarms = [alarm.name for kind in site.kinds for alarm in kind.alarms]
    actions = [action.name for kind in site.kinds for action in kind.advice.actions]
    states: dict[str, list[str]] = {}
    for evidence in (evidence for kind in site.kinds for evidence in kind.evidence):
        states.setdefault(evidence.node, []).extend(evidence.states)
    alarm = name_of("alarm", [*alarms, *BUILT_IN_ALARMS])
    (chances := section.section("probability")).allow(*alarms)
    (findings := section.section("findings")).allow(*states)
    bounds = partial(_bounds, section.get("tolerance", _chance, DEFAULT_TOLERANCE))
    only_asset = site.kinds[0].only_asset if len(site.kinds) == 1 else None
    assets = section.get("asset", one_or_more(text), (only_asset,) if only_asset else ())
    if not assets:
        raise section.fault('the key "asset" is required: a name, or a list of them')
    return Expect(
        place=place,
        at=section.need("at", duration),
        assets=assets,
        active=section.get("active", one_or_more(alarm), None),
        attention=section.get("attention", one_or_more(alarm), None),
        action=section.get("action", name_of("action", actions), None),
        degraded=section.get("degraded", one_or_more(alarm), None),
        events=section.get("events", one_or_more(partial(_event, alarm)), None),
        missing=section.get("missing", one_or_more(name_of("evidence node", states)), None),
        probability={name: chances.need(name, bounds) for name in chances.entries},
        findings={node: findings.need(node, partial(_state, states[node])) for node in findings.entries},
    )


def _event(alarm: Parser[str], value: object) -> str:
    name, _, event = text(value).strip().rpartition(" ")
    if not name:
        raise ValueError(f'expected an alarm and what it did, such as "{SILENT} raised", not "{value}"')
    return f"{alarm(name.strip())} {one_of('event', EVENTS)(event)}"


def _state(states: list[str], value: object) -> str:
    return name_of("state", states)(str(value).lower() if isinstance(value, bool) else str(value))


def _bounds(tolerance: float, value: object) -> tuple[float, float]:
    if not isinstance(value, list):
        return max(0, _chance(value) - tolerance), min(1, _chance(value) + tolerance)
    if len(value) != 2 or _chance(value[0]) > _chance(value[1]):
        raise ValueError("expected a probability, or the lowest and the highest, such as [0.7, 1]")
    return value[0], value[1]


def _chance(value: object) -> float:
    if not 0 <= (chance := number(value)) <= 1:
        raise ValueError(f"expected a number from 0 to 1, not {chance:g}")
    return chance
