"""The adapter's contract, packet by packet, against a scripted broker."""

import asyncio
import socket
from contextlib import asynccontextmanager

import paho.mqtt.client as paho
import pytest

from bayesd.mqtt import BrokerError, Publication, Refused, connect, requests
from bayesd.mqtt import connection as connection_module
from brokers import (
    DISCONNECT,
    PINGREQ,
    PUBACK,
    UNSUBSCRIBE,
    Inbox,
    address,
    packet,
    puback_packet,
    publish_packet,
    set_answer_timeout,
)
from programs import LOOPBACK, until

FIFTY = b"".join(publish_packet(b"t", b"%d" % number, number) for number in range(1, 51))
SESSION_PRESENT = packet(0x20, b"\1\0")


@asynccontextmanager
async def connected(scripted, on_batch=None, will=None):
    accepting = asyncio.create_task(scripted.accept())
    async with connect(scripted.address, "test", on_batch or Inbox(), will) as connection:
        await accepting
        yield connection


async def try_to_connect(broker):
    async with connect(broker, "test", Inbox()):
        pass


async def test_it_speaks_mqtt_3_1_1_with_a_clean_session(scripted):
    body, _ = await asyncio.gather(scripted.accept(), try_to_connect(scripted.address))
    assert body[:8] == b"\x00\x04MQTT\x04\x02"


async def resume(scripted, answer, on_batch, on_session):
    """Connect with a persistent session, get `answer` in one write, and wait for the connection to end."""

    async def answer_and_hang_up():
        await scripted.accept(code=None)
        scripted.send(answer)
        scripted.hang_up()

    answering = asyncio.create_task(answer_and_hang_up())
    try:
        async with connect(scripted.address, "test", on_batch, on_session=on_session) as connection:
            await connection.hold()
    finally:
        await answering


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        pytest.param(SESSION_PRESENT + FIFTY, [True, 50], id="accepted"),
        pytest.param(packet(0x20, b"\0\5") + FIFTY, [], id="refused"),
        pytest.param(FIFTY, [], id="unanswered"),
    ],
)
async def test_no_batch_comes_before_word_of_the_session(scripted, answer, expected):
    happenings = []
    with pytest.raises(BrokerError):
        await resume(
            scripted, answer, lambda batch: happenings.append(len(batch.messages)), happenings.append
        )
    assert happenings == expected


async def test_a_failed_session_handler_gets_no_batch_and_its_error_gets_out(scripted):
    def fail(present):
        raise OSError("disk full")

    inbox = Inbox()
    with pytest.raises(OSError, match="disk full"):
        await resume(scripted, SESSION_PRESENT + FIFTY, inbox, fail)
    assert inbox.messages == []


async def test_a_subscription_that_is_never_answered_is_given_up_on(scripted, monkeypatch):
    async with connected(scripted) as connection:
        set_answer_timeout(monkeypatch, 0.1)
        scripted.send(FIFTY)
        with pytest.raises(BrokerError, match="did not answer"):
            await connection.subscribe(["t"])


async def test_subscribe_packet_has_at_most_eight_filters(scripted):
    async with connected(scripted) as connection:
        subscribing = asyncio.create_task(connection.subscribe([f"filter{index}" for index in range(17)]))
        for filter_count in (8, 8, 1):
            assert (await scripted.answer_subscribe(*[1] * filter_count)).count(b"filter") == filter_count
        assert await subscribing == 1


async def test_packets_without_acknowledgement_are_resent_unless_superseded(scripted, monkeypatch):
    monkeypatch.setattr(requests, "RETRY_INTERVAL_S", 0.2)
    async with connected(scripted) as connection:
        delivered_ids = []
        send = connection.pipeline(delivered_ids.append)
        publications = [("state", b"old", True), ("event", b"1", False), ("state", b"new", True)]
        packet_ids = [send(Publication(*each)) for each in publications]
        await asyncio.sleep(0)  # the publisher has read the interval; its probe must not be repeated
        monkeypatch.setattr(requests, "RETRY_INTERVAL_S", 1000)
        for _ in publications:
            await scripted.take_publish(acknowledge=False)
        probe = await scripted.expect(UNSUBSCRIBE)
        scripted.send(packet(0xB0, probe[:2]))
        assert [await scripted.take_publish() for _ in range(2)] == [("event", b"1"), ("state", b"new")]
        await until(lambda: delivered_ids == packet_ids)


