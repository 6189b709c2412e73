"""The core's CPU time per message, with no broker, for each way of reading one.

Each case has one sensor for each of a fleet of assets, and about one
message in ten jumps between two levels. The ratio is to decoding the plain case's payload with `json`.
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

from bayesd.config import load_site
from bayesd.core import Core, Moment

WALL, PERIOD, BATCH, MESSAGES = 1_800_000_000, 10, 100, 200_000

MODEL = """
nodes.Fault.table = [0.99, 0.01]
nodes.Sign = { parents = ["Fault"], table = [[0.9, 0.1], [0.2, 0.8]] }
"""
CONFIG = """
model = "model.toml"
[sensors.s]
topic = "sites/{zone}/{asset}"
max_age = "1m"
%s
[evidence.Sign]
%s
[alarms.fault]
when.Fault = true
raise_at = 0.5
"""
JSON = '{"id": "%(id)s", "t": %(t)d, "energy": {"amps": 1.5, "volts": %(v).1f}}'
FIELD, LAST = 'field = "energy.volts"', 'sensor = "s"\nbins = [230]'
CASES = {  # the payload, the sensor's keys and the evidence's
    "a plain path": (JSON, FIELD, LAST),
    "a bare number": ("%(v).1f", "", LAST),
    "scale": (JSON, f"{FIELD}\nscale = 1.001", LAST),
    "its own time": (JSON, f'{FIELD}\ntime = "t"', LAST),
    "where": (JSON, f"{FIELD}\nwhere = \"id != 'x'\"", LAST),
    "a JMESPath function": (JSON, 'field = "abs(energy.volts)"', LAST),
    "line protocol": ("m,id=%(id)s volts=%(v).1f %(t)d", 'format = "influx"\nfield = "fields.volts"', LAST),
    "expr": (JSON, f'{FIELD}\n[sensors.e]\nexpr = "1 - s / 230"', 'sensor = "e"\nbins = [0]'),
    "noise": (JSON, FIELD, f"{LAST}\nnoise = 2"),
    "neighbours": (
        JSON,
        f'{FIELD}\n[sensors.e]\nexpr = "s < 230"',
        'sensor = "e"\nstat = "neighbours"\nlabel = "zone"\nbins = [0.9]\nhold = "1h"',
    ),
} | {
    stat: (JSON, FIELD, f'sensor = "s"\nstat = "{stat}"\nwindow = "5m"\nbins = [{edge}]')
    for stat, edge in {"mean": 225, "min": 225, "slope": 0.1, "sum": 7000}.items()
}


def traffic(
    template: str, assets: int, count: int, period: float = PERIOD
) -> list[tuple[Moment, list[tuple[bytes, bytes, bool]]]]:
    rng, low, batches = random.Random(0), [False] * assets, []
    for first in range(0, count, BATCH):
        now, batch = first * period / assets, []
        for asset in (index % assets for index in range(first, first + BATCH)):
            low[asset] ^= rng.random() < 0.1
            payload = template % {"id": asset, "t": WALL + now, "v": rng.gauss(220 if low[asset] else 240, 2)}
            batch.append((b"sites/%d/%d" % (asset % 20, asset), payload.encode(), False))
        batches.append((Moment(now, WALL + now), batch))
    return batches


def seconds_per_message(folder: Path, case: str, assets: int, options: argparse.Namespace) -> float:
    template, *keys = CASES[case]
    (folder / "site.toml").write_text((CONFIG % tuple(keys)).replace("5m", options.window))
    core, batches = (
        Core(load_site(folder / "site.toml"), "bench"),
        traffic(template, assets, assets + MESSAGES, options.period),
    )
    for moment, batch in batches[: assets // BATCH]:  # each asset appears, untimed
        core.receive(batch, moment)
    began = time.process_time()
    for moment, batch in batches[assets // BATCH :]:
        core.receive(batch, moment)
    assert not any(core.counts.rejected.values())
    return (time.process_time() - began) / MESSAGES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--window", default="5m")
    parser.add_argument("--period", type=float, default=PERIOD, help="seconds between a sensor's readings")
    options = parser.parse_args()
    payloads, began = (
        [message[1] for _, batch in traffic(JSON, 1000, 50_000) for message in batch],
        time.process_time(),
    )
    for payload in payloads:
        json.loads(payload)
    yardstick = (time.process_time() - began) / len(payloads)
    print(
        f"json.loads takes {yardstick * 1e6:.1f} us. Assets:"
        + "".join(f"{count:>16,}" for count in options.assets)
    )
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "model.toml").write_text(MODEL)
        for case in options.cases:
            costs = [seconds_per_message(Path(folder), case, assets, options) for assets in options.assets]
            print(
                f"{case:32}" + "".join(f"{c * 1e6:8.1f} us {c / yardstick:3.1f}x" for c in costs), flush=True
            )


if __name__ == "__main__":
    main()
