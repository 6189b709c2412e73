"""aiomqtt's client, changed to read in batches and to acknowledge only what was handled.

Every use of aiomqtt's and paho's private names is in this file, and is why their versions are pinned.
"""

import asyncio
import concurrent.futures
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiomqtt
import paho.mqtt.client as paho
from paho.mqtt.reasoncodes import ReasonCode

from bayesd.config import Broker
from bayesd.mqtt.credentials import read_password, tls_context
from bayesd.mqtt.gathering import Gatherer
from bayesd.mqtt.splitter import PUBACK_BYTES, Batch, ProtocolError, Splitter

_READ_BYTES = 64 * 1024

# Returns None, or a future until which the batch must not be acknowledged.
BatchHandler = Callable[[Batch], asyncio.Future[None] | None]


class BrokerError(Exception):
    """The broker is absent, has gone, or refused something. A new connection may do better."""


class ClientIdRejectedError(BrokerError):
    """The broker does not accept the length or the characters of the client id."""


class BatchClient(aiomqtt.Client):
    """Good for one connection: `dial`, `log_in`, and in the end `abort`."""

    def __init__(
        self,
        on_batch: BatchHandler,
        on_session: Callable[[bool], None] | None,
        may_read: asyncio.Event | None,
        **options: Any,
    ) -> None:
        # The caller limits what is in flight; paho's own limit costs a scan per acknowledgement.
        super().__init__(max_inflight_messages=0, **options)
        self.on_delivered: Callable[[int], None] = lambda packet_id: None
        self.ended: asyncio.Future[Exception] = self._loop.create_future()
        self.pending_calls_threshold = sys.maxsize  # aiomqtt would log a warning for each repeated request
        self.message_count = self.qos1_message_count = 0
        self._received_at = time.monotonic()
        self._withheld = deque[tuple[asyncio.Future[None] | None, bytes]]()  # acknowledgements, in order
        self._on_batch = on_batch
        self._on_session = on_session
        self._may_read = may_read
        self._resuming: asyncio.Task[None] | None = None
        self._gatherer: Gatherer | None = None
        self._splitter = Splitter()
        self._for_paho = bytearray()
        self._recv = self._client._sock_recv
        self._client._sock_recv = self._recv_for_paho  # type: ignore[method-assign]
        self._client.disable_logger()

    @property
    def idle_s(self) -> float:
        """Seconds since anything was received. Time in which reading was paused does not count."""
        return time.monotonic() - self._received_at

    async def dial(self, broker: Broker) -> None:
        """Open the socket, on a daemon thread: an executor's thread, stuck in DNS, would delay exit."""
        opened: concurrent.futures.Future[Any] = concurrent.futures.Future()
        opened.set_running_or_notify_cancel()

        def open_socket() -> None:
            try:
                self._client.host, self._client.port = self._hostname, self._port
                if broker.username is not None:
                    self._client.username_pw_set(broker.username, read_password(broker))
                if broker.tls:
                    self._client.tls_set_context(tls_context(broker))
                opened.set_result(self._client._create_socket())
            except Exception as error:  # our files and paho's WebSocket handshake raise more than OSError
                opened.set_exception(BrokerError(str(error)))

        threading.Thread(target=open_socket, name="mqtt-dial", daemon=True).start()
        sock = await asyncio.wrap_future(opened)
        # aiomqtt's `socket_options` would miss the socket inside a WebSocket.
        tcp = getattr(sock, "_socket", sock)
        if tcp is not sock:
            _fix_control_frames(sock)
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._gatherer = Gatherer(tcp, self._read)
        self._client._create_socket = lambda: sock  # type: ignore[method-assign]

    async def log_in(self) -> None:
        self._client_connect()
        await self._connected

    def send(self, topic: str, payload: bytes, retain: bool, qos: int) -> int:
        """Publish without waiting. At QoS 1, `on_delivered` will get the packet id that this returns."""
        return self._client.publish(topic, payload, qos=qos, retain=retain).mid

    def resend(self, packet_id: int) -> None:
        if message := self._client._out_messages.get(packet_id):
            self._client._send_publish(
                packet_id, message._topic, message.payload, 1, message.retain, dup=True
            )

    def forget(self, packet_id: int) -> None:
        """Stop waiting for an acknowledgement, so that the packet id can be used again."""
        self._client._out_messages.pop(packet_id, None)

    def log_out(self) -> None:
        self._client.disconnect()
        self._write()

    def abort(self, reason: Exception) -> None:
        """Close the socket, so that the broker sends the will. `ended` keeps the first reason."""
        self._end(reason)
        self._client._sock_close()

    def _end(self, reason: Exception) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)
        if self._gatherer:
            self._gatherer.stop()
        if self._resuming:
            self._resuming.cancel()

    async def _resume(self, may_read: asyncio.Event, sock: Any) -> None:
        while not may_read.is_set():
            self._take_for_alive()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await may_read.wait()
        self._resuming = None
        self._loop.add_reader(sock.fileno(), self._read)
        self._read()

    def _take_for_alive(self) -> None:
        """paho sees no PUBLISH, and would take a busy broker, or a ping stuck in a backlog, for dead."""
        self._client._last_bytes_received = self._received_at = time.monotonic()
        self._client._ping_t = 0

    def _read(self) -> None:
        if self._resuming or not (sock := self._client.socket()):
            return
        if self._may_read and not self._may_read.is_set() and not self.ended.done():
            self._loop.remove_reader(sock.fileno())
            self._resuming = self._loop.create_task(self._resume(self._may_read, sock), name="mqtt-resume")
            return
        try:
            chunk = self._next_chunk()
            batch, acknowledgements, others = self._splitter.feed(chunk)
            self.message_count += len(batch.messages)
            self.qos1_message_count += len(acknowledgements) // PUBACK_BYTES
            if others:  # first, because a session's queued messages can share a read with the CONNACK
                self._hand_to_paho(others)
        except ProtocolError as error:
            self.abort(BrokerError(f"the broker sent {error}"))
            return
        except OSError as error:
            self.abort(BrokerError(str(error)))
            return

        if self._gatherer and not self.ended.done():
            self._gatherer.note(len(batch.messages), len(chunk), len(acknowledgements) // PUBACK_BYTES)
        if self.ended.done() or not (batch.messages or batch.oversized):
            return
        if not self._connected.done():
            self.abort(BrokerError("the broker sent a message before accepting the connection"))
            return
        try:
            stored = self._on_batch(batch)
        except Exception as error:  # the event loop would log it and carry on
            self.abort(error)
            return
        if acknowledgements and (stored or self._withheld):
            self._withheld.append((stored, acknowledgements))
            if stored:
                stored.add_done_callback(self._release_acknowledgements)
        elif acknowledgements:
            self._acknowledge(acknowledgements)

    def _release_acknowledgements(self, _: object) -> None:
        while self._withheld and not self.ended.done():
            stored, packets = self._withheld[0]
            if stored and not stored.done():
                return
            self._withheld.popleft()
            self._acknowledge(packets)

    def _next_chunk(self) -> bytes:
        try:
            chunk = self._recv(_READ_BYTES)
        except BlockingIOError:
            chunk = b""
        else:
            if not chunk:
                raise ConnectionError("the broker closed the connection")
            self._take_for_alive()
        sock: Any = self._client.socket()
        if chunk and type(sock) is not socket.socket:
            chunk = self._with_further_records(chunk)
        if hasattr(sock, "pending") and sock.pending():  # decrypted bytes do not wake the selector
            self._loop.call_soon(self._read)
        return chunk

    def _with_further_records(self, first: bytes) -> bytes:
        """TLS and WebSockets give one record or frame a call, and that is often one message."""
        chunk = bytearray(first)
        with suppress(BlockingIOError):
            while len(chunk) < _READ_BYTES and (more := self._recv(_READ_BYTES)):
                chunk += more
        return bytes(chunk)

    def _hand_to_paho(self, packets: bytes) -> None:
        self._for_paho += packets
        try:
            while self._for_paho and not self.ended.done():
                self._client.loop_read()
        except Exception as error:  # paho has no one type for a packet that it cannot decode
            raise ProtocolError(f"a packet that could not be handled: {error!r}") from error

    def _recv_for_paho(self, bufsize: int) -> bytes:
        if not self._for_paho:
            raise BlockingIOError
        data = bytes(self._for_paho[:bufsize])
        del self._for_paho[:bufsize]
        return data

    def _acknowledge(self, packets: bytes) -> None:
        """Send many PUBACKs in one write, through paho's queue so as not to cut into a half-sent packet."""
        self._client._out_packet.append(
            {
                "command": paho.PUBACK,
                "packet": packets,
                "pos": 0,
                "to_process": len(packets),
                "mid": 0,
                "qos": 1,
                "info": None,
            }
        )
        self._write()

    def _write(self) -> None:
        self._client.loop_write()
        if self._client.want_write() and (sock := self._client.socket()):
            self._loop.add_writer(sock.fileno(), self._write)

    # The rest are paho's callbacks. All of them run on the event loop's thread.

    def _on_socket_open(self, client: paho.Client, userdata: Any, sock: Any) -> None:
        self._loop.add_reader(sock.fileno(), self._read)
        self._misc_task = self._loop.create_task(self._misc_loop(), name="mqtt-keep-alive")

    def _on_socket_register_write(self, client: paho.Client, userdata: Any, sock: Any) -> None:
        self._loop.call_soon(self._write)

    def _on_connect(
        self, client: paho.Client, userdata: Any, flags: Any, reason_code: ReasonCode, properties: Any = None
    ) -> None:
        if reason_code.is_failure:
            error_type = (
                ClientIdRejectedError if reason_code == "Client identifier not valid" else BrokerError
            )
            self._end(error_type(f"the broker refused the connection: {reason_code}"))
            return
        try:
            if self._on_session:
                self._on_session(flags.session_present)
        except Exception as error:  # passing through paho, it would be taken for the broker's fault
            self._end(error)
        else:
            super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_disconnect(
        self, client: paho.Client, userdata: Any, flags: Any, reason_code: ReasonCode, properties: Any = None
    ) -> None:
        self._end(BrokerError(f"the connection ended: {reason_code}"))

    def _on_subscribe(
        self, client: paho.Client, userdata: Any, mid: int, *answer: Any, **options: Any
    ) -> None:
        if mid in self._pending_subscribes:  # otherwise another attempt was answered first
            super()._on_subscribe(client, userdata, mid, *answer, **options)

    def _on_unsubscribe(
        self, client: paho.Client, userdata: Any, mid: int, *answer: Any, **options: Any
    ) -> None:
        if mid in self._pending_unsubscribes:
            super()._on_unsubscribe(client, userdata, mid, *answer, **options)

    def _on_publish(
        self, client: paho.Client, userdata: Any, mid: int, reason_code: ReasonCode, properties: Any
    ) -> None:
        self.on_delivered(mid)


def _fix_control_frames(websocket: Any) -> None:
    """paho 2.2.0 sends a pong unmasked, against RFC 6455 section 5.1, and even inside a half-sent frame."""
    create_masked_frame = websocket._create_frame

    def create_frame(opcode: int, data: bytearray, do_masking: int = 1) -> bytearray:
        frame: bytearray = create_masked_frame(opcode, data)
        if websocket._sendbuffer:
            websocket._sendbuffer += frame
            return bytearray()
        return frame

    websocket._create_frame = create_frame
