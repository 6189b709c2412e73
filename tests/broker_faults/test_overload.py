"""More messages than Mosquitto's queue or the link can carry."""

import asyncio
import itertools
import time

import pytest

from contract.daemon_process import BAD, GOOD, wait_for_retained
from contract.raw_client import open_client
from gateways import size
from programs import PATIENCE_S

STALE_METRIC = 'messages_rejected_total{reason="stale"}'
FLOOD_INTERVAL_S = 0.02


async def send_flood(client, duration_s, payloads, topic_count):
    """Publish each of `payloads` in turn to `topic_count` assets, at QoS 0."""
    topics, end_time = [f"sites/flood{index}" for index in range(topic_count)], time.monotonic() + duration_s
    for payload in itertools.cycle(payloads):
        await client.publish_at_qos0(topics, payload)
        await asyncio.sleep(FLOOD_INTERVAL_S)
        if time.monotonic() >= end_time:
            return


@pytest.mark.parametrize("reading_count", [1, 30], ids=["below_window", "above_window"])
async def test_qos0_burst_loses_no_qos1_reading_and_no_event(mosquitto, create_daemon, reading_count):
    """The burst flips alarms. Mosquitto drops the readings behind it, and has 20 in flight at most."""
    await (daemon := create_daemon(mosquitto)).start()
    padding = b" " * size(4000, 200)  # fills the socket buffers, behind which the broker's queue starts
    async with open_client(mosquitto) as client:
        await send_flood(client, size(0.3, 8), [BAD + padding, GOOD + padding], topic_count=500)
        await client.publish_all([f"sites/s{index}" for index in range(reading_count)], BAD)
    await daemon.wait_for_metrics(assets=500 + reading_count, outbox_events=0, events_dropped_total=0)
    await wait_for_retained(mosquitto, "bayesd/alarms/s0/fault", active=True)


async def test_qos1_readings_are_applied_after_pause_under_qos0_load(mosquitto, create_daemon):
    daemon = create_daemon(mosquitto)
    daemon.skew_clock()
    await daemon.start()
    asset_count = 100
    async with open_client(mosquitto) as client:
        flood = asyncio.create_task(send_flood(client, size(2, 10), [GOOD + b" " * size(2000, 200)], 200))
        async with daemon.paused():
            await asyncio.sleep(size(1, 6))
            await client.publish_all([f"sites/s{index}" for index in range(asset_count)], BAD)
            await asyncio.sleep(size(0, 1))
            daemon.skip(size(6, 0))
        await flood
    await daemon.logs("the process was paused")
    await daemon.wait_for_metrics(alarms_active=asset_count, mqtt_catching_up=0, outbox_events=0)


async def test_long_backlog_over_slow_link_is_rejected_as_stale(idle_mosquitto, proxy, create_daemon):
    reading_count, max_age_s = size(3000, 80_000), 20
    await idle_mosquitto.start(f"max_queued_messages {2 * reading_count}")
    daemon = create_daemon(proxy, max_age=f"{max_age_s}s")
    daemon.skew_clock()
    await daemon.start()
    daemon.kill()
    await wait_for_retained(idle_mosquitto, "bayesd/status/gw", status="offline")
    async with open_client(idle_mosquitto) as client:
        topics = [f"sites/s{index % 100}" for index in range(reading_count)]
        await client.publish_all(topics, BAD + b" " * 100)
        daemon.skip(max_age_s)
        proxy.bytes_per_s = 2e6 / 8

        daemon.launch()
        await daemon.logs("older than the sensor's max_age")
        message_count = 0
        while message_count < reading_count:  # the timeout applies to each step of progress
            async with asyncio.timeout(PATIENCE_S):
                while (new_count := await daemon.metric("messages_total")) == message_count:
                    await asyncio.sleep(0.2)
            message_count = new_count
            await asyncio.sleep(0.2)
        await daemon.wait_until_live()
        assert await daemon.fetch_metrics(STALE_METRIC, "alarms_active") == [reading_count, 0]
        await client.publish("sites/fresh", BAD)
    await wait_for_retained(idle_mosquitto, "bayesd/alarms/fresh/fault", active=True)
