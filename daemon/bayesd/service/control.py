"""Takes operators' commands: from a local socket, and from MQTT where that is enabled."""

import asyncio
import math
import os
import socket
import struct
from collections.abc import Awaitable, Callable
from typing import NoReturn

import msgspec

from bayesd.config import Site
from bayesd.core import Command, Reply
from bayesd.door import Door
from bayesd.logs import log
from bayesd.mqtt import Connection, Publication, Refused
from bayesd.notation.addresses import Address, control_socket
from bayesd.notation.topics import is_covered, is_same_topic
from bayesd.service.clock import uptime
from bayesd.service.driver import Driver

MAX_COMMAND_BYTES = 8192
MAX_WAITING = 1000
PAUSE_S = 0.1  # between batches from MQTT, each of which costs a sync
DUPLICATE_WINDOW_S = 1.0

_CREDENTIALS = struct.Struct("iII")  # pid, uid and gid


class Control:
    def __init__(self, site: Site, driver: Driver, stored: Callable[[], Awaitable[None]]) -> None:
        """`stored` waits until all that the commands so far have done is on disk."""
        self.results = {"done": 0, "refused": 0}
        self._topic, self._replies = (
            f"{site.prefix}/{branch}/{site.instance}" for branch in ("commands", "replies")
        )
        self._enabled, self._driver, self._stored = site.takes_mqtt_commands, driver, stored
        self._waiting: list[bytes] = []
        self._arrival_times: dict[int, float] = {}  # by payload hash, oldest first
        self._retained: bytes | None = None
        self._arrived = asyncio.Event()

    async def serve_locally(self, address: Address) -> None:
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(control_socket(address))
            except OSError as error:
                log.error("cannot listen for commands; diagnosis goes on without", reason=str(error))
                return
            await Door(listener, self._exchange, MAX_COMMAND_BYTES).serve()

    def hear(self, topic: bytes, payload: bytes, retained: bool) -> None:
        if not self._enabled or not is_same_topic(topic, self._topic):
            return
        if retained or not payload:  # an empty one removes what was retained
            self._retained = payload
        elif self._is_second_copy(payload):
            return
        elif len(self._waiting) < MAX_WAITING and self._driver.core.listening:
            self._waiting.append(payload[: MAX_COMMAND_BYTES + 1])
            self._arrived.set()
        else:  # too many, or of unknown age
            self.results["refused"] += 1

    def _is_second_copy(self, payload: bytes) -> bool:
        """Some brokers send one for a sensor's wildcard filter, even after the first has been answered."""
        if not is_covered(self._topic, self._driver.core.subscriptions):
            return False
        if uptime() - self._arrival_times.pop(hash(payload), -math.inf) < DUPLICATE_WINDOW_S:
            return True
        self._arrival_times[hash(payload)] = uptime()
        if len(self._arrival_times) > MAX_WAITING:
            del self._arrival_times[next(iter(self._arrival_times))]
        return False

    async def serve_on(self, connection: Connection) -> None:
        if self._enabled:
            self._waiting.clear()
            try:
                await self._take_from(connection)
            except Refused as refusal:
                log.error("commands over MQTT are enabled, but cannot be read", reason=str(refusal))

    async def _take_from(self, connection: Connection) -> NoReturn:
        await connection.subscribe([self._topic], qos=0)  # so that none is queued while we are away
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            payloads, self._waiting = self._waiting, []
            # A subscriber sees the retain flag only on subscribing. The second round waits out the first.
            for _ in range(2):
                await connection.subscribe([self._topic], qos=0)
            await self._driver.turns.until_idle()
            replies = [self._take(payload, payload == self._retained) for payload in payloads]
            await self._stored()
            for reply in replies:
                await connection.publish(Publication(self._replies, msgspec.json.encode(reply)))
            await asyncio.sleep(PAUSE_S)

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
        peer = writer.get_extra_info("socket").getsockopt(
            socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size
        )
        payload = await reader.readuntil(b"\n")
        if _CREDENTIALS.unpack(peer)[1] not in (0, os.geteuid()):
            self.results["refused"] += 1
            return msgspec.json.encode(
                Reply(None, False, "only root and the daemon's own user may give commands")
            )
        await self._driver.turns.until_idle()
        reply = self._take(payload)
        await self._stored()
        return msgspec.json.encode(reply)

    def _take(self, payload: bytes, retained: bool = False) -> Reply:
        reply = self._carry_out(payload, retained)
        self.results["done" if reply.ok else "refused"] += 1
        return reply

    def _carry_out(self, payload: bytes, retained: bool) -> Reply:
        if len(payload) > MAX_COMMAND_BYTES:
            return Reply(None, False, f"a command may have at most {MAX_COMMAND_BYTES} bytes")
        try:
            command = msgspec.json.decode(payload, type=Command)
        except ValueError as error:
            return Reply(None, False, f"not a command: {error}")
        if retained:
            return Reply(
                command.id, False, "a retained command does nothing; send it unretained, with a new id"
            )
        if (reply := self._driver.command(command)).ok:
            log.info("carried out a command", outcome=reply.message, by=command.by, note=command.note)
        return reply
