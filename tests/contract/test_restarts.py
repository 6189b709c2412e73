"""Restarts of the daemon and of the selected broker."""

import asyncio
import shutil

import pytest

from contract.daemon_process import BAD, GOOD, list_transitions, wait_for_retained, wait_for_transition
from contract.raw_client import open_client

STALE_METRIC = 'messages_rejected_total{reason="stale"}'


@pytest.mark.parametrize("stop_method", ["stop", "kill"], ids=["sigterm", "sigkill"])
async def test_readings_queued_during_downtime_are_applied(stock_broker, daemon, observer, stop_method):
    await daemon.start()
    await observer.publish("sites/s1", BAD)
    await wait_for_transition(observer, "s1", "raised")
    getattr(daemon, stop_method)()
    await wait_for_retained(stock_broker, "bayesd/status/gw", status="offline")
    await observer.publish("sites/s1", GOOD)
    await observer.publish("sites/s2", BAD)

    await daemon.start()
    assert await daemon.fetch_metrics(STALE_METRIC) == [0]
    await wait_for_transition(observer, "s1", "cleared")
    await wait_for_transition(observer, "s2", "raised")
    assert list_transitions(observer, "s1") == ["raised", "cleared"]


async def test_backlog_of_expired_readings_is_rejected_as_stale(stock_broker, daemon, observer):
    max_age_s, reading_count = 1, stock_broker.traits.backlog_size
    daemon.write_config(max_age=f"{max_age_s}s")
    await daemon.start()
    daemon.kill()
    await wait_for_retained(stock_broker, "bayesd/status/gw", status="offline")
    await observer.publish_all([f"sites/s{index}" for index in range(reading_count)], BAD)
    await asyncio.sleep(max_age_s)

    await daemon.start()
    await daemon.wait_for_metrics(messages_total=reading_count)
    # NATS can deliver a message of a backlog 30 s after the others, and it then counts as live.
    max_late_count = 0 if stock_broker.traits.orders_across_topics else 2
    [stale_count] = await daemon.fetch_metrics(STALE_METRIC)
    assert reading_count - stale_count <= max_late_count
    await observer.publish("sites/fresh", BAD)
    await wait_for_transition(observer, "fresh", "raised")


async def test_broker_restart_restores_subscriptions_and_retained_topics(stock_broker, daemon, observer):
    await daemon.start()
    await observer.publish("sites/s1", BAD)
    raised_event = await wait_for_retained(stock_broker, "bayesd/alarms/s1/fault", active=True)
    stock_broker.stop()
    await daemon.wait_for_metrics(mqtt_connected=0)
    await stock_broker.start()

    await daemon.wait_until_live(connection_count=2)
    assert await wait_for_retained(stock_broker, "bayesd/alarms/s1/fault") == raised_event
    await wait_for_retained(stock_broker, "bayesd/status/gw", status="online")
    async with open_client(stock_broker, "bayesd/events/#") as client:
        await client.publish("sites/s1", GOOD)
        await wait_for_transition(client, "s1", "cleared")


async def test_retained_alarm_is_adopted_after_state_directory_is_deleted(stock_broker, daemon, observer):
    await daemon.start()
    await observer.publish("sites/s1", BAD)
    await wait_for_retained(stock_broker, "bayesd/alarms/s1/fault", active=True)
    daemon.stop()
    shutil.rmtree(daemon.state)

    await daemon.start()
    # Without a wildcard, the daemon can look an alarm up only once its asset has reported.
    await daemon.wait_for_metrics(alarms_active=int(stock_broker.traits.sends_retained_to_wildcards))
    await observer.publish("sites/s1", GOOD)
    await wait_for_transition(observer, "s1", "cleared")
    await wait_for_retained(stock_broker, "bayesd/alarms/s1/fault", active=False)
    assert list_transitions(observer, "s1").count("raised") == 1
