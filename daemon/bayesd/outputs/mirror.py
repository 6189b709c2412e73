"""Makes what the broker retains for one system agree with the alarms, by sending only what differs."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NoReturn

from bayesd.core import Core
from bayesd.logs import log
from bayesd.mqtt import Connection, Publication, Refused
from bayesd.outputs.dialect import Dialect
from bayesd.outputs.pacing import Pacer
from bayesd.outputs.source import Source
from bayesd.outputs.topic_index import TopicIndex

QUIET_S = 0.3  # MQTT marks no end to the retained messages, so a pause this long is taken for it
SURELY_ALL_BELOW = 1000  # Mosquitto's default queue, beyond which it may drop some of them
LOOK_EVERY_S = 0.5  # for new assets and reloads, so that a message pays nothing
ECHO_WITHIN_S = 10.0

_EMPTY = hash(b"")


class Mirror:
    def __init__(self, dialect: Dialect, source: Source, index: TopicIndex | None = None) -> None:
        self.retired = False  # the configuration no longer has this output
        self._dialect, self._core = dialect, source.core
        self._index, self._epoch = index or TopicIndex(), source.epoch
        self._retained: dict[str, int | None] = {}  # each payload's hash; None where we cannot be sure
        self._unlisted: int | None = _EMPTY  # the same, for every other topic
        self._changed: dict[str, None] = {}  # assets with new events, which go before all else
        self._seen: set[str] = set()  # the assets visited since the last sweep began
        self._orphans: set[str] = set()  # the topics that none of those has accounted for
        self._swept: Core | None = None  # what the last sweep was of; None if another is due
        self._arrivals = 0
        self._echo_due: float | None = None  # infinite once it is settled
        self._news = asyncio.Event()

    def note(self, asset: str) -> None:
        self._changed[asset] = None
        self._news.set()

    def hear(self, topic: str, payload: bytes, retained: bool) -> None:
        self._arrivals += retained
        if not payload and self._retained.get(topic, _EMPTY) == _EMPTY:
            self._index.remove([topic])  # the echo of a clear confirms that the broker applied it
        if not self._dialect.owns(topic, payload):
            return
        self._echo_due = math.inf
        if retained and (self.retired or not self._dialect.may_return(topic, payload)):
            self._retained[topic], self._swept = hash(payload), None

    async def survey(self, connection: Connection) -> None:
        """Learn what the broker has. It may have lost anything, or missed our last messages."""
        self._retained = {topic: None for topic, digest in self._retained.items() if digest != _EMPTY}
        self._swept, self._echo_due, self._arrivals, counted = None, None, 0, -1
        try:
            await connection.subscribe([self._dialect.filter], qos=0)
        except Refused as refusal:
            log.error("an output cannot read its own topics, so it cannot tidy them", reason=str(refusal))
            self._unlisted, self._echo_due = None, math.inf
            self._merge_index()
            return
        while counted < self._arrivals:
            counted = self._arrivals
            await asyncio.sleep(QUIET_S)
        # An empty result proves nothing: RabbitMQ and AWS IoT send no retained messages to wildcard filters.
        self._unlisted = _EMPTY if 0 < counted < SURELY_ALL_BELOW else None
        self._merge_index()

    async def maintain(self, pacer: Pacer) -> NoReturn:
        while True:
            self._news.clear()
            await self._send_changes(pacer)
            if self._swept is not self._core():
                await self._sweep(pacer)
            elif len(self._seen) < len(assets := self._core().viewer.assets):
                await self._visit(
                    [name for name in assets.keys() - self._seen if assets[name].is_known()], pacer
                )
            self._check_echo()
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_EVERY_S):
                    await self._news.wait()

    async def erase(self, pacer: Pacer) -> None:
        if self._unlisted is None:  # the index may be missing, or newer than the output
            for name in list(self._core().viewer.assets):
                await pacer.send(self._clear_unlisted_topics(name))
        for topic in sorted(self._retained):
            await pacer.send(self._removal(topic))
        await pacer.flush()
        self._index.delete()

    def _merge_index(self) -> None:
        """Reconcile the indexed topics that the broker did not return with the result of `survey`."""
        missing_topics = [
            topic
            for topic, epoch in self._index.epochs.items()
            if topic not in self._retained
            # An empty payload stands for one from another epoch, as it does not contain ours.
            and (self.retired or epoch == self._epoch or not self._dialect.may_return(topic, b""))
        ]
        if self._unlisted is None:
            self._retained |= dict.fromkeys(missing_topics)
        else:
            self._index.remove(missing_topics)

    def _clear_unlisted_topics(self, name: str) -> Iterator[Publication]:
        if (asset := self._core().viewer.assets.get(name)) and asset.is_known():
            for topic, _ in self._dialect.messages(asset):
                if topic not in self._retained:
                    yield Publication(topic, b"", retain=True)

    async def _sweep(self, pacer: Pacer) -> None:
        """Visit every asset, those in alarm first, and then remove what none of them accounts for."""
        core = self._swept = self._core()
        self._seen.clear()
        self._orphans = set(self._retained)
        in_alarm = (name for name, _ in core.standing_alarms())
        await self._visit(dict.fromkeys((*in_alarm, *core.viewer.assets)), pacer)
        while self._orphans and self._swept is self._core():
            await pacer.send(self._next_orphan())
            await self._send_changes(pacer)

    async def _visit(self, names: Iterable[str], pacer: Pacer) -> None:
        for name in names:
            await pacer.send(self._differences(name))
            await self._send_changes(pacer)

    async def _send_changes(self, pacer: Pacer) -> None:
        while self._changed:
            names, self._changed = self._changed, {}
            for name in names:
                await pacer.send(self._differences(name))

    def _differences(self, name: str) -> Iterator[Publication]:
        if not (asset := self._core().viewer.assets.get(name)) or not asset.is_known():
            return
        self._seen.add(name)
        messages = list(self._dialect.messages(asset))
        self._index.add((topic for topic, payload in messages if payload), self._epoch)
        for topic, payload in messages:
            self._orphans.discard(topic)
            if self._retained.get(topic, self._unlisted) != hash(payload):
                self._retained[topic] = hash(payload)
                if payload and self._echo_due is None:
                    self._echo_due = time.monotonic() + ECHO_WITHIN_S
                yield Publication(topic, payload, retain=True)

    def _next_orphan(self) -> Iterator[Publication]:
        yield from self._removal(self._orphans.pop()) if self._orphans else ()

    def _removal(self, topic: str) -> Iterator[Publication]:
        if self._retained.pop(topic) != _EMPTY:
            yield Publication(topic, b"", retain=True)

    def _check_echo(self) -> None:
        """MQTT 3.1.1 does not say what an access list denied."""
        if self._echo_due is not None and self._echo_due < time.monotonic():
            self._echo_due = math.inf
            text = "an output did not come back; the broker must let bayesd write and read it"
            log.error(text, topics=self._dialect.filter)
