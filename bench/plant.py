"""The benchmarks' site: a seeded network of 32 nodes, ten sensors for each asset, and their traffic.

Five sensors are windowed. Four others jump between states, so that a tenth of the readings change a
finding. The last, `trip`, outweighs them all, so the right alarms are known whatever the timing.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayesd_engine import load

WINDOWED = {"oil": "mean", "load": "mean", "current": "max", "volts": "min", "gas": "slope"}
JUMPING = ("fan", "tap", "door", "level")
SENSORS = (*WINDOWED, *JUMPING, "trip")
JUMP_CHANCE = 0.25
LIMIT = 500  # only a trip reads above it
LAYERS = (6, 8, 7)  # of hidden nodes


class Message(NamedTuple):
    topic: bytes
    payload: bytes
    asset: str
    event: str | None  # that it should cause


def model(seed: int) -> str:
    rng, lines = random.Random(seed), []

    def add(name: str, parents: list[str], states: tuple[str, ...] = ("false", "true")) -> str:
        rows = [[rng.uniform(1, 3) for _ in states] for _ in range(2 ** len(parents))]
        table = [[round(share / sum(row), 4) for share in row] for row in rows]
        keys = {"states": states, "parents": parents, "table": table if parents else table[0]}
        lines.extend([f"[nodes.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())])
        return name

    hidden: list[str] = []
    for depth, width in enumerate(LAYERS):
        above = hidden[-LAYERS[depth - 1] :] if depth else []
        # Each takes the one above it, so that every node bears on some sensor and none can be dropped.
        pairs = [rng.sample(above, 2) + above[n % len(above) :][:1] if above else [] for n in range(width)]
        hidden += [add(f"H{depth}{n}", list(dict.fromkeys(pair[::-1]))) for n, pair in enumerate(pairs)]
    last = hidden[-LAYERS[-1] :]
    for n, sensor in enumerate(SENSORS[:-1]):
        add(sensor.title(), [last[n % len(last)], rng.choice(hidden[: -len(last)])], ("low", "usual", "high"))
    add("Fault", rng.sample(last, 2))
    return "\n".join([*lines, '[nodes.Trip]\nparents = ["Fault"]\ntable = [[0.99, 0.01], [0.01, 0.99]]\n'])


def write_site(folder: Path, seed: int, window: str = "5m", packed: bool = False) -> Path:
    """If `packed`, one message has all ten of an asset's readings."""
    lines = ['instance = "bench"', 'model = "model.toml"']
    for sensor in SENSORS:
        topic, field = ("all", sensor) if packed else (sensor, "value")
        lines.append(
            f'sensors.{sensor} = {{ topic = "plant/{{asset}}/{topic}", field = "{field}", max_age = "1h" }}'
        )
        edges = [LIMIT] if sensor == "trip" else [-2, 2] if sensor == "gas" else [40, 60]
        stat = f', stat = "{WINDOWED[sensor]}", window = "{window}"' if sensor in WINDOWED else ""
        lines.append(f'evidence.{sensor.title()} = {{ sensor = "{sensor}", bins = {edges}{stat} }}')
    lines.append('alarms.fault = { when.Fault = true, raise_at = 0.8, clear_at = 0.5, severity = "major" }')
    (folder / "model.toml").write_text(model(seed))
    (path := folder / "bayesd.toml").write_text("\n".join(lines))
    return path


def traffic(assets: int, seed: int, trips: float, packed: bool = False) -> Iterator[Message]:
    """Round after round, in which each sensor of each asset reports once. The first is in order and quiet.

    `trips` is the share of the messages that raise an alarm. Each is cleared in the next round.
    """
    rng = random.Random(seed)
    levels = {(f"a{n}", sensor): 50 for n in range(assets) for sensor in SENSORS}
    keys, size = list(levels), len(SENSORS) if packed else 1
    groups = [keys[n : n + size] for n in range(0, len(keys), size)]
    chance = 0.0
    while True:
        for group in groups:
            fields, event = {}, None
            for asset, sensor in group:
                level = levels[asset, sensor]
                if sensor in JUMPING and rng.random() < JUMP_CHANCE:
                    level = rng.choice([other for other in (25, 50, 75) if other != level])
                elif sensor == "trip" and (level > LIMIT or rng.random() < chance):
                    level, event = (50, "cleared") if level > LIMIT else (900, "raised")
                levels[asset, sensor] = level
                fields[sensor if packed else "value"] = round(rng.gauss(level, 1.5), 2)
            topic = f"plant/{asset}/{'all' if packed else sensor}"
            yield Message(topic.encode(), json.dumps(fields).encode(), asset, event)
        if not chance:
            rng.shuffle(groups)
            chance = trips * (1 if packed else len(SENSORS))


def check_probabilities(model_path: Path, events: list[dict[str, Any]]) -> None:
    """Against numpy's own sum over the whole network, on the findings that each event lists."""
    nodes = load(model_path).nodes
    axis = {name: number for number, name in enumerate(nodes)}
    tables = [
        x for name, node in nodes.items() for x in (node.table, [axis[n] for n in (*node.parents, name)])
    ]
    for event in events:
        seen = {
            each["node"]: np.equal(nodes[each["node"]].states, each["state"]) for each in event["evidence"]
        }
        findings = [x for name, state in seen.items() for x in (state * 1.0, [axis[name]])]
        joint = np.einsum(*tables, *findings, [axis["Fault"]], optimize=("greedy", 2**24))
        if len(seen) < len(SENSORS) - 1 or abs(joint[1] / joint.sum() - event["probability"]) > 1e-9:
            raise AssertionError(f"expected {joint[1] / joint.sum()} on all findings, and got {event}")
