"""WebSocket control frames, against a server that follows RFC 6455."""

import asyncio
import base64
import hashlib
import re

from bayesd.mqtt import connect
from brokers import Inbox, address, packet, publish_packet
from programs import LOOPBACK, PATIENCE_S, until

BINARY, PING, PONG = 0x82, 0x89, 0x8A
HANDSHAKE_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def encode_frame(first_byte, payload):
    return bytes([first_byte, len(payload)]) + payload


async def read_frame(reader):
    """Return the first byte and the payload of a client's frame of under 126 bytes."""
    first_byte, length = await reader.readexactly(2)
    assert length & 0x80, "a client must mask every frame"
    mask, payload = await reader.readexactly(4), await reader.readexactly(length & 0x7F)
    return first_byte, bytes(byte ^ mask[index % 4] for index, byte in enumerate(payload))


async def accept_client(connections):
    reader, writer = await connections.get()
    key = re.search(rb"(?i)sec-websocket-key: (\S+)", await reader.readuntil(b"\r\n\r\n"))[1]
    writer.write(
        b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n"
        % base64.b64encode(hashlib.sha1(key + HANDSHAKE_GUID).digest())
    )
    await read_frame(reader)
    writer.write(encode_frame(BINARY, packet(0x20, b"\0\0")))
    return reader, writer


async def test_ping_gets_masked_pong_and_messages_continue():
    connections, inbox = asyncio.Queue(), Inbox()
    server = await asyncio.start_server(lambda *ends: connections.put_nowait(ends), LOOPBACK, 0)
    accepting = asyncio.create_task(accept_client(connections))
    broker = address(server.sockets[0].getsockname()[1], "ws")
    async with asyncio.timeout(PATIENCE_S), connect(broker, "test", inbox):
        server.close()
        reader, writer = await accepting
        for count, payload in enumerate((b"hello", b""), start=1):
            writer.write(encode_frame(PING, payload) + encode_frame(BINARY, publish_packet(b"t", b"1")))
            assert await read_frame(reader) == (PONG, payload)
            await until(lambda count=count: len(inbox.messages) == count)
        writer.close()
