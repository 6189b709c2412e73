"""The [sensors.*] sections, and how a kind's sensors depend on each other."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from graphlib import CycleError, TopologicalSorter

from bayesd.config.derived import DERIVING_KEYS, read_derived
from bayesd.config.extraction import (
    ALERT_KEYS,
    CONVERSION_KEYS,
    EXTRACTION_KEYS,
    read_conversion,
    read_extraction,
)
from bayesd.config.section import Section, from_text, name_of, one_of, one_or_more, positive_duration
from bayesd.config.signatures import sign_sensor
from bayesd.config.specs import ASSET, SensorSpec
from bayesd.notation.topics import Pattern
from bayesd.notation.values import fold

AVAILABILITY = "availability of "  # starts the name of each hidden sensor; its topic follows


def read_sensor(declared: Collection[str], zone: tzinfo | None, name: str, section: Section) -> SensorSpec:
    if any(key in section for key in DERIVING_KEYS):
        return read_derived(declared, name, section)
    own_keys = ("topic", *DERIVING_KEYS, "max_age", "retained", "requires", "availability")
    section.allow(*own_keys, *EXTRACTION_KEYS, *ALERT_KEYS, *CONVERSION_KEYS)
    topic, max_age = section.need("topic", from_text(Pattern)), section.need("max_age", _max_age)
    if "asset" in section and ASSET in topic.captures:
        raise section.fault("either the topic's {asset} or the asset key names the asset, not both")
    availability = section.get("availability", one_or_more(from_text(Pattern)), ())
    return SensorSpec(
        name=name,
        topic=topic,
        max_age=max_age,
        trusts_retained=bool(section.get("retained", one_of("value", ["trust"]), None))
        or max_age == math.inf,
        settings=section.entries,
        extraction=read_extraction(section, zone),
        conversion=read_conversion(section),
        requires=section.get("requires", one_or_more(name_of("sensor", declared)), ()),
        availability=tuple(AVAILABILITY + pattern.text for pattern in availability),
    )


def _max_age(value: object) -> float:
    return math.inf if str(value).strip().lower() == "never" else positive_duration(value)


def arrange(sensors: Sequence[SensorSpec], labels: Collection[str], kind: Section) -> tuple[SensorSpec, ...]:
    """Add the hidden sensors, settle which are shared, and put each after those upstream of it.

    `labels` are those that the inventory gives.
    """
    named = {sensor.name: sensor for sensor in sensors}
    for name in {name: None for sensor in sensors for name in sensor.availability}:
        named[name] = SensorSpec(name, Pattern(name.removeprefix(AVAILABILITY)), hidden=True)
    if any(sensor.names_asset for sensor in sensors):
        shared = {n: s.topic.captures for n, s in named.items() if s.topic and not s.names_asset}
        named |= {name: replace(named[name], shared_by=captures) for name, captures in shared.items()}
    _check_captures(named, labels, kind)
    try:
        order = list(TopologicalSorter({name: s.upstream for name, s in named.items()}).static_order())
    except CycleError as error:
        raise kind.fault(f"these depend on each other: {' -> '.join(error.args[1])}", "sensors") from None
    for name in order:
        depth = max((named[other].depth + 1 for other in named[name].upstream), default=0)
        named[name] = replace(sign_sensor(named[name], named), depth=depth)
    return tuple(sorted(named.values(), key=lambda sensor: sensor.depth))


def labels_given(sensors: Collection[SensorSpec]) -> set[str]:
    """The labels that an asset gets from its own topics."""
    return {
        name for sensor in sensors if sensor.topic and sensor.names_asset for name in sensor.topic.captures
    }


def _check_captures(sensors: Mapping[str, SensorSpec], listed: Collection[str], kind: Section) -> None:
    """A shared sensor reaches an asset through its labels."""
    has_fleet = any(sensor.names_asset and not sensor.hidden for sensor in sensors.values())
    known = labels_given(sensors.values()) | set(listed) if has_fleet else set()
    for name, sensor in sensors.items():
        place = f"sensors.{name}"
        if sensor.topic and (
            strays := [capture for capture in sensor.topic.captures if not {capture, fold(capture)} & known]
        ):
            cause = f"write {{asset}} for {{{strays[-1]}}} if it names what is diagnosed, and otherwise +"
            if has_fleet:
                cause = f"no topic has both {{asset}} and {{{strays[0]}}}, and no inventory gives that label"
                cause += "; add it to an asset's own topic, or write + here"
            kind.note(cause, place if sensor.hidden else f"{place}.topic")
        for above in (sensors[other] for other in sensor.upstream if sensor.shared_by is not None):
            if above.shared_by is None or not {*above.shared_by} <= {*(sensor.shared_by or ())}:
                kind.note(f'it is shared by assets that do not all share "{above.name}"', place)
