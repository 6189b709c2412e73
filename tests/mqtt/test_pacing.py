"""Gathering under load, and holding off, lose nothing and leave nothing waiting."""

import asyncio
import socket
from dataclasses import replace

import pytest

from bayesd.mqtt import Publication, connect, connection, gathering
from brokers import Inbox, subscriber
from certificates import Authority
from programs import until


def low_water(link):
    return link._client._client.socket().getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT)


@pytest.mark.parametrize("qos", [0, 1])
async def test_a_lone_message_after_a_flood_still_comes_and_gathering_ends(mosquitto, monkeypatch, qos):
    monkeypatch.setattr(gathering, "BUSY_RATE", 40)
    inbox, sent = Inbox(), []
    async with (
        connect(mosquitto.address, "reader", inbox) as reader,
        subscriber(mosquitto.address) as (writer, _),
    ):
        await reader.subscribe(["t"], qos)
        while low_water(reader) == 1:
            sent.append(b"%05d" % len(sent))
            await writer.publish(Publication("t", sent[-1]))
        # With Mosquitto's 20 in flight, it must never wait for more than the broker will send.
        assert qos == 0 or low_water(reader) < 20 * len(b"\x32\x0a\0\1t\0\1" + sent[0])
        await writer.publish(Publication("t", b"last"))
        await until(lambda: inbox.payloads("t") == [*sent, b"last"])
        await until(lambda: low_water(reader) == 1)


async def test_holding_off_for_longer_than_the_keep_alive_keeps_the_connection(mosquitto, monkeypatch):
    monkeypatch.setattr(connection, "KEEPALIVE_S", 2)
    inbox, may_read = Inbox(), asyncio.Event()
    may_read.set()
    async with connect(mosquitto.address, "reader", inbox, may_read=may_read) as reader:
        await reader.subscribe(["t"])
        may_read.clear()
        async with subscriber(mosquitto.address) as (writer, _):
            await writer.publish(Publication("t", b"held"))
        await asyncio.sleep(6.5)
        assert not inbox.messages
        may_read.set()
        await reader.publish(Publication("t", b"alive"))
        await until(lambda: inbox.payloads("t") == [b"held", b"alive"])


@pytest.mark.parametrize("scheme", ["mqtts", "ws"], ids=["tls", "websocket"])
async def test_what_has_gathered_is_one_batch_on_any_transport(idle_mosquitto, tmp_path, scheme):
    authority, sizes, may_read = Authority(tmp_path / "ca"), [], asyncio.Event()
    listener = await idle_mosquitto.start_listener(scheme, authority.issue("broker"), "set_tcp_nodelay true")
    may_read.set()
    async with (
        connect(
            replace(listener, ca_file=authority.certificate),
            "reader",
            lambda batch: sizes.append(len(batch.messages)),
            may_read=may_read,
        ) as reader,
        subscriber(idle_mosquitto.address) as (writer, _),
    ):
        await reader.subscribe(["t"], qos=0)
        may_read.clear()
        for _ in range(100):
            await writer.publish(Publication("t", b"x"))
        may_read.set()
        await until(lambda: sum(sizes) == 100)
    assert max(sizes) > 50
