"""Asset and instance names with characters that some brokers reject or translate."""

import json

import pytest

from contract.daemon_process import BAD, wait_for_retained, wait_for_transition
from contract.traits import DISCONNECTED


@pytest.mark.parametrize("asset", ["a b", "a.b"], ids=["space", "dot"])
async def test_event_is_delivered_or_reported_and_blocks_no_other(stock_broker, daemon, observer, asset):
    # The name comes from the payload, because the broker may reject it in a sensor's topic too.
    daemon.write_config(topic="readings", sensor_keys=', asset = "name"')
    await daemon.start()
    for event_count, name in enumerate([asset, "s1"], start=1):
        await observer.publish("readings", json.dumps({"name": name, "bad": True}).encode())
        await daemon.wait_for_metrics(events_total=event_count)

    await wait_for_transition(observer, "s1", "raised")
    await wait_for_retained(stock_broker, "bayesd/alarms/s1/fault", active=True)
    await daemon.wait_for_metrics(outbox_events=0)
    [refused_count] = await daemon.fetch_metrics("events_refused_total")
    if stock_broker.traits.altered_topics.get(asset) == DISCONNECTED:
        assert refused_count >= 1
        assert any(asset in line for line in daemon.errors())
    else:
        await wait_for_transition(observer, asset, "raised")
        assert refused_count == 0


async def test_instance_with_dots_resumes_its_session(stock_broker, daemon, observer):
    instance = "gw.example.net"
    daemon.write_config(instance=instance)
    await daemon.start()
    await wait_for_retained(stock_broker, f"bayesd/status/{instance}", status="online")
    daemon.kill()
    await wait_for_retained(stock_broker, f"bayesd/status/{instance}", status="offline")
    await observer.publish("sites/s1", BAD)

    # Only a resumed session makes the daemon depend on the echo of a topic that contains `instance`.
    await daemon.start()
    await wait_for_retained(stock_broker, "bayesd/alarms/s1/fault", active=True, instance=instance)
    assert daemon.errors() == []
