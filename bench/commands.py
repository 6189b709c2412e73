"""Each command that needs no daemon, as a process, on a usual input and on one ten times its size.

"Growth" is the ratio of the two times beyond that of starting up. Near 10 is linear.
"""

import argparse
import json
import random
import resource
import subprocess
import tempfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

import one_thread  # noqa: F401
import plant
import rig
from bayesd.core import Moment
from bayesd.store.journal import Journal
from bayesd.store.records import Received, encode
from bayesd_engine import load

WALL = 1_800_000_000

COMMANDS = {
    "init": "init new",
    "check, 1,000 listed assets": "check listed.toml",
    "check, a model of 200 nodes": "check wide.toml",
    "read, 100 kB": "read bayesd.toml plant/a/oil -",
    "test, 100 assets for an hour": "test bayesd.toml scenario.toml",
    "replay, 50,000 messages": "replay bayesd.toml recording.jsonl",
    "replay, the same with a chart": "replay bayesd.toml recording.jsonl --chart chart.svg",
    "replay, 5,000 rows of ten readings": "replay bayesd.toml readings.csv",
    "replay, the same with a trace": "replay bayesd.toml readings.csv --trace",
    "export, 50,000 messages": "export bayesd.toml --state .",
    "query, 200 nodes": "query wide.toml --given N9=true",
    "query, the same with --mpe": "query wide.toml --given N9=true --mpe",
    "query, the same with --next": "query wide.toml --next N0",
    "query, the same with --draw": "query wide.toml --draw wide.svg",
    "convert, 200 nodes": "convert wide.toml wide.xdsl",
    "learn, 5,000 cases": "learn model.toml cases.csv --out learnt.toml --sweeps 0",
    "evaluate, 5,000 cases": "evaluate model.toml cases.csv --fault Fault",
    "learn a site, 500 rows": "learn measured.csv --fault fault --out site",
    "learn what is normal, 500 rows": "learn measured.csv --predict c --from a b --out normal.json",
}


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    path.write_text("\n".join(",".join(map(str, row)) for row in (header, *rows)))


def write_traffic(folder: Path, scale: int, seed: int) -> None:
    messages = list(islice(plant.traffic(100 * scale, seed, trips=0.001), 50_000 * scale))
    with (folder / "recording.jsonl").open("w") as file:
        journal = Journal(folder / "journal")
        for number, (topic, payload, *_) in enumerate(messages):
            moment = Moment(number / 100 / scale, WALL + number / 100 / scale)
            print(
                json.dumps({"tst": moment.wall, "topic": topic.decode(), "payload": payload.decode()}),
                file=file,
            )
            journal.append(encode(Received(moment, [(topic, payload, False)], [0])))
        journal.write(journal.take_chunks())
        journal.close()
    rows = enumerate(islice(plant.traffic(10, seed, trips=0.001, packed=True), 5000 * scale))
    readings = ((WALL + n, m.asset, *json.loads(m.payload).values()) for n, m in rows)
    write_csv(folder / "readings.csv", ("time", "asset", *plant.SENSORS), readings)
    names = [f"a{number}" for number in range(100 * scale)]
    (folder / "scenario.toml").write_text(
        f'send = [{{ every = "1m", asset = {names}, topic = "plant/{{asset}}/trip", payload.value = 900 }}]\n'
        f'expect = [{{ at = "1h", asset = {names}, active = ["fault"] }}]'
    )


def write_tables(folder: Path, scale: int, seed: int) -> None:
    rng, network = np.random.default_rng(seed), load(folder / "model.toml")
    cases = network.sample(5000 * scale, seed)
    columns = [np.array(network.nodes[name].states)[states] for name, states in cases.items()]
    write_csv(
        folder / "cases.csv", cases, np.where(rng.random((len(cases), 5000 * scale)) < 0.1, "", columns).T
    )
    faults = rng.integers(3, size=500 * scale)
    a, b = rng.lognormal(faults, 0.7), rng.lognormal(faults % 2, 0.7)
    measured = zip(np.array(["ok", "hot", "arcing"])[faults], a, b, rng.normal(a + b, 1), strict=True)
    write_csv(folder / "measured.csv", ("fault", "a", "b", "c"), measured)
    listed = ((f"a{number}", 0.7 + number % 20 / 100) for number in range(1000 * scale))
    write_csv(folder / "assets.csv", ("asset", "alarms.fault.raise_at"), listed)


def write_inputs(folder: Path, scale: int, seed: int) -> None:
    config, rng = plant.write_site(folder, seed), random.Random(seed)
    (folder / "listed.toml").write_text(f'fleet.inventory = "assets.csv"\n{config.read_text()}')
    causes = ({rng.randrange(max(n - 8, 0), n) for _ in range(2)} for n in range(1, 200 * scale))
    nodes = (
        f"nodes.N{n} = {{ leak = 0.01, causes = {{ {', '.join(f'N{cause} = 0.4' for cause in own)} }} }}"
        for n, own in enumerate(causes, 1)
    )
    (folder / "wide.toml").write_text("\n".join(["nodes.N0.table = [0.9, 0.1]", *nodes]))
    write_traffic(folder, scale, seed)
    write_tables(folder, scale, seed)


def cpu_seconds(folder: Path, command: str, scale: int) -> float:
    payload = json.dumps({"value": 1, "more": [0.25] * 16_000 * scale}).encode()
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ran = subprocess.run([rig.BAYESD, *command.split()], cwd=folder, input=payload, capture_output=True)
    if ran.returncode:
        raise SystemExit(f"bayesd {command}: {ran.stderr.decode()}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="those whose names start with this")
    parser.add_argument("--seed", type=int, default=1)
    options, columns = parser.parse_args(), []
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            write_inputs(folder := Path(name), scale, options.seed)
            start = min(cpu_seconds(folder, "query model.toml H00", 0) for _ in range(3))
            chosen = {name: command for name, command in COMMANDS.items() if name.startswith(options.only)}
            columns.append({name: cpu_seconds(folder, command, scale) for name, command in chosen.items()})
    usual, large = columns
    growth = {name: max(large[name] - start, 0) / max(usual[name] - start, 0.05) for name in usual}
    print(f"Starting up takes {start:.2f} CPU seconds.")
    rig.print_table(["CPU seconds", "ten times", "growth"], [usual, large, growth])


if __name__ == "__main__":
    main()
