"""Writes the reference's configuration and messages as users write them."""

import json
import math
import re

from support.reference.inputs import MISSING_KEY
from support.reference.statistics import CUSUM_SLACK, CUSUM_TARGET

ASSET = "x"
DATA_TOPIC, AVAILABILITY_TOPIC = "data/{asset}", "status/{asset}"
EPOCH = 1_800_000_000  # the wall clock at time 0; a multiple of every step


def format_table(header, entries):
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in entries.items() if value is not None]
    return f"[{header}]\n{''.join(lines)}"


def format_model(config, edits=frozenset()):
    """A state's name ends in its index, except for true and false."""
    suffix = "_new" * ("rename" in edits)
    binned_nodes = {node.name for node in config.nodes if len(node.table[0]) > 2}
    text = f'step = "{config.step}s"\n' if config.step else ""
    for node in config.nodes:
        states = [f"state{suffix}{index}" for index in range(len(node.table[0]))]
        entries = {
            "states": states if node.name in binned_nodes else None,
            "parents": node.parent and [node.parent + suffix],
            "table": node.table if node.parent else node.table[0],
            "previous": [node.name + suffix] if node.transition else None,
            "transition": node.transition or None,
        }
        text += format_table(f"nodes.{node.name}{suffix}", entries)
    return text


def format_config(config, edits=frozenset()):
    """`edits` holds values of `Reload.edit`, none of which changes the meaning."""
    suffix, is_respelled = "_new" * ("rename" in edits), "spelling" in edits

    def format_duration(seconds):
        return f"{round(seconds * 1000)}ms" if is_respelled else f"{seconds}s"

    text = 'model = "model.toml"\n'
    for sensor in config.sensors:
        entries = {
            "topic": DATA_TOPIC,
            "each": sensor.name,
            "field": '"v"' if is_respelled else "v",
            "time": "t" if sensor.has_timestamps else None,
            "valid": [0, 1000],
            "max_age": "never" if sensor.max_age == math.inf else format_duration(sensor.max_age),
            "availability": AVAILABILITY_TOPIC if sensor.has_availability else None,
            "retained": "trust" if sensor.trusts_retained else None,
        }
        text += format_table(f"sensors.{sensor.name}{suffix}", entries)
    if config.expression:
        expression = re.sub(r"\b[ab]\b", rf"\g<0>{suffix}", config.expression)
        if is_respelled:
            expression = f"({expression.replace(' * ', '*').replace('2', '2.0')})"
        text += format_table(f"sensors.derived{suffix}", {"expr": expression})
    for evidence in config.evidence:
        entries = {
            "sensor": evidence.sensor + suffix,
            "stat": None if is_respelled and evidence.statistic == "last" else evidence.statistic,
            "bins": [float(edge) if is_respelled else edge for edge in evidence.edges] or None,
            "window": format_duration(evidence.window) if evidence.window else None,
            "deadband": evidence.deadband or None,
        }
        if evidence.statistic == "cusum":
            number_type = float if is_respelled else int
            entries |= {"target": number_type(CUSUM_TARGET), "slack": number_type(CUSUM_SLACK)}
        text += format_table(f"evidence.{evidence.node}{suffix}", entries)
    for alarm in config.alarms:
        entries = {
            f"when.{alarm.node}{suffix}": True,
            "raise_at": alarm.raise_at,
            "clear_at": alarm.clear_at,
            "raise_after": format_duration(alarm.raise_after),
            "clear_after": format_duration(alarm.clear_after),
            "summary": "edited" if "unrelated" in edits else None,
        }
        text += format_table(f"alarms.{alarm.name}", entries)
    return text


def format_payload(samples):
    payload = {}
    for sample in samples:
        entry = {} if sample.value == MISSING_KEY else {"v": sample.value}
        if sample.timestamp is not None:
            entry["t"] = EPOCH + sample.timestamp
        payload.setdefault(sample.sensor, []).append(entry)
    return json.dumps(payload)


def parse_name(name):
    """Return the name of a sensor or node from before a rename."""
    return name.removesuffix("_new")


def parse_state(state):
    return {None: None, "false": 0, "true": 1}[state] if state in (None, "false", "true") else int(state[-1])
