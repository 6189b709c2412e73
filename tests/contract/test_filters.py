"""Sensor filters that are numerous, or that overlap the daemon's own subscriptions."""

import json

import pytest

from contract.daemon_process import BAD, GOOD, list_transitions, wait_for_transition


@pytest.mark.parametrize(
    ("pattern", "topic"),
    [
        ("+/+/{asset}", "sites/north/s1"),
        ("+/{asset}/#", "sites/s1/ups"),
        ("bayesd/events/{asset}/upstream", "bayesd/events/s1/upstream"),
    ],
)
async def test_overlapping_filter_delivers_each_message_once(daemon, observer, pattern, topic):
    daemon.write_config(topic=pattern, extra_lines="mqtt.commands = true\n")
    await daemon.start()
    assert await observer.subscribe("bayesd/replies/gw")
    await observer.publish(topic, BAD)
    await wait_for_transition(observer, "s1", "raised")
    command = {"id": "c1", "command": "ack", "asset": "s1", "alarm": "fault", "by": "operator"}
    await observer.publish("bayesd/commands/gw", json.dumps(command).encode())
    await observer.wait_for_payloads("bayesd/replies/gw")
    await observer.publish(topic, GOOD)
    await wait_for_transition(observer, "s1", "cleared")

    await observer.drain_messages()
    assert list_transitions(observer, "s1") == ["raised", "acknowledged", "cleared"]
    metrics = {"messages_total": 2, "commands_total": 1, "assets": 1, "messages_rejected_total": 0}
    assert dict(zip(metrics, await daemon.fetch_metrics(*metrics), strict=True)) == metrics
    assert len(observer.get_payloads("bayesd/replies/gw")) == 1
    assert daemon.errors() == []


async def test_more_than_eight_filters_are_all_subscribed(daemon, observer):
    branches = [f"branch{index}" for index in range(20)]
    daemon.write_config(
        extra_lines="".join(
            f'sensors.{branch} = {{ topic = "{branch}/{{asset}}", max_age = "1h" }}\n' for branch in branches
        )
    )
    await daemon.start()
    await observer.publish_all([f"{branch}/s1" for branch in branches], b"1")
    await observer.publish("sites/s1", BAD)
    await wait_for_transition(observer, "s1", "raised")
    await daemon.wait_for_metrics(messages_total=len(branches) + 1, messages_rejected_total=0)
