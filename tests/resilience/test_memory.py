"""Memory stays flat whatever is sent, and however fast."""

import asyncio
import itertools
import random
import socket

import pytest

from brokers import packet, publish_packet
from gateways import CONFIG, FULL, size
from programs import LOOPBACK, PATIENCE_S

MIB = 2**20
CONNECT = packet(0x10, b"\0\4MQTT\4\2\0\0\0\5flood")
PING = packet(0xC0)


def hostile(rng):
    shapes = [
        lambda: rng.randbytes(rng.randrange(200)),
        lambda: b"[" * rng.randrange(2000),
        lambda: b'{"bad": "%s"}' % rng.randbytes(20).hex().encode(),
        lambda: b'{"%d": 1, "used": NaN}' % rng.getrandbits(64),
        lambda: b'{"used": %s}' % (b"9" * rng.randrange(400)),
        lambda: b'{"bad": "\\ud800", "used": {"a": [%d]}}' % rng.getrandbits(32),
        lambda: b'{"bad": false, "used": -1e%d}' % rng.randrange(400),
    ]
    while True:
        yield b"sites/s%d" % rng.randrange(100), rng.choice(shapes)()


def pour(broker, messages, count):
    """At QoS 0, as fast as the broker reads."""
    with socket.create_connection((LOOPBACK, broker.port), PATIENCE_S) as flood:
        flood.sendall(
            CONNECT + b"".join(publish_packet(*each) for each in itertools.islice(messages, count)) + PING
        )
        assert len(flood.makefile("rb").read(6)) == 6  # the CONNACK, and the answer to the ping


async def test_hostile_payloads_leave_memory_flat(broker, gateway, client):
    # Each unusable value would raise an alarm. The next test covers floods of events.
    gateway.configure(f"{CONFIG}\n[alarms.silent]\nenabled = false\n[alarms.sensor_lost]\nenabled = false")
    await gateway.start()
    messages, step, resident = hostile(random.Random(1)), size(10_000, 50_000), []
    for sent in range(step, size(80_000, 1_000_000) + 1, step):
        await asyncio.to_thread(pour, broker, messages, step)
        await gateway.reaches("messages_total", sent)
        resident.append(await gateway.metric("process_resident_memory_bytes") / MIB)
    await client.mark("well")

    print(f"{sent} payloads, MiB resident: {[round(each, 1) for each in resident]}")
    assert max(resident[3:]) - resident[2] < 4
    assert await gateway.metric("store_bytes") < 70 * MIB
    assert len(gateway.said().splitlines()) < sent / 100


@pytest.mark.skipif(not FULL, reason="the outbox takes 100,000 events to fill")
async def test_a_flood_of_events_is_bounded_and_what_is_dropped_is_counted(broker, gateway):
    await gateway.start()
    messages = itertools.cycle([(b"sites/s1", b'{"bad": true}'), (b"sites/s1", b'{"bad": false}')])
    before, count = await gateway.metric("process_resident_memory_bytes"), 300_000
    await asyncio.to_thread(pour, broker, messages, count)
    await gateway.reaches("events_total", count)
    await gateway.reaches("outbox_events", 0)

    growth, dropped = gateway.peak_memory() - before, await gateway.metric("events_dropped_total")
    print(f"{count} events, {dropped:.0f} dropped, {growth / MIB:.1f} MiB of growth")
    assert growth < 200 * MIB
    assert bool(dropped) == ("the outbox is full" in gateway.said())


async def test_a_flood_waits_in_the_broker_and_not_in_the_daemon(broker, gateway, client):
    await gateway.start()
    before, count = await gateway.metric("process_resident_memory_bytes"), size(60_000, 400_000)
    messages = itertools.repeat((b"sites/s1", b'{"used": 1, "padding": "%s"}' % (b"x" * 1000)))
    async with gateway.paused():
        await asyncio.to_thread(pour, broker, messages, count)
    await gateway.reaches("messages_total", count)
    await client.mark("s1")

    growth = gateway.peak_memory() - before
    print(f"{count} messages of 1 kB, {growth / MIB:.1f} MiB of growth")
    assert growth < 20 * MIB
