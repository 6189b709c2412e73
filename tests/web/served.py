"""A core in virtual time behind the real HTTP server, which has a thread of its own."""

import asyncio
import itertools
import json
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode

from bayesd.core import Command
from bayesd.web.api import Api
from bayesd.web.history import History
from bayesd.web.http import HttpServer
from programs import LOOPBACK, PATIENCE_S
from sites import Scenario

MODEL = """
nodes.Fault.table = [0.99, 0.01]
nodes.Overload.table = [0.98, 0.02]
nodes.Hot = { causes = { Fault = 0.9, Overload = 0.9 }, leak = 0.001 }
nodes.Noisy = { parents = ["Fault"], table = [[0.99, 0.01], [0.1, 0.9]] }
nodes.Shaking = { parents = ["Fault"], table = [[0.95, 0.05], [0.2, 0.8]] }
nodes.Quiet = { parents = ["Noisy"], table = [[0, 1], [1, 0]] }
"""
SENSORS = {"hot": "Hot", "noisy": "Noisy", "shaking": "Shaking", "quiet": "Quiet", "says": None}
CONFIG = """
instance = "gw1"
causes = ["Fault", "Overload"]
sensors.rain = { topic = "weather/{zone}", max_age = "1h" }
checks.Overload = { summary = "Read the ammeter", cost = 5 }
actions.wait = { summary = "Wait", plus = [{ when = { Fault = true }, cost = 1000 }] }
actions.crew = { summary = "Send a crew", cost = 300 }
alarms.heat = { when.Hot = true, raise_at = 0.95, suppressed_by = "fault", summary = "Running hot" }
[alarms.fault]
when.Fault = true
raise_at = 0.7
latch = true
severity = "critical"
summary = "Probable bearing fault"
runbook = "https://example.org/{alarm}?site={asset}"
""" + "".join(
    f'[sensors.{sensor}]\ntopic = "pumps/{{zone}}/{{asset}}"\nfield = "{sensor}"\nmax_age = "10m"\n'
    + (f'[evidence.{node}]\nsensor = "{sensor}"\n' if node else "")
    for sensor, node in SENSORS.items()
)


class Served(Scenario):
    def __init__(self, folder, config=CONFIG, model=MODEL, prefix=""):
        """With a `prefix`, the paths are as a reverse proxy would show them."""
        super().__init__(folder, config, model)
        self._history = History((), lambda: self.now, self._get_latest_event)
        self.at(0)
        self.port, self.requests, self._ids = 0, [], itertools.count()
        self.turn = threading.RLock()  # the server's thread and the test's take turns at the core
        pages = Api(lambda: self.core, self._history).pages()
        self._pages = {prefix + path: self._watched(path, page) for path, page in pages.items()}
        self._prefix = prefix

    def _watched(self, path, page):
        def render(query):
            with self.turn:
                self.requests.append(path)
                return page.render(query)

        return page._replace(render=render)

    def _get_latest_event(self, asset, alarm):
        return next((event for event in reversed(self.list_events(alarm)) if event.asset == asset), None)

    def start(self):
        listener = socket.create_server((LOOPBACK, self.port))
        self.port, self._loop = listener.getsockname()[1], asyncio.new_event_loop()
        self._serving = self._loop.create_task(HttpServer(listener, self._pages).serve())
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def _serve(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner, suppress(asyncio.CancelledError):
            runner.get_loop().run_until_complete(self._serving)

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._serving.cancel)
            self._thread.join()

    def url(self, fragment=()):
        return f"http://{LOOPBACK}:{self.port}{self._prefix}/#{urlencode(fragment)}"

    def report(self, asset, zone="north", **readings):
        with self.turn:
            return self.send(f"pumps/{zone}/{asset}", readings)

    def wait(self, seconds):
        with self.turn:
            return self.at(self.now + seconds)

    def command(self, verb, asset, **details):
        with self.turn:
            reply = self.core.command(Command(str(next(self._ids)), verb, asset, **details), self.moment)
            assert reply.ok, reply.message
            return self._collect()

    def _collect(self):
        noted = len(self.events)
        super()._collect()
        for event in self.events[noted:]:
            self._history.note(event)
        return self

    def request(self, path, **headers):
        with closing(HTTPConnection(LOOPBACK, self.port, timeout=PATIENCE_S)) as connection:
            connection.request("GET", self._prefix + path, headers=headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    def get(self, name, expected=200, **query):
        status, _, body = self.request(f"/api/{name}?{urlencode(query)}")
        assert status == expected, body
        return json.loads(body)
