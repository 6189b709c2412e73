"""The instance's status topic: its `online` message, the markers that end a backlog, and rival daemons.

A marker or a challenge is an `online` message with a nonce in its trailing whitespace. So every subscriber
reads it as the same JSON, and an access list for the status topic covers it.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from bayesd.config import Site
from bayesd.mqtt import Batch, Connection, Publication

ONLINE, OFFLINE = b'{"status": "online"}', b'{"status": "offline"}'
NONCE_BITS = 32
CHALLENGE_END = b"\n"
RIVAL_TIMEOUT_S = 3.0  # longer than the interval at which a daemon that reads a backlog repeats its marker
MIN_REPLY_INTERVAL_S = 0.5

_BITS_AS_WHITESPACE = bytes.maketrans(b"01", b" \t")


def _encode_nonce(value: int) -> bytes:
    return f"{value:0{NONCE_BITS}b}".encode().translate(_BITS_AS_WHITESPACE)


class StatusChannel:
    def __init__(self, site: Site, on_marker: Callable[[], None]) -> None:
        """`on_marker` is called at the marker's position in the stream of messages."""
        self.topic = f"{site.prefix}/status/{site.instance}"
        self.will = Publication(self.topic, OFFLINE, retain=True)
        self.marker_returned = asyncio.Event()
        self._on_marker = on_marker
        self._own_start = ONLINE + _encode_nonce(secrets.randbits(NONCE_BITS))  # of this process's messages
        self._marker: bytes | None = None
        self._is_contradicted = asyncio.Event()

    def create_marker(self, is_session_empty: bool) -> Publication:
        """Return a message that no earlier connection can have left in the session's queue."""
        self._marker = (
            ONLINE if is_session_empty else self._own_start + _encode_nonce(secrets.randbits(NONCE_BITS))
        )
        self.marker_returned.clear()
        self._is_contradicted.clear()  # the marker answers it
        return Publication(self.topic, self._marker, retain=True)

    def discard_marker(self) -> None:
        self._marker = None

    def handle_message(self, payload: bytes) -> None:
        if payload == self._marker:
            self._marker = None
            self._on_marker()
            self.marker_returned.set()
        elif self._marker is None and payload != ONLINE and not payload.startswith(self._own_start):
            self._is_contradicted.set()

    async def publish_online(self, connection: Connection) -> None:
        """Publish the plain form, for subscribers that compare bytes."""
        await connection.publish(Publication(self.topic, ONLINE, retain=True))

    async def defend_status(self, connection: Connection) -> NoReturn:
        """Answer another daemon's challenge, and overwrite a late will of an earlier connection."""
        while True:
            await self._is_contradicted.wait()
            self._is_contradicted.clear()
            await self.publish_online(connection)
            await asyncio.sleep(MIN_REPLY_INTERVAL_S)


class RivalDetector:
    """Finds out, over a connection with another client id, whether a daemon has this instance name."""

    def __init__(self, topic: str) -> None:
        self.retained_status: bytes | None = None
        self._topic = topic
        self._has_reply = asyncio.Event()

    def handle_batch(self, batch: Batch) -> None:
        for _, payload, retained in batch.messages:
            if retained:
                self.retained_status = payload
            elif payload.startswith(ONLINE) and not payload.endswith(CHALLENGE_END):
                self._has_reply.set()

    async def detect_rival(self, send: Callable[[Publication], object]) -> bool:
        """A retained `online` proves nothing, since a broker that lost power has published no will."""
        if (self.retained_status or b"").startswith(ONLINE):
            send(Publication(self._topic, ONLINE + CHALLENGE_END))
            with suppress(TimeoutError):
                async with asyncio.timeout(RIVAL_TIMEOUT_S):
                    await self._has_reply.wait()
        return self._has_reply.is_set()
