"""Playing the plant's traffic to a running program, and checking every alarm that comes back."""

import json
import math
import sys
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import plant
import rig
from plant import Message


class Contestant(NamedTuple):
    process: rig.Process
    alarms: str  # the filter for what it publishes
    announces: tuple[str, ...]  # a threshold rule says nothing when a reading is good again
    http_port: int | None = None

    @classmethod
    def of(cls, daemon: rig.Daemon) -> Contestant:
        return cls(daemon, "bayesd/events/#", ("raised", "cleared"), daemon.http_port)


class Played(NamedTuple):
    messages: int
    cpu_seconds: float
    delays: list[float]  # of the raises


class Trial:
    """One contestant, warmed up on a broker of its own."""

    def __init__(self, contestant: Contestant, wire: rig.Wire, stream: Iterator[Message], qos: int) -> None:
        self.contestant, self._wire, self._stream, self._qos = contestant, wire, stream, qos

    def play(self, count: int, rate: float = math.inf, burst: int = sys.maxsize) -> Played:
        """So many messages, in bursts that average this rate."""
        messages = list(islice(self._stream, count))
        while messages[-1].event != "raised":  # that alarm shows that all before it are done
            messages.append(next(self._stream))
        packets = [rig.publish_packet(m.topic, m.payload, self._qos, n) for n, m in enumerate(messages)]
        bursts = [b"".join(packets[n : n + burst]) for n in range(0, len(packets), burst)]
        causes = {n: m for n, m in enumerate(messages) if m.event in self.contestant.announces}
        wire, process, sent_at = self._wire, self.contestant.process, []
        wire.heard.clear()
        cpu, began = process.cpu_seconds(), time.perf_counter()
        for number, each in enumerate(bursts):
            wire.listen(began + number * burst / rate - time.perf_counter())
            sent_at.append(time.perf_counter())
            wire.send(each)
        wire.listen(rig.PATIENCE_S, len(causes))
        if self.contestant.http_port:
            rig.fetch(self.contestant.http_port, "/metrics")
        cpu = process.cpu_seconds() - cpu
        wire.listen(0.2)
        self._check(list(causes.values()))
        pairs = zip(causes.items(), wire.heard, strict=True)
        delays = [at - sent_at[n // burst] for (n, cause), (at, *_) in pairs if cause.event == "raised"]
        return Played(len(messages), cpu, delays)

    def _check(self, causes: list[Message]) -> None:
        heard = [json.loads(payload) for *_, payload in self._wire.heard]
        if self.contestant.http_port:
            plant.check_probabilities(self.contestant.process.log.with_name("model.toml"), heard[-20:])
            right = [(event["asset"], event["event"]) for event in heard] == [
                (m.asset, m.event) for m in causes
            ]
        else:
            right = heard == [json.loads(m.payload) for m in causes]
        if not right:
            raise AssertionError(f"wrong alarms: {len(heard)} came, for {len(causes)} causes")
