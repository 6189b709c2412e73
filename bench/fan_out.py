"""One weather alert that raises an alarm on every asset, and then all going silent, over Mosquitto."""

import argparse
import json
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

import rig

MODEL = Path(__file__).parent.parent / "config/storm/storm.toml"
CONFIG = """
model = "storm.toml"
sensors.alert = { topic = "weather/{region}", max_age = "1h" }
sensors.on_battery = { topic = "sites/{region}/{asset}", max_age = "1h", availability = "grid/{region}" }
evidence = { WeatherAlert.sensor = "alert", BatteryPower.sensor = "on_battery" }
alarms.storm = { when.Storm = true, raise_at = 0.6, clear_at = 0.55 }
"""
# What is sent, and the alarm and the event that every asset must then publish.
STEPS = {
    "an alert": (b"weather/north", b"true", "storm", "raised"),
    "its end": (b"weather/north", b"false", "storm", "cleared"),
    "all go silent": (b"grid/north", b"offline", "silent", "raised"),
}


def measure(folder: Path, assets: int) -> dict[str, float]:
    shutil.copy(MODEL, folder)
    (config := folder / "bayesd.toml").write_text(CONFIG)
    names, figures = {f"s{number}" for number in range(assets)}, {}
    with (
        rig.mosquitto(folder) as port,
        rig.Daemon(config, port) as daemon,
        closing(rig.Wire(port, "bayesd/events/#")) as wire,
    ):
        first = [(b"weather/north", b"false"), *((f"sites/north/{name}".encode(), b"true") for name in names)]
        wire.send(b"".join(rig.publish_packet(*message, qos=0) for message in first))
        rig.until(lambda: rig.metric(daemon.http_port, "assets") == assets, every=0.5)
        for step, (topic, payload, alarm, event) in STEPS.items():
            wire.heard.clear()
            with daemon.watched() as waits:
                began = time.perf_counter()
                wire.send(rig.publish_packet(topic, payload, qos=0))
                wire.listen(rig.PATIENCE_S, assets)
                wire.listen(1)
            events = [json.loads(each) for *_, each in wire.heard]
            assert sorted((e["asset"], e["alarm"], e["event"]) for e in events) == [
                (n, alarm, event) for n in sorted(names)
            ]
            figures[f"{step}, ms to the first event"] = 1e3 * (wire.heard[0][0] - began)
            figures[f"{step}, ms to the last"] = 1e3 * (wire.heard[-1][0] - began)
            figures[f"{step}, stall in ms"] = 1e3 * max(waits)
        return figures | {"private MB": daemon.megabytes("RssAnon")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, nargs="+", default=[1000, 10_000, 100_000])
    options, columns = parser.parse_args(), []
    for assets in options.assets:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), assets))
    rig.print_table([f"{assets:,} assets" for assets in options.assets], columns)


if __name__ == "__main__":
    main()
