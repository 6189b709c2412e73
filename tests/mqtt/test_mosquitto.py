"""The adapter's contract against real Mosquitto."""

import asyncio
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from bayesd.mqtt import BrokerError, Publication, connect
from bayesd.mqtt import client as client_module
from bayesd.mqtt import connection as connection_module
from brokers import Inbox, subscriber
from certificates import Authority
from programs import LOOPBACK, PATIENCE_S, program, until

SHIPPED_SETTINGS = Path(__file__).parents[2] / "deploy" / "mosquitto.conf"
WILL = Publication("status", b"offline", retain=True)
SCHEMES = ["mqtt", "mqtts", pytest.param("ws", id="websocket"), pytest.param("wss", id="websocket-tls")]


async def start_with(scheme, mosquitto, authority):
    broker = await mosquitto.start_listener(scheme, authority.issue("broker"))
    return replace(broker, ca_file=authority.certificate)


def publish_lines(mosquitto, payloads):
    """Blocks the event loop, so that meanwhile the broker has to queue for our subscribers."""
    command = [
        program("mosquitto_pub"),
        "-h",
        LOOPBACK,
        "-p",
        str(mosquitto.port),
        "-q",
        "1",
        "-t",
        "t",
        "-l",
    ]
    subprocess.run(command, input=b"\n".join(payloads) + b"\n", check=True, timeout=PATIENCE_S)


@pytest.mark.parametrize("scheme", SCHEMES)
async def test_every_transport_carries_messages_without_nagle(scheme, idle_mosquitto, tmp_path):
    broker = await start_with(scheme, idle_mosquitto, Authority(tmp_path / "ca"))
    payloads = [b"%d" % number for number in range(200)] + [b"x" * 300_000, b"last"]
    async with subscriber(broker, "t") as (connection, inbox):
        send = connection.pipeline(lambda number: None)
        for payload in payloads:
            send(Publication("t", payload))
        await until(lambda: len(inbox.messages) >= len(payloads))
        assert inbox.payloads("t") == payloads

        fileno = connection._client._client.socket().fileno()
        with socket.fromfd(fileno, socket.AF_INET, socket.SOCK_STREAM) as sock:
            assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


async def test_what_tls_has_decrypted_beyond_one_read_is_not_left_waiting(
    idle_mosquitto, tmp_path, monkeypatch
):
    broker = await start_with("mqtts", idle_mosquitto, Authority(tmp_path / "ca"))
    monkeypatch.setattr(client_module, "_READ_BYTES", 100)
    async with subscriber(broker, "t") as (_, inbox):
        publish_lines(idle_mosquitto, [b"x" * 5000])
        assert await until(lambda: inbox.payloads("t")) == [b"x" * 5000]


@pytest.mark.parametrize(
    ("settings", "count"), [("", 900), (SHIPPED_SETTINGS.read_text(), 5000)], ids=["default", "shipped"]
)
async def test_a_burst_that_fits_the_brokers_queue_arrives_whole(idle_mosquitto, settings, count):
    """By default Mosquitto allows 20 messages in flight, and queues 1,000."""
    await idle_mosquitto.start(settings)
    payloads = [b"%d" % number for number in range(count)]
    async with subscriber(idle_mosquitto.address, "t") as (_, inbox):
        publish_lines(idle_mosquitto, payloads)
        await until(lambda: len(inbox.messages) >= count)
    assert inbox.payloads("t") == payloads


async def test_oversized_retained_messages_are_skipped_and_acknowledged(idle_mosquitto):
    await idle_mosquitto.start("max_inflight_messages 1")
    async with subscriber(idle_mosquitto.address) as (sender, _):
        for topic in ("t/1", "t/2"):
            # Above the adapter's limit of 1 MiB, below Mosquitto 2.1's default max_packet_size of 2 MB.
            await sender.publish(Publication(topic, bytes(1_900_000), retain=True))
        async with subscriber(idle_mosquitto.address, "t/#") as (_, inbox):
            await sender.publish(Publication("t/small", b"1"))
            await until(lambda: inbox.messages)
    assert sorted(inbox.oversized) == [b"t/1", b"t/2"]
    assert inbox.messages == [(b"t/small", b"1", False)]


async def test_the_broker_sends_the_will_when_the_connection_breaks(mosquitto):
    async with (
        subscriber(mosquitto.address, "status") as (_, inbox),
        connect(mosquitto.address, "doomed", Inbox(), WILL) as connection,
    ):
        connection._client.abort(BrokerError())
        await until(lambda: inbox.messages)
    async with subscriber(mosquitto.address, "status") as (_, latecomer):
        assert await until(lambda: latecomer.messages) == [(b"status", b"offline", True)]


async def test_a_frozen_broker_is_noticed(mosquitto, monkeypatch):
    monkeypatch.setattr(connection_module, "KEEPALIVE_S", 1)
    async with subscriber(mosquitto.address, "t") as (connection, _):
        mosquitto.freeze()
        with pytest.raises(BrokerError, match="Keep alive timeout"):
            await asyncio.wait_for(connection.hold(), PATIENCE_S)
