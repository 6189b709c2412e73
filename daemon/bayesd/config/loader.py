"""From a configuration file to a checked site, with its models loaded and compiled."""

import hashlib
import json
import os
import socket
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bayesd.config.derived import open_predictors
from bayesd.config.endpoints import BROKER_KEYS, parse_prefix, read_broker
from bayesd.config.fleet import FLEET_KEYS, read_fleet
from bayesd.config.inventory import Entry, read_inventory
from bayesd.config.kinds import KIND_KEYS, KindReader, Surroundings
from bayesd.config.outputs import check_for_loops, read_outputs
from bayesd.config.section import Section, duration, from_text, truth, whole_number
from bayesd.config.sources import Sources
from bayesd.config.specs import FeedbackSpec, Kind, Site
from bayesd.errors import ConfigError
from bayesd.notation.addresses import DEFAULT_LISTEN, parse_listen
from bayesd.notation.files import read_toml
from bayesd.notation.times import parse_zone
from bayesd.notation.topics import topic_level

JOURNAL_MIB = 64
SHELL_KEYS = ("feedback", "mqtt", "http", "state", "outputs")  # these have no bearing on the diagnosis


def load_site(path: Path, model: Path | None = None) -> Site:
    """Raises ConfigError with the faults found. `model` replaces the one at the top of the file."""
    root = Section(read_toml(path), "", faults=[])
    if "nodes" in root and "model" not in root:
        raise ConfigError(f'{path}: this is a model; give the configuration that has model = "{path.name}"')
    if model and "model" not in root:
        raise ConfigError(f"{path}: each kind has a model of its own, so copy the file and change it there")
    root.entries |= {"model": str(model.absolute())} if model else {}
    if named := os.environ.get("BAYESD_INSTANCE"):  # by bayesd@.service
        root.entries.setdefault("instance", named)
    return _build_site(root, path, path.parent.joinpath)


def rebuild_site(sources: Sources) -> Site:
    """Return the site that `sources` came from, less its SHELL_KEYS. Raises ConfigError or OSError."""
    with sources.extract_files() as paths:
        root = Section(json.loads(sources.settings), "", faults=[])
        return _build_site(root, Path("the stored configuration"), paths.__getitem__)


def _build_site(root: Section, path: Path, find_file: Callable[[str], Path]) -> Site:
    sources = Sources(json.dumps(_get_diagnosis_entries(root), default=str), {})

    def locate_file(name: str) -> Path:
        sources.add_file(name, file := find_file(name))
        return file

    nearby = from_text(path.parent.joinpath)
    instance, zone, entries = socket.gethostname(), None, list[Entry]()
    with root.reading():
        root.allow("instance", "timezone", *SHELL_KEYS, "fleet", "kinds", *KIND_KEYS)
    with root.reading():
        instance = root.get("instance", from_text(topic_level), instance)
        zone = root.get("timezone", from_text(parse_zone), None)
    with root.reading():
        (mqtt := root.section("mqtt")).allow(*BROKER_KEYS, "prefix", "commands")
        broker = read_broker(mqtt, path.parent)
        prefix = mqtt.get("prefix", from_text(parse_prefix), "bayesd")
        takes_mqtt_commands = mqtt.get("commands", truth, False)
    with root.reading():
        (http := root.section("http")).allow("listen")
        listen = http.get("listen", from_text(parse_listen), DEFAULT_LISTEN)
    with root.reading():
        (state := root.section("state")).allow("dir", "journal_mib")
        state_dir = state.get("dir", nearby, None)
        journal_mib = state.get("journal_mib", whole_number(4, 2**20), JOURNAL_MIB)
    with root.reading():
        outputs = read_outputs(root.section("outputs"))
    with root.reading():
        feedback = _read_feedback(root.section("feedback"))
    with root.reading():
        (fleet := root.section("fleet")).allow(*FLEET_KEYS)
        entries = (
            read_inventory(fleet.need("inventory", from_text(locate_file))) if "inventory" in fleet else []
        )
    open_predictors(root, locate_file)
    kinds = _read_kinds(
        root,
        instance,
        Surroundings(locate_file, zone, {label for entry in entries for label in entry.labels}),
    )
    if not root.faults:
        with root.reading():
            fleet_spec = read_fleet(fleet, entries, kinds)
            check_for_loops(root.section("outputs"), prefix, (reader.kind for reader in kinds.values()))
    if root.faults:
        raise ConfigError("\n".join(f"{path}: {fault}" for fault in root.faults))
    loaded = tuple(reader.kind for reader in kinds.values())
    fingerprint = _fingerprint(root, instance, entries, loaded)
    return Site(
        instance,
        prefix,
        broker,
        takes_mqtt_commands,
        listen,
        state_dir,
        journal_mib * 2**20,
        zone,
        loaded,
        fleet_spec,
        outputs,
        fingerprint,
        sources,
        feedback,
    )


def _read_feedback(section: Section) -> FeedbackSpec:
    section.allow("period", "samples")
    if (period := section.get("period", duration, FeedbackSpec.period)) < 60:
        raise section.fault("expected at least 1m", "period")
    return FeedbackSpec(period, section.get("samples", whole_number(0, 1000), FeedbackSpec.samples))


def _get_diagnosis_entries(root: Section) -> dict[str, Any]:
    return {key: value for key, value in root.entries.items() if key not in SHELL_KEYS}


def _fingerprint(root: Section, instance: str, entries: list[Entry], kinds: Sequence[Kind]) -> str:
    diagnosis = _get_diagnosis_entries(root)
    listed = [replace(entry, place="") for entry in entries]
    models = [kind.model for kind in kinds]
    return hashlib.sha256(
        repr((version("bayesd"), instance, diagnosis, listed, models)).encode()
    ).hexdigest()[:16]


def _read_kinds(root: Section, instance: str, surroundings: Surroundings) -> dict[str, KindReader]:
    """The kind at the top level, if there is one, has no name."""

    def named(name: str, section: Section) -> KindReader:
        section.allow(*KIND_KEYS, "suffix")
        try:
            topic_level(name)
        except ValueError as error:
            raise section.fault(f"the name {error}") from None
        return KindReader(name, name, section, surroundings)

    readers = []
    if any(key in root for key in KIND_KEYS) or not root.entries.get("kinds"):
        with root.reading():
            readers.append(KindReader("", instance, root, surroundings))
    return {reader.kind.name: reader for reader in (*readers, *root.each("kinds", named))}
