"""The reference suite's only use of bayesd: it sends configuration, messages and time, and reads results."""

import tempfile
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from bayesd.config import load_site
from bayesd.core import Core, Moment, finish
from support import config_text
from support.config_text import ASSET, AVAILABILITY_TOPIC, DATA_TOPIC, EPOCH, parse_name, parse_state
from support.reference.inputs import Availability, Outage, Publish, Reload

MODES = ("traced", "untraced", "daemon")  # "daemon" is untraced, and defers transitions until a broker probe


@lru_cache(maxsize=8)
def load_config(config, edits):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "model.toml").write_text(config_text.format_model(config, edits))
        Path(directory, "site.toml").write_text(config_text.format_config(config, edits))
        return load_site(Path(directory, "site.toml"))


class CoreAdapter:
    def __init__(self, config, mode):
        self._config, self._mode = config, mode
        self._edits = frozenset()
        self._now = 0.0
        self._events = []
        self._core = self._create_core()

    @property
    def transitions(self):
        """The (time, alarm, event) of each event so far."""
        return [(datetime.fromisoformat(e.time).timestamp() - EPOCH, e.alarm, e.event) for e in self._events]

    def apply(self, item):
        self._advance(item.start if isinstance(item, Outage) else item.time)
        match item:
            case Publish():
                self._publish(item)
            case Availability():
                self._receive(AVAILABILITY_TOPIC, "online" if item.is_online else "offline")
            case Outage():
                self._interrupt(item)
            case Reload():
                self._edits ^= {item.edit}
                site = load_config(self._config, self._edits)
                self._core = finish(self._core.reconfigured(site, self._list_latest_events()))
        self._answer_probe()

    def get_state(self):
        """Return the readings, findings and probabilities by name, or None if the asset does not exist."""
        trace = self._core.inspect(ASSET, self._moment)
        return trace and (
            {parse_name(name): reading for name, reading in trace.readings.items()},
            {parse_name(name): parse_state(state) for name, state in trace.findings.items()},
            trace.probabilities,
        )

    @property
    def _moment(self):
        return Moment(self._now, EPOCH + self._now)

    def _create_core(self):
        tracer = (lambda trace: None) if self._mode == "traced" else None
        return Core(load_config(self._config, self._edits), "test", tracer, wary=self._mode == "daemon")

    def _advance(self, end):
        while self._mode == "daemon" and self._core.deadline < end:
            self._now = max(self._core.deadline, self._now)
            self._core.advance(self._moment)
            self._answer_probe()
        self._now = float(end)
        self._core.advance(self._moment)
        self._answer_probe()

    def _answer_probe(self):
        if self._core.awaits_confirmation:
            self._core.answered(self._moment)
        self._events += self._core.take_events()

    def _publish(self, message):
        self._receive(DATA_TOPIC, config_text.format_payload(message.samples), message.is_retained)

    def _receive(self, topic, payload, is_retained=False):
        self._core.receive(
            [(topic.format(asset=ASSET).encode(), payload.encode(), is_retained)], self._moment
        )

    def _interrupt(self, outage):
        if outage.is_restart:
            snapshot, seq = finish(self._core.snapshot()), self._core.seq
            self._core = self._create_core()
            finish(self._core.restore(snapshot))
            self._core.reconcile(self._list_latest_events(), seq)
        if outage.time > outage.start:
            self._core.disconnected(self._moment)
            for message in outage.backlog:
                self._now = float(message.time)
                self._publish(message)
            self._now = float(outage.time)
            self._core.connected(self._moment)

    def _list_latest_events(self):
        return list({event.alarm: event for event in self._events}.values())
