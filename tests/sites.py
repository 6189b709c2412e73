"""A core in virtual time, for tests that are a short series of messages and what should follow."""

import itertools
import json
import re

from bayesd.config import load_site
from bayesd.core import Command, Core, Moment
from networks import STORM

WALL = 1_800_000_000.0
_IDS = itertools.count(1000)

STORM_CONFIG = (STORM.parent / "bayesd.toml").read_text().replace('"storm.toml"', f'"{STORM}"')

# One fault, with two signs of it and a three-state measurement.
MODEL = """
[nodes.Fault]
table = [0.9, 0.1]
[nodes.A]
parents = ["Fault"]
table = [[0.99, 0.01], [0.1, 0.9]]
[nodes.B]
parents = ["Fault"]
table = [[0.9, 0.1], [0.4, 0.6]]
[nodes.Level]
states = ["low", "normal", "high"]
parents = ["Fault"]
table = [[0.05, 0.9, 0.05], [0.5, 0.2, 0.3]]
"""


def write_site(folder, config, model=MODEL):
    (folder / "model.toml").write_text(model)
    (folder / "site.toml").write_text(
        config if re.search("^model =", config, re.MULTILINE) else f'model = "model.toml"\n{config}'
    )
    return folder / "site.toml"


class Scenario:
    def __init__(self, folder, config, model=MODEL):
        self.site = load_site(write_site(folder, config, model))
        self.now, self.wall_offset = 0.0, WALL
        self.traces, self.events, self.notices = [], [], []
        self.core = Core(self.site, "test", self.traces.append)

    @property
    def moment(self):
        return Moment(self.now, self.now + self.wall_offset)

    def at(self, now):
        self.now = now
        self.core.advance(self.moment)
        return self._collect()

    def send(self, topic, payload, retained=False):
        if not isinstance(payload, bytes):
            payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode(errors="replace")
        self.core.receive([(topic.encode(), payload, retained)], self.moment)
        return self._collect()

    def command(self, verb, **fields):
        """By default for the asset "x", and with a new id."""
        reply = self.core.command(
            Command(**{"id": str(next(_IDS)), "asset": "x", **fields}, command=verb), self.moment
        )
        self._collect()
        return reply

    def repeat(self, topic, payload, until, every=60):
        while self.now + every <= until:
            self.at(self.now + every).send(topic, payload)
        return self.at(until)

    def state(self, asset=None):
        return next(trace for trace in reversed(self.traces) if asset in (None, trace.asset))

    def reading(self, sensor, asset=None):
        return self.state(asset).readings[sensor]

    def finding(self, node, asset=None):
        return self.state(asset).findings[node]

    def list_events(self, alarm=None):
        return [event for event in self.events if alarm in (None, event.alarm)]

    def transitions(self, alarm=None):
        return [event.event for event in self.list_events(alarm)]

    @property
    def rejected(self):
        return {reason: count for reason, count in self.core.counts.rejected.items() if count}

    def _collect(self):
        self.events += self.core.take_events()
        self.notices += self.core.take_notices()
        return self
