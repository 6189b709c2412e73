"""What viewers of the page cost diagnosis, on a fleet of backup-power sites.

The core takes messages as fast as it can, on the event loop that serves the page, so all time given to
viewers is lost throughput. They run in another process. Phases with and without them take turns.
"CPU left" is the share of the loop's CPU time that went to messages, which other load hardly changes.
A stall is the time from one batch to the next. "Own work" is its CPU time, less garbage collection.
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import os
import random
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from bayesd.config import load_site
from bayesd.core import Core, Message, Moment
from bayesd.drawing.layout import lay_out
from bayesd.service import heap
from bayesd.web.api import Api
from bayesd.web.history import History
from bayesd.web.http import HttpServer

CONFIG = Path(__file__).parents[1] / "config/backup-power/bayesd.toml"
WALL, PERIOD_S, BATCH, REGIONS, FAULTY_SHARE = 1_800_000_000, 10, 100, 100, 0.02
LAYOUT_NODES = 1000
REFRESH_S = 2.0  # the page's


@dataclass
class Tally:
    messages: int = 0
    wall_s: float = 0.0
    cpu_s: float = 0.0
    stalled_cpu_s: float = 0.0
    stall_s: float = 0.0
    slowest_refresh_s: float = 0.0


def traffic(assets: int) -> Iterator[tuple[list[Message], Moment]]:
    rng, messages = random.Random(0), []
    for number in range(assets):
        topic, faulty = f"sites/r{number % REGIONS}/s{number}", rng.random() < FAULTY_SHARE
        ups = {"status": "OB" if faulty else "OL", "charge": 90}
        meter = dict.fromkeys(("l1", "l2", "l3"), 0 if faulty else 230)
        for device, payload in ("ups", ups), ("meter", meter):
            messages.append((f"{topic}/{device}".encode(), json.dumps(payload).encode(), False))
    batches = [messages[start : start + BATCH] for start in range(0, len(messages), BATCH)]
    for turn, batch in enumerate(itertools.cycle(batches)):
        now = turn * PERIOD_S / len(batches)
        yield batch, Moment(now, WALL + now)


def one_refresh(viewer: int) -> list[str]:
    """Viewers take turns to be on the fleet, on a search, on an asset and in a what-if."""
    asset, events = f"asset=s{viewer}", "history?limit=15"
    on_asset = ["fleet?limit=0", f"asset?{asset}", f"history?{asset}&limit=100"]
    what_if = f"whatif?{asset}&set.PhasesLost=all"
    views = ["fleet?brief", events], ["fleet?brief&find=r1+s2", events], on_asset, [*on_asset, what_if]
    return views[viewer % len(views)]


def view(port: int, viewers: int, pause_s: float, seconds: float) -> float:
    """Return the time that the slowest refresh took."""
    end = time.monotonic() + seconds

    def look(viewer: int) -> float:
        slowest = 0.0
        time.sleep(pause_s * viewer / viewers)
        while (began := time.monotonic()) < end:
            for path in one_refresh(viewer):
                with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
                    connection.request("GET", f"/api/{path}")
                    response = connection.getresponse()
                    assert response.status == 200, response.read()
                    response.read()
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(max(min(pause_s, end - time.monotonic()), 0))
        return slowest

    with ThreadPoolExecutor(viewers or 1) as threads:
        return max(threads.map(look, range(viewers)), default=0.0)


class Daemon:
    def __init__(self, assets: int) -> None:
        self.core, self._traffic = Core(load_site(CONFIG), "bench"), traffic(assets)
        self.history = History((), time.monotonic)

    def step(self) -> None:
        self.core.receive(*next(self._traffic))
        for event in self.core.take_events():
            self.history.note(event)

    async def run(self, seconds: float, tally: Tally) -> None:
        began, began_cpu = time.perf_counter(), time.thread_time()
        while time.perf_counter() - began < seconds:
            self.step()
            paused, paused_cpu = time.perf_counter(), time.thread_time()
            await asyncio.sleep(0)
            tally.stall_s = max(tally.stall_s, time.perf_counter() - paused)
            tally.stalled_cpu_s += time.thread_time() - paused_cpu
            tally.messages += BATCH
        tally.wall_s += time.perf_counter() - began
        tally.cpu_s += time.thread_time() - began_cpu


async def measure(options: argparse.Namespace) -> dict[str, Tally]:
    daemon, listener = Daemon(options.assets), socket.create_server(("127.0.0.1", 0))
    while daemon.core.moment.monotonic < 1000:  # until the faults have alarmed
        daemon.step()
    heap.set_survivors_aside()
    serving = asyncio.create_task(
        HttpServer(listener, Api(lambda: daemon.core, daemon.history).pages()).serve()
    )
    cases = {
        "no viewers": (0, 0.0),
        "1 viewer": (1, REFRESH_S),
        f"{options.viewers} viewers": (options.viewers, REFRESH_S),
        "4 clients with no pause": (4, 0.0),
    }
    tallies, port = {case: Tally() for case in cases}, listener.getsockname()[1]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere:
        elsewhere.submit(view, port, 0, 0, 0).result()
        for _, (case, crowd) in itertools.product(range(options.rounds), cases.items()):
            viewing = asyncio.wrap_future(elsewhere.submit(view, port, *crowd, options.seconds))
            await daemon.run(options.seconds, tally := tallies[case])
            tally.slowest_refresh_s = max(tally.slowest_refresh_s, await viewing)
    serving.cancel()
    return tallies


def layout_seconds(reach: int) -> float:
    """Each node has up to three parents among the `reach` before it."""
    rng = random.Random(0)
    earlier = (range(max(node - reach, 0), node) for node in range(LAYOUT_NODES))
    parents = {str(n): list(map(str, rng.sample(e, min(len(e), 3)))) for n, e in enumerate(earlier)}
    began = time.process_time()
    lay_out(parents)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=10_000)
    parser.add_argument("--viewers", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=4.0, help="of each phase")
    options, slowest = parser.parse_args(), max(map(layout_seconds, (5, 30, LAYOUT_NODES)))
    print(f"Laying out {LAYOUT_NODES:,} nodes takes up to {slowest:.2f} s")
    tallies = asyncio.run(measure(options))
    alone = tallies["no viewers"]
    print(f"{options.assets:,} assets; load average {os.getloadavg()[0]:.1f}")
    print(f"{'':24} messages/s  ratio  CPU left  longest stall  slowest refresh")
    for case, tally in tallies.items():
        share = tally.messages / alone.messages
        print(
            f"{case:24}{tally.messages / tally.wall_s:11,.0f}{share * alone.wall_s / tally.wall_s:7.2f}"
            f"{1 - tally.stalled_cpu_s / tally.cpu_s:10.1%}{tally.stall_s * 1e3:12.1f} ms"
            f"{tally.slowest_refresh_s * 1e3:14.0f} ms"
        )


if __name__ == "__main__":
    main()
