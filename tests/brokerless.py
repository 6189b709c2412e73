"""The service in this process, with no broker and with clocks that a test sets."""

import json
import math
import shutil
import socket

from structlog.testing import capture_logs

import every_part
from bayesd.config import load_site
from bayesd.core import Command, Moment
from bayesd.service import Service, clock, driver, keeper, service, turns
from bayesd.store.store import Store
from sites import STORM_CONFIG, WALL, write_site

START = Moment(0.0, WALL)


class Gateway:
    """A kill is a copy of the state folder, taken while the daemon has it open."""

    def __init__(self, folder, monkeypatch, config=STORM_CONFIG, model=every_part.MODEL, now=START):
        self.folder, self.config = folder, write_site(folder, config, model)
        self.now, self.boot, self.wall_is_set, self.lives = now, "first", True, 0
        for module in (clock, service):
            monkeypatch.setattr(module, "boot_id", lambda: self.boot)
        monkeypatch.setattr(keeper, "COMMIT_S", 0)
        monkeypatch.setattr(driver, "PAUSE_S", math.inf)
        if turns.SLICE_S > 0:  # nothing here serves paused work, unless a test asks for pauses
            monkeypatch.setattr(turns, "SLICE_S", math.inf)
        monkeypatch.setattr(clock, "wall_clock_is_set", lambda: self.wall_is_set)
        self.start()

    @property
    def state(self):
        return self.folder / f"state{self.lives}"

    def start(self, backlog=()):
        site = load_site(self.config)
        with socket.socket() as unused, capture_logs() as self.lines:
            self.service = Service(site, Store(self.state, site.journal_bytes), unused, lambda: self.now)
        for message in backlog:
            self.service.driver.receive([message], [0])
        self.service.driver.listen()
        self.confirm()
        return self

    def kill(self):
        killed, self.lives = self.state, self.lives + 1
        self.service.keeper.store.flush()
        self.service.keeper.store.writer.wait_until_idle()
        shutil.copytree(killed, self.state)
        self.service.keeper.store.close()
        return self

    def stop(self):
        self.service.driver.stop_listening()
        self.service.keeper.close()
        return self

    def wait(self, seconds):
        self.now = Moment(self.now.monotonic + seconds, self.now.wall + seconds)
        return self

    def run_timers(self, seconds):
        """Like `wait`, with a broker that confirms each timer's transitions at once."""
        end = self.now.monotonic + seconds
        while (deadline := self.service.core.deadline) <= end:
            self.now = Moment(deadline, self.now.wall + deadline - self.now.monotonic)
            self.service.driver.answered()
        return self.wait(end - self.now.monotonic)

    def send(self, message, times=1):
        for _ in range(times):
            self.wait(60).service.driver.receive([message], [0])
            self.confirm()
        return self

    def send_reading(self, asset, **fields):
        """For the configuration in `gateways`. It takes one second."""
        message = (f"sites/{asset}".encode(), json.dumps(fields).encode(), False)
        self.wait(1).service.driver.receive([message], [0])
        return self.confirm()

    def run_command(self, verb, asset, command_id=None, **fields):
        command = Command(command_id or f"{verb}-{asset}", verb, asset, **fields)
        assert (reply := self.service.driver.command(command)).ok, reply.message
        return self.confirm()

    def confirm(self):
        """Answer the round trip that precedes a transition by a timer."""
        if self.service.core.awaits_confirmation:
            self.service.driver.answered()
        return self

    async def write(self):
        await self.service.keeper._write()
        return self

    @property
    def events(self):
        return self.service.outbox.undelivered()

    def transitions(self):
        return [(event.seq, event.alarm, event.event) for event in self.events]

    def reading(self):
        trace = self.service.core.inspect("s1", self.now)
        return trace and trace.readings["on_battery"]

    def errors(self):
        return [line["event"] for line in self.lines if line["log_level"] == "error"]
