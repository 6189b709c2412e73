"""Which retained alarm states a daemon adopts, publishes again and removes."""

import asyncio
import json
import shutil
import signal
from itertools import batched

import pytest

from contract.daemon_process import BAD, GOOD, wait_for_retained
from contract.raw_client import fetch_retained_payloads, open_client
from gateways import size
from programs import PATIENCE_S

BATCH_SIZE = 250  # with its events and states, it fits Mosquitto's default queue
REGION_TOPIC = "sites/{region}/{asset}"


async def send_readings(broker, daemon, assets, payload):
    [message_count] = await daemon.fetch_metrics("messages_total")
    async with open_client(broker) as client:
        for batch in batched(assets, BATCH_SIZE, strict=False):
            await client.publish_all([f"sites/{asset}" for asset in batch], payload)
            message_count += len(batch)
            await daemon.wait_for_metrics(messages_total=message_count)


async def list_active_assets(broker, assets):
    """A wildcard would overflow the broker's queue."""
    async with open_client(broker) as client:
        for batch in batched(assets, BATCH_SIZE, strict=False):
            await asyncio.gather(*(client.subscribe(f"bayesd/alarms/{asset}/fault", 0) for asset in batch))
        events = [json.loads(message.payload) for message in await client.drain_messages()]
    return [event["asset"] for event in events if event["active"]]


async def wait_for_active_count(broker, assets, expected_count):
    async with asyncio.timeout(size(1, 3) * PATIENCE_S):
        while len(await list_active_assets(broker, assets)) != expected_count:
            await asyncio.sleep(size(0, 3))


async def wait_for_republication(broker, daemon, topic="sites/last", prefix="bayesd"):
    """Raise another alarm, whose state follows those that are published at the connection."""
    async with open_client(broker) as client:
        await client.publish(topic, BAD)
    await wait_for_retained(broker, f"{prefix}/alarms/last/fault", active=True)
    await daemon.wait_for_metrics(outbox_events=0)


@pytest.mark.parametrize("is_store_deleted", size([True], [True, False]))
@pytest.mark.parametrize("alarm_count", size([200], [6000, 10_000]))
async def test_many_retained_alarms_all_clear_after_restart(
    mosquitto, proxy, create_daemon, alarm_count, is_store_deleted
):
    assets = [f"s{index}" for index in range(alarm_count)]
    await (daemon := create_daemon(mosquitto)).start()
    await send_readings(mosquitto, daemon, assets, BAD)
    await wait_for_active_count(mosquitto, assets, alarm_count)
    daemon.stop()
    if is_store_deleted:
        shutil.rmtree(daemon.state)

    daemon.broker, proxy.bytes_per_s = proxy, 10e6 / 8
    daemon.write_config()
    await daemon.start()
    await send_readings(mosquitto, daemon, assets, GOOD)
    await wait_for_active_count(mosquitto, assets, 0)
    assert await daemon.fetch_metrics("alarms_active", "mqtt_connections_total") == [0, 1]


async def test_restart_does_not_overwrite_alarm_of_moved_region(mosquitto, observer, create_daemon):
    def configure_regions(daemon, instance, *regions):
        extra_lines = f"fleet.only.region = {json.dumps(regions)}\n"
        daemon.write_config(REGION_TOPIC, instance=instance, extra_lines=extra_lines)

    configure_regions(old_owner := create_daemon(mosquitto), "old", "north", "south")
    configure_regions(new_owner := create_daemon(mosquitto), "new", "south")
    await asyncio.gather(old_owner.start(), new_owner.start())
    async with new_owner.paused():
        await observer.publish("sites/south/s1", BAD)
        await wait_for_retained(mosquitto, "bayesd/alarms/s1/fault", instance="old", active=True)
        configure_regions(old_owner, "old", "north")
        old_owner.process.send_signal(signal.SIGHUP)
        await wait_for_retained(mosquitto, "bayesd/alarms/s1/fault", event="closed")
    event = await wait_for_retained(mosquitto, "bayesd/alarms/s1/fault", instance="new", active=True)

    old_owner.stop()
    await old_owner.start()
    await wait_for_republication(mosquitto, old_owner, "sites/north/last")
    assert [json.loads(each) for each in await fetch_retained_payloads(mosquitto, "+/alarms/s1/fault")] == [
        event
    ]


async def test_deleted_topic_of_removed_alarm_stays_deleted(mosquitto, observer, create_daemon):
    daemon = create_daemon(mosquitto, extra_lines="alarms.extra = { when.Fault = true, raise_at = 0.7 }\n")
    await daemon.start()
    await observer.publish("sites/s1", BAD)
    await wait_for_retained(mosquitto, topic := "bayesd/alarms/s1/extra", active=True)
    daemon.write_config()
    daemon.process.send_signal(signal.SIGHUP)
    await wait_for_retained(mosquitto, topic, event="closed")
    await observer.publish(topic, b"", retain=True)

    daemon.stop()
    await daemon.start()
    await wait_for_republication(mosquitto, daemon)
    assert await fetch_retained_payloads(mosquitto, topic) == []


async def test_changed_prefix_moves_retained_alarms(mosquitto, proxy, observer, create_daemon):
    """Also that of an alarm that the same edit removes, and although the first attempt is cut."""
    daemon = create_daemon(proxy, extra_lines="alarms.extra = { when.Fault = true, raise_at = 0.7 }\n")
    await daemon.start()
    await observer.publish("sites/s1", BAD)
    await wait_for_retained(mosquitto, "bayesd/alarms/s1/extra", active=True)
    daemon.stop()

    cut_decisions = iter([True])
    proxy.should_cut = lambda chunk: b"bayesd/alarms/" in chunk and next(cut_decisions, False)
    daemon.write_config(extra_lines='mqtt.prefix = "plant"\n')
    daemon.launch()
    await wait_for_retained(mosquitto, "plant/alarms/s1/fault", active=True)
    await wait_for_retained(mosquitto, "plant/alarms/s1/extra", event="closed")
    await wait_for_republication(mosquitto, daemon, prefix="plant")
    assert await fetch_retained_payloads(mosquitto, "bayesd/alarms/#") == []


async def test_access_list_that_denies_alarm_states_is_reported(idle_mosquitto, create_daemon, tmp_path):
    (tmp_path / "acl").write_text("topic readwrite #\ntopic deny bayesd/alarms/#\n")
    await idle_mosquitto.start(f"acl_file {tmp_path / 'acl'}")
    await (daemon := create_daemon(idle_mosquitto)).start()
    await send_readings(idle_mosquitto, daemon, ["s1"], BAD)
    await daemon.logs("alarm states are not retained")
    assert await daemon.fetch_metrics("events_unconfirmed_total") == [1]
