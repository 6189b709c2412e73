"""bayesd's whole diagnosis beside Node-RED's simplest threshold rule, through real Mosquitto.

    npm install --prefix /tmp/peer node-red@5
    python bench/node_red.py /tmp/peer/node_modules/.bin/node-red

They take turns on the same packets, and each must publish exactly the right alarms.
"""

import argparse
import json
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path

import plant
import rig
from trial import Contestant, Trial

RAM_DISK = Path("/dev/shm")
TRIPS, LATENCY_TRIPS = 0.0005, 0.01  # as shares of the messages
LATENCY_RATE = 1000
# The rate and the burst. Node-RED is at its best with bursts, and at its worst with a long backlog.
LOADS = {
    "1,000 a second": (1000, 1),
    "10,000 a second": (10_000, 1),
    "20,000 a second in bursts of 200": (20_000, 200),
    "20,000 a second in bursts of 2,000": (20_000, 2000),
    "a flood": (math.inf, sys.maxsize),
}
COUNTERS = ("inferences_total", "messages_total")


Starter = Callable[[Path, int, int], AbstractContextManager[Contestant]]


@contextmanager
def node_red(options: argparse.Namespace, folder: Path, port: int, qos: int) -> Iterator[Contestant]:
    rule = {"t": "gt", "v": str(plant.LIMIT), "vt": "num"}
    field = "payload.trip" if options.packed else "payload.value"
    steps = [
        {"type": "mqtt in", "topic": "plant/+/+", "qos": str(qos), "datatype": "utf8", "broker": "broker"},
        {"type": "json", "property": "payload"},
        {"type": "switch", "property": field, "propertyType": "msg", "rules": [rule], "outputs": 1},
        {"type": "mqtt out", "topic": "flow/alarms", "qos": "1", "broker": "broker"},
    ]
    flow = [
        {"id": f"n{n}", "z": "tab", "wires": [[f"n{n + 1}"]] * (n < 3), **step}
        for n, step in enumerate(steps)
    ]
    broker = {
        "id": "broker",
        "type": "mqtt-broker",
        "broker": rig.LOOPBACK,
        "port": port,
        "protocolVersion": 4,
    }
    (folder / "flows.json").write_text(json.dumps([{"id": "tab", "type": "tab"}, broker, *flow]))
    settings = {
        "uiHost": rig.LOOPBACK,
        "uiPort": rig.free_port(),
        "httpAdminRoot": False,
        "flowFile": "flows.json",
    }
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)}")
    with rig.Process(folder / "log", options.node_red, "--no-telemetry", "--userDir", folder) as process:
        process.await_line("Connected to broker")
        time.sleep(1)  # it subscribes after saying so
        yield Contestant(process, "flow/alarms", ("raised",))


@contextmanager
def bayesd(options: argparse.Namespace, folder: Path, port: int, qos: int) -> Iterator[Contestant]:
    config = plant.write_site(folder, options.seed, options.window, options.packed)
    with rig.Daemon(config, port) as daemon:
        yield Contestant.of(daemon)


@contextmanager
def trial(
    start: Starter, options: argparse.Namespace, qos: int, trips: float, disk: Path = RAM_DISK
) -> Iterator[Trial]:
    with (
        tempfile.TemporaryDirectory(dir=disk) as folder,
        rig.mosquitto(Path(folder), options.mosquitto) as port,
        start(Path(folder), port, qos) as contestant,
        closing(rig.Wire(port, contestant.alarms)) as wire,
    ):
        ready = Trial(
            contestant, wire, plant.traffic(options.assets, options.seed, trips, options.packed), qos
        )
        ready.play(50_000 + 10 * options.assets, 20_000, 200)  # assets appear, and V8 compiles
        yield ready


def throughput(start: Starter, options: argparse.Namespace, qos: int) -> dict[str, float]:
    with trial(start, options, qos, TRIPS, options.disk) as ready:
        process, port = ready.contestant.process, ready.contestant.http_port
        before = [rig.metric(port, name) for name in COUNTERS] if port else []
        figures = {}
        for name, (rate, burst) in LOADS.items():
            played = ready.play(min(options.messages, int(min(rate, 1e9) * 15)), rate, burst)
            figures[f"messages per CPU-second, {name}"] = played.messages / played.cpu_seconds
            figures[f"private MB, {name}"] = process.megabytes("RssAnon")
            figures[f"resident MB, {name}"] = process.megabytes("VmRSS")
        if port:
            changed, count = (rig.metric(port, name) - n for name, n in zip(COUNTERS, before, strict=True))
            figures["% of messages that changed a finding"] = 100 * changed / count
        return dict(sorted(figures.items(), key=lambda pair: pair[0].partition(",")[0]))


def latency(start: Starter, options: argparse.Namespace, qos: int) -> dict[str, float]:
    figures = {}
    for name, disk in {"RAM disk": RAM_DISK, "real disk": options.disk}.items():
        with trial(start, options, qos, LATENCY_TRIPS, disk) as ready:
            delays = ready.play(options.seconds * LATENCY_RATE, LATENCY_RATE, 1).delays
        centiles = statistics.quantiles(delays, n=100, method="inclusive")
        figures |= {f"ms to an alarm, {name}, p{p}": 1e3 * centiles[p - 1] for p in (50, 99)}
    return figures


PARTS = {"throughput": throughput, "latency": latency}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("node_red", type=Path, nargs="?", help="without it, bayesd runs alone")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--qos", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--assets", type=int, default=1000)
    parser.add_argument(
        "--messages", type=int, default=300_000, help="in a flood, which the broker's queue must hold"
    )
    parser.add_argument("--seconds", type=int, default=60, help="for each trial of latency")
    parser.add_argument("--window", default="5m")
    parser.add_argument("--packed", action="store_true", help="put all ten readings in each message")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"))
    parser.add_argument("--mosquitto", default=rig.MOSQUITTO)
    options = parser.parse_args()
    starters = [partial(start, options) for start in [bayesd, node_red][: 1 + bool(options.node_red)]]
    print(f"{'':67}{'bayesd':>12}{'Node-RED':>12}{'ratio':>8}")
    for part in options.parts:
        for qos in options.qos:
            ours, *theirs = [PARTS[part](start, options, qos) for start in starters]
            for name, value in ours.items():
                peer = "".join(f"{t[name]:12,.2f}{value / t[name]:8.2f}" for t in theirs if name in t)
                print(f"QoS {qos}  {name:60}{value:12,.2f}{peer}", flush=True)


if __name__ == "__main__":
    main()
