"""A real `bayesd run` that can be killed and started again, and a client that watches it over MQTT."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from bayesd.mqtt import Publication
from brokers import subscriber
from programs import BAYESD, LOOPBACK, PATIENCE_S, fetch, free_port, until

FULL = bool(os.environ.get("BAYESD_TEST_FULL"))
ROOMY = "set_tcp_nodelay true\nmax_inflight_messages 1000\nmax_queued_messages 500000"

# Each alarm follows one sign.
MODEL = "".join(
    f"nodes.{cause}.table = [0.9, 0.1]\n"
    f'nodes.{sign} = {{ parents = ["{cause}"], table = [[0.999, 0.001], [0.01, 0.99]] }}\n'
    for cause, sign in (("Fault", "Bad"), ("Worn", "Used"))
)
WORN_AT = 10**9
CONFIG = f"""
[sensors]
bad = {{ topic = "sites/{{asset}}", field = "bad", max_age = "1h" }}
used = {{ topic = "sites/{{asset}}", field = "used", max_age = "1h" }}
[evidence]
Bad.sensor = "bad"
Used = {{ sensor = "used", stat = "sum", window = "2h", bins = [{WORN_AT}] }}
[alarms]
worn = {{ when.Worn = true, raise_at = 0.7 }}
fault = {{ when.Fault = true, raise_at = 0.7, raise_after = "0s" }}
"""


full_only = pytest.mark.skipif(not FULL, reason="too slow without BAYESD_TEST_FULL=1")


def size(short, full):
    return full if FULL else short


async def metric_at(port, name):
    _, body = await fetch(port, "/metrics")
    samples = dict(line.rsplit(" ", 1) for line in body.decode().splitlines())
    return float(samples.get(f"bayesd_{name}") or samples[name])


class Gateway:
    def __init__(self, folder, broker):
        folder.mkdir()
        (folder / "model.toml").write_text(MODEL)
        self.broker, self.http_port, self.process = broker, free_port(), None
        self.config, self.state, self.log = folder / "site.toml", folder / "state", folder / "bayesd.log"
        self._clock, self._log_start = folder / "clock.json", 0
        self.constants = {}  # overrides for the next launch, such as {"link.STEADY_S": 1}
        self.configure(CONFIG)

    def configure(self, text):
        self.config.write_text(
            f'instance = "gw"\nmodel = "model.toml"\nmqtt.url = "{self.broker.address}"\n'
            f'http.listen = "{LOOPBACK}:{self.http_port}"\nstate.dir = "state"\n{text}'
        )

    def skew_clock(self, wall=0, uptime=0, boot="first"):
        """Seconds to add to what the daemon reads. First call this before it is started."""
        draft = self._clock.with_suffix(".new")
        draft.write_text(json.dumps({"wall": wall, "uptime": uptime, "boot": boot}))
        draft.replace(self._clock)

    def skip(self, seconds):
        """Move a skewed clock on. The daemon takes over four seconds at once for a pause of its process."""
        skew = json.loads(self._clock.read_text())
        self.skew_clock(skew["wall"] + seconds, skew["uptime"] + seconds, skew["boot"])

    async def skip_until(self, name, value):
        """Move a skewed clock on until a metric has `value`, in steps that are no pause of the process."""
        async with asyncio.timeout(PATIENCE_S):
            while await self.metric(name) != value:
                self.skip(2)
                await asyncio.sleep(0.1)

    def launch(self):
        tests = Path(__file__).parent
        script = [tests / "skewed_clock.py", self._clock] if self._clock.exists() else [BAYESD]
        if self.constants:
            script = [tests / "patched_constants.py", json.dumps(self.constants), *script]
        command = [*([] if script == [BAYESD] else [sys.executable]), *script, "run", self.config]
        with self.log.open("a") as output:
            self._log_start = output.tell()
            self.process = subprocess.Popen(command, stderr=output)

    async def start(self):
        self.launch()
        await self.logs("connected to the broker")
        await self.reaches("mqtt_catching_up", 0)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0

    @asynccontextmanager
    async def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.resume()

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def said(self):
        """What the latest process has logged."""
        with self.log.open() as log:
            log.seek(self._log_start)
            return log.read()

    def errors(self):
        """Of every process. A kill may have cut a line short."""
        return [line for line in self.log.read_text().splitlines() if '"level": "error"' in line]

    async def logs(self, text):
        await until(lambda: text in self.said() or self.process.poll() is not None)
        assert text in self.said()

    async def metric(self, name):
        return await metric_at(self.http_port, name)

    async def reaches(self, name, value):
        deadline = asyncio.get_running_loop().time() + PATIENCE_S
        while (found := await self.metric(name)) != value:
            assert asyncio.get_running_loop().time() < deadline, f"{name} is {found}, not {value}"
            await asyncio.sleep(0.03)


class Client:
    """Plays the sites, and hears the events."""

    def __init__(self, connection, inbox):
        self.publish, self._inbox, self._events = connection.publish, inbox, {}

    async def send(self, asset, branch="sites", **fields):
        await self.publish(Publication(f"{branch}/{asset}", json.dumps(fields).encode()))

    @property
    def events(self):
        """In the order of their first arrival. An id that comes again must bring the same event."""
        for _, payload, _ in self._inbox.messages:
            event = json.loads(payload)
            assert self._events.setdefault(event["id"], event) == event
        self._inbox.messages.clear()
        return list(self._events.values())

    def transitions(self):
        return [(event["asset"], event["alarm"], event["event"]) for event in self.events]

    async def hears(self, asset, alarm, event):
        await until(lambda: (asset, alarm, event) in self.transitions())

    async def mark(self, name):
        """Raise an alarm on a new asset. Once that is heard, so is all that earlier messages caused."""
        await self.send(name, bad=True)
        await self.hears(name, "fault", "raised")


@asynccontextmanager
async def client_of(broker, prefix="bayesd"):
    async with subscriber(broker.address, f"{prefix}/events/#") as ends:
        yield Client(*ends)


async def retains(broker, events):
    """Wait until the broker retains the latest of these events for each alarm, and no other."""
    wanted = {f"bayesd/alarms/{event['asset']}/{event['alarm']}".encode(): event for event in events}
    async with asyncio.timeout(PATIENCE_S):
        while True:
            async with subscriber(broker.address, "bayesd/alarms/#") as (_, inbox):
                await asyncio.sleep(0.1)
            if {topic: json.loads(payload) for topic, payload, kept in inbox.messages if kept} == wanted:
                return


def assert_numbered_in_order(events):
    assert len({event["epoch"] for event in events}) == 1
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
