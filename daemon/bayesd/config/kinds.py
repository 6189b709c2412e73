"""A kind of asset: its model, sensors, evidence and alarms, and the copies that overrides make of it."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

from bayesd.config.advice import ADVICE_KEYS, read_advice
from bayesd.config.alarms import THRESHOLD_KEYS, read_alarms, read_built_in_alarms, with_forecasts
from bayesd.config.dependencies import find_monitored_sensors
from bayesd.config.evidence import read_evidence
from bayesd.config.section import Fault, Section, from_text, positive_duration, text
from bayesd.config.sensors import arrange, labels_given, read_sensor
from bayesd.config.specs import ASSET, BUILT_IN_ALARMS, AlarmSpec, EvidenceSpec, Kind, SensorSpec
from bayesd.notation.topics import topic_level
from bayesd.notation.values import plainly
from bayesd_engine import ModelError, Network, NoisyMax, OverBudget, load, unknown

KIND_KEYS = ("model", "step", "sensors", "evidence", "alarms", *ADVICE_KEYS)

SHORTEST_STEP_S = 0.1

# What may differ between assets that share a plan and its routes.
OVERRIDABLE = {
    "sensors": ("max_age", "scale", "offset", "valid", "unavailable"),
    "evidence": ("bins", "deadband", "window", "noise", "reliability"),
    "alarms": (*THRESHOLD_KEYS, "severity", "summary", "runbook"),
}

Overrides = Mapping[tuple[str, str, str], Any]  # such as ("alarms", "damage", "raise_at")
Parts = tuple[tuple[SensorSpec, ...], tuple[EvidenceSpec, ...], tuple[AlarmSpec, ...]]


@dataclass(frozen=True)
class Surroundings:
    locate_file: Callable[[str], Path]
    zone: tzinfo | None
    listed_labels: Collection[str]


# For a fleet, running so small a plan anew is as quick as fetching an asset's own messages from memory.
QUICK_PLAN_BYTES, QUICK_PLAN_CACHE = 2**16, 2**19


class KindReader:
    def __init__(self, name: str, only_asset: str, section: Section, surroundings: Surroundings) -> None:
        """`only_asset` is the asset's name if no message turns out to give one."""
        self._section, self._surroundings = section, surroundings
        self._variants: dict[str, Kind] = {}
        try:
            self._network: Network = load(surroundings.locate_file(section.need("model", text)))
            self._step = _read_step(section, self._network)
            built_in_alarms = read_built_in_alarms(section)
            self._network = with_forecasts(self._network, self._step, section)
            sensors, evidence, alarms = self._read_parts(section)
            observed, conditions = [spec.node for spec in evidence], [spec.when for spec in alarms]
            plan = self._network.compile(observed, [], conditions=conditions)
            if plan.bytes < QUICK_PLAN_BYTES:
                plan.cache_room = min(plan.cache_room, QUICK_PLAN_CACHE)
        except (ModelError, OverBudget) as error:
            raise section.fault(str(error), "model") from None
        has_fleet = any(sensor.names_asset for sensor in sensors)
        suffix = section.get("suffix", from_text(topic_level), "")
        advice, model = read_advice(section, plan), _fingerprint(self._network)
        self.kind = Kind(
            name,
            sensors,
            evidence,
            alarms,
            plan,
            None if has_fleet else only_asset,
            suffix,
            advice,
            model,
            self._step,
            built_in_alarms,
            find_monitored_sensors(self._network, sensors, evidence, alarms),
        )

    def with_overrides(self, overrides: Overrides) -> Kind:
        """Raises ValueError for an override that is faulty."""
        if not overrides:
            return self.kind
        if (key := repr(sorted(overrides.items()))) not in self._variants:
            entries = {part: dict(self._section.section(part).entries) for part in OVERRIDABLE}
            entries["alarms"] = {name: {} for name in BUILT_IN_ALARMS} | entries["alarms"]
            for (part, spelt, setting), value in overrides.items():
                # A spreadsheet's headings get capitals and spaces.
                alike = (name for name in entries[part] if plainly(name) == plainly(spelt))
                name = spelt if spelt in entries[part] else next(alike, spelt)
                self._check_override(part, name, setting, entries)
                entries[part][name] = {**entries[part][name], setting: value}
            changed = Section(entries, "", faults=[])
            with changed.reading():
                sensors, evidence, alarms = self._read_parts(changed)
            built_in_alarms = read_built_in_alarms(changed)
            if changed.faults:
                raise ValueError(changed.faults[0])
            self._variants[key] = replace(
                self.kind, sensors=sensors, evidence=evidence, alarms=alarms, built_in_alarms=built_in_alarms
            )
        return self._variants[key]

    def _check_override(self, part: str, name: str, setting: str, entries: Mapping[str, Any]) -> None:
        place = f"{part}.{name}.{setting}"
        if name not in entries[part]:
            raise ValueError(f"{place}: {unknown('name', name, entries[part])}")
        if setting not in OVERRIDABLE[part]:
            raise ValueError(f"{place}: an asset can override only {', '.join(OVERRIDABLE[part])}")
        shared = {sensor.name for sensor in self.kind.sensors if sensor.shared_by is not None}
        common = {use.node for use in self.kind.evidence if use.sensor in shared or use.neighbours}
        if name in {"sensors": shared, "evidence": common}.get(part, ()):
            raise ValueError(f"{place}: this is shared with other assets, so one cannot override it")

    def _read_parts(self, section: Section) -> Parts:
        zone, listed = self._surroundings.zone, self._surroundings.listed_labels
        alarms = read_alarms(self._network, section)
        declared = section.section("sensors").entries
        if not declared:
            raise section.fault("there is nothing to listen to: add a [sensors.NAME] section")
        sensors = section.each("sensors", partial(read_sensor, declared, zone))
        if len(sensors) < len(declared):
            raise Fault  # the evidence can be judged only once its sensors are right
        sensors = arrange(sensors, listed, section)
        named, labels = {spec.name: spec for spec in sensors}, {*labels_given(sensors), *listed} - {ASSET}
        return sensors, section.each("evidence", partial(read_evidence, self._network, named, labels)), alarms


def _read_step(section: Section, network: Network) -> float | None:
    if not network.linking:
        if "step" in section:
            raise section.fault("the model is not temporal", "step")
        return None
    if network.step and "step" in section:
        raise section.fault("the model has a step of its own, which its numbers are for", "step")
    if (step := network.step or section.need("step", positive_duration)) < SHORTEST_STEP_S:
        raise section.fault(f"a step lasts at least {SHORTEST_STEP_S:g}s")
    return step


def _fingerprint(network: Network) -> str:
    """Of the nodes, states, links and numbers, so that a comment or the file's layout does not change it."""
    digest = hashlib.sha256()
    for node in sorted(network.nodes.values(), key=lambda node: node.name):
        noisy = node.distribution
        digest.update(repr((node.name, node.states, node.parents)).encode())
        if node.transition is not None:
            digest.update(repr((network.step, node.previous)).encode() + node.transition.tobytes())
        digest.update(b"descending" * (isinstance(noisy, NoisyMax) and noisy.descending))
        for table in (*noisy.effects, noisy.leak) if isinstance(noisy, NoisyMax) else (noisy,):
            digest.update(table.tobytes())
    return digest.hexdigest()[:16]