async def test_one_read_is_one_batch_acknowledged_in_one_write_after_the_handler(scripted, monkeypatch):
    happenings = []
    real_send = paho.Client._sock_send

    def send(client, data):
        happenings.append(bytes(data))
        return real_send(client, data)

    async with connected(scripted, lambda batch: happenings.append(len(batch.messages))):
        monkeypatch.setattr(paho.Client, "_sock_send", send)
        scripted.send(FIFTY)
        await scripted.expect(PUBACK)
        assert happenings == [50, b"".join(map(puback_packet, range(1, 51)))]


async def test_a_failed_handler_acknowledges_nothing_and_its_error_gets_out(scripted):
    def fail(batch):
        raise OSError("disk full")

    async with connected(scripted, fail) as connection:
        scripted.send(FIFTY)
        with pytest.raises(OSError, match="disk full"):
            await connection.hold()
    assert await scripted.rest() == b""


async def test_a_refused_subscription_raises_and_names_the_filter(scripted):
    async with connected(scripted) as connection:
        answering = asyncio.create_task(scripted.answer_subscribe(1, 0x80, 0))
        with pytest.raises(Refused, match=r"subscription to b/#$"):
            await connection.subscribe(["a", "b/#", "c"])
        assert await answering == b"\x00\x01a\x01\x00\x03b/#\x01\x00\x01c\x01"


async def test_every_refused_connection_raises(scripted):
    await asyncio.gather(scripted.accept(), try_to_connect(scripted.address))
    for _ in range(2):
        with pytest.raises(BrokerError, match="refused the connection: Not authorized"):
            await asyncio.gather(scripted.accept(code=5), try_to_connect(scripted.address))


async def test_a_hang_up_before_the_answer_is_reported_as_such(scripted):
    attempt = asyncio.create_task(try_to_connect(scripted.address))
    await scripted.accept(code=None)
    scripted.hang_up()
    with pytest.raises(BrokerError, match="closed the connection"):
        await attempt


async def test_a_port_that_never_answers_is_given_up_on(monkeypatch):
    set_answer_timeout(monkeypatch, 0.2)
    with socket.create_server((LOOPBACK, 0)) as mute, pytest.raises(BrokerError, match="did not answer"):
        await try_to_connect(address(mute.getsockname()[1]))


@pytest.mark.parametrize(
    "junk",
    [b"HTTP/1.1 400 Bad Request\r\n" * 9, packet(0x90, b"\0\1\x63"), packet(0xF0), packet(0x30, b"\xff\xff")],
    ids=["HTTP", "unknown SUBACK code", "unknown packet", "short PUBLISH"],
)
async def test_junk_ends_the_connection_and_nothing_worse(scripted, junk):
    async with connected(scripted) as connection:
        scripted.send(junk)
        with pytest.raises(BrokerError):
            await connection.hold()


async def test_a_clean_exit_publishes_the_will_and_then_logs_out(scripted):
    async with connected(scripted, will=Publication("status", b"offline", retain=True)):
        farewell = asyncio.create_task(scripted.take_publish())
    assert await farewell == ("status", b"offline")
    await scripted.expect(DISCONNECT)


async def test_a_stream_of_publishes_alone_keeps_the_connection_alive(scripted, monkeypatch):
    """The broker never answers a ping here, as if the answer were behind a backlog."""
    monkeypatch.setattr(connection_module, "KEEPALIVE_S", 1)
    inbox = Inbox()

    async def two_pings():
        await scripted.expect(PINGREQ)
        await scripted.expect(PINGREQ)

    async with connected(scripted, inbox):
        pinged = asyncio.create_task(two_pings())
        while not pinged.done():
            scripted.send(publish_packet(b"t", b"1"))
            await asyncio.sleep(0.05)
        await pinged
        scripted.send(publish_packet(b"last", b"1"))
        await until(lambda: inbox.payloads("last"))


async def test_acknowledgements_do_not_cut_into_a_half_sent_packet(scripted):
    large, inbox = bytes(16 << 20), Inbox()
    async with connected(scripted, inbox) as connection:
        connection.pipeline(lambda number: None)(Publication("large", large))
        scripted.send(publish_packet(b"t", b"1", 9))
        await until(lambda: inbox.messages)
        assert await scripted.take_publish() == ("large", large)
        assert await scripted.expect(PUBACK) == b"\x00\x09"
