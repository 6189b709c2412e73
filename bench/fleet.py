"""A running daemon through each of its interfaces, as its fleet grows.

A stall is the longest that a health check waited meanwhile.
"""

import argparse
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import plant
import rig
from trial import Contestant, Trial

TRIPS, RATE, BURST = 0.00005, 20_000, 200


def timed(daemon: rig.Daemon, name: str, action: Callable[[], object]) -> dict[str, float]:
    with daemon.watched() as waits:
        began = time.perf_counter()
        action()
        took = time.perf_counter() - began
    return {f"{name}, ms": 1e3 * took, f"{name}, stall in ms": 1e3 * max(waits)}


def under_traffic(daemon: rig.Daemon, trial: Trial, assets: int, seconds: int) -> dict[str, float]:
    trial.play(10 * assets, RATE, BURST)
    trial.play(10 * assets, RATE * 2, BURST)  # now every window has a past
    played = trial.play(seconds * RATE, RATE, BURST)
    figures = {"µs a message": 1e6 * played.cpu_seconds / played.messages}
    figures["private MB"] = daemon.megabytes("RssAnon")
    with daemon.watched() as waits:
        trial.play(400_000)
    figures["a flood, stall in ms"] = 1e3 * max(waits)
    time.sleep(2)
    cpu = daemon.cpu_seconds()
    time.sleep(seconds)
    return figures | {"idle, % of a core": 100 * (daemon.cpu_seconds() - cpu) / seconds}


def interfaces(daemon: rig.Daemon) -> dict[str, float]:
    def reload() -> None:
        daemon.popen.send_signal(signal.SIGHUP)
        daemon.await_line("reloaded the configuration")
        subprocess.run(
            [*shelve[:-2], "--for", "2h"], check=True, capture_output=True
        )  # waits for the snapshot

    figures = {}
    for path in ("/metrics", "/api/fleet?find=a1", "/api/asset?asset=a1"):
        figures |= timed(daemon, path, lambda path=path: rig.fetch(daemon.http_port, path))
    shelve = [rig.BAYESD, "shelve", daemon.config, "a1", "fault", "--for", "1h"]
    for command in (
        shelve,
        [rig.BAYESD, "explain", daemon.config, "a1"],
        [rig.BAYESD, "watch", daemon.config],
    ):
        figures |= timed(
            daemon, command[1], lambda c=command: subprocess.run(c, check=True, capture_output=True)
        )
    return figures | timed(daemon, "a reload", reload)


def measure(folder: Path, assets: int, options: argparse.Namespace) -> dict[str, float]:
    config = plant.write_site(folder, options.seed, options.window)
    with rig.mosquitto(folder) as port:
        with rig.Daemon(config, port) as daemon, closing(rig.Wire(port, "bayesd/events/#")) as wire:
            trial = Trial(Contestant.of(daemon), wire, plant.traffic(assets, options.seed, TRIPS), qos=1)
            figures = under_traffic(daemon, trial, assets, options.seconds)
            daemon.popen.kill()
        with rig.Daemon(config, port) as daemon:
            figures |= {"ready after a kill, s": daemon.ready_after, **interfaces(daemon)}
            stopping = time.perf_counter()
        figures["a stop, s"] = time.perf_counter() - stopping
        with rig.Daemon(config, port) as daemon:
            figures["ready after a stop, s"] = daemon.ready_after
            assert rig.metric(daemon.http_port, "assets") == assets
            figures["the store, MB"] = rig.metric(daemon.http_port, "store_bytes") / 1e6
            daemon.popen.kill()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--seconds", type=int, default=40, help="of traffic, and of idling")
    parser.add_argument("--window", default="5m")
    parser.add_argument("--seed", type=int, default=1)
    options, columns = parser.parse_args(), []
    for assets in options.assets:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), assets, options))
    rig.print_table([f"{assets:,} assets" for assets in options.assets], columns)


if __name__ == "__main__":
    main()
