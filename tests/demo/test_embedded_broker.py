"""The embedded broker shuts down whatever state its connections are in."""

import asyncio
import socket
import struct

import pytest

from bayesd.demo.broker import embedded_broker

SHUTDOWN_TIMEOUT_S = 20
CONNECT = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01c"
CONNACK = b"\x20\x02\x00\x00"
DISCONNECT = b"\xe0\x00"


@pytest.mark.parametrize("client_state", ["no_connect_packet", "connected", "reset"])
async def test_shutdown_does_not_wait_for_a_client(client_state):
    loop = asyncio.get_running_loop()
    with socket.socket() as client:
        client.setblocking(False)
        async with asyncio.timeout(SHUTDOWN_TIMEOUT_S), embedded_broker() as broker:
            await loop.sock_connect(client, (broker.host, broker.port))
            if client_state != "no_connect_packet":
                await loop.sock_sendall(client, CONNECT)
                assert await loop.sock_recv(client, len(CONNACK)) == CONNACK
            if client_state == "reset":
                # FIN stops the broker from reading, so it first detects the RST in `write_eof`.
                client.send(DISCONNECT)
                client.shutdown(socket.SHUT_WR)
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.close()
            await asyncio.sleep(0.1)  # lets the broker accept the connection and process its packets
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection(broker.host, broker.port)
