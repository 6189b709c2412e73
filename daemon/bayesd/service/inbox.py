"""Sorts what the broker sends: sensors' messages for the core, and the daemon's own as they come back."""

import asyncio
from operator import itemgetter

from bayesd.config import Site
from bayesd.core import Message
from bayesd.core.intake.routes import OWN_BRANCHES
from bayesd.mqtt import Batch
from bayesd.notation.topics import is_same_topic
from bayesd.service.control import Control
from bayesd.service.driver import Driver
from bayesd.service.echoes import EchoMonitor
from bayesd.service.gaps import GapDetector
from bayesd.service.keeper import Keeper
from bayesd.service.redelivery import Redelivery
from bayesd.service.retained import RetainedAlarms
from bayesd.service.status import StatusChannel

_TOPIC = itemgetter(0)


class Inbox:
    def __init__(
        self,
        site: Site,
        driver: Driver,
        keeper: Keeper,
        redelivery: Redelivery,
        status: StatusChannel,
        echoes: EchoMonitor,
        retained: RetainedAlarms,
        control: Control,
    ) -> None:
        self._driver, self._keeper, self._redelivery = driver, keeper, redelivery
        self._status, self._echoes, self._retained, self._control = status, echoes, retained, control
        self._gaps = GapDetector()
        self._prefix = f"{site.prefix}/".encode()
        own = {branch: f"{site.prefix}/{branch}/".encode() for branch in OWN_BRANCHES}
        self._own = tuple(own.values())
        self._events, self._alarms, self._commands = own["events"], own["alarms"], own["commands"]

    def open(self, session_present: bool) -> None:
        """A new connection. With no session, the broker has queued nothing."""
        self._echoes.forget_all()
        self._gaps.start_connection()
        self._redelivery.reconnected(session_present)
        if not session_present:
            self._driver.listen(new_session=True)

    def receive(self, batch: Batch) -> asyncio.Future[None] | None:
        """Return None if the batch may be acknowledged, or else a future for when it may."""
        self._gaps.check_batch(batch)
        needs_acknowledgement = any(batch.packet_ids)
        if batch.redelivered:
            batch = self._redelivery.without_repeats(batch)
        for topic in batch.oversized:
            self._driver.reject(topic)
        messages, packet_ids = batch.messages, batch.packet_ids
        if self._prefix in b"".join(map(_TOPIC, messages)):
            messages, packet_ids = self._sort(batch)
        if messages:
            self._driver.receive(messages, packet_ids)
        if needs_acknowledgement:
            return self._keeper.flush_journal()
        self._keeper.flush_soon()
        return None

    def _sort(self, batch: Batch) -> tuple[list[Message], list[int]]:
        """Hear our own. Returns the sensors' messages that need not have been applied before those."""
        messages, packet_ids = list[Message](), list[int]()
        for message, packet_id in zip(batch.messages, batch.packet_ids, strict=True):
            ours = (topic := message[0]).startswith(self._own)
            if not ours or self._driver.core.router.is_own_output_read(topic.decode(errors="replace")):
                messages.append(message)
                packet_ids.append(packet_id)
            if ours:
                if messages and not topic.startswith(self._events):  # an event's echo needs no order
                    self._driver.receive(messages, packet_ids)
                    messages, packet_ids = [], []
                self._hear(*message)
        return messages, packet_ids

    def _hear(self, topic: bytes, payload: bytes, retained: bool) -> None:
        if topic.startswith(self._events):
            self._echoes.handle_echo(payload)
        elif topic.startswith(self._alarms):
            self._retained.handle_message(topic, payload, retained)
        elif topic.startswith(self._commands):
            self._control.hear(topic, payload, retained)
        elif not retained and is_same_topic(topic, self._status.topic):
            self._status.handle_message(payload)
