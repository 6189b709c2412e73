"""Subscriptions and publications that the broker refuses, with a return code or by disconnecting."""

import json
import signal

import pytest

from contract.daemon_process import BAD, GOOD, list_transitions, wait_for_retained, wait_for_transition
from contract.raw_client import open_client
from gateways import size
from programs import until

# Mosquitto disconnects on a SUBSCRIBE or an UNSUBSCRIBE with more than 200 levels.
DISCONNECTING_TOPIC = "a/" * 201 + "{asset}"
DENIED_TOPIC = "denied/{asset}"


def format_extra_sensor(topic):
    return f'sensors.extra = {{ topic = "{topic}", max_age = "1h" }}\n'


async def start_with_denied_filter(broker, directory):
    acl = {"acltype": "subscribePattern", "topic": "denied/#", "allow": False}
    access_types = ("publishClientSend", "publishClientReceive", "subscribe", "unsubscribe")
    rules = {
        "defaultACLAccess": dict.fromkeys(access_types, True),
        "roles": [{"rolename": "r", "acls": [acl]}],
        "groups": [{"groupname": "g", "roles": [{"rolename": "r"}]}],
        "anonymousGroup": "g",
    }
    (path := directory / "rules.json").write_text(json.dumps(rules))
    await broker.start(f"plugin {broker.plugin('mosquitto_dynamic_security')}\nplugin_opt_config_file {path}")


@pytest.mark.parametrize(
    ("topic", "correction"),
    [
        pytest.param(DENIED_TOPIC, "reload", id="denied-reload"),
        pytest.param(DISCONNECTING_TOPIC, "restart", id="disconnecting-restart"),
        *size(
            [],
            [
                pytest.param(DENIED_TOPIC, "restart", id="denied-restart"),
                pytest.param(DISCONNECTING_TOPIC, "reload", id="disconnecting-reload"),
            ],
        ),
    ],
)
async def test_refused_filter_blocks_no_other_and_can_be_corrected(
    idle_mosquitto, create_daemon, tmp_path, topic, correction
):
    if topic == DENIED_TOPIC:
        await start_with_denied_filter(idle_mosquitto, tmp_path)
    else:
        await idle_mosquitto.start()
    await (daemon := create_daemon(idle_mosquitto, extra_lines=format_extra_sensor(topic))).start()
    async with open_client(idle_mosquitto, "bayesd/events/#") as client:
        await client.publish("sites/s1", BAD)
        await wait_for_transition(client, "s1", "raised")
        assert await daemon.fetch_metrics("mqtt_subscriptions_refused") == [1]
        assert [topic.format(asset="+") in line for line in daemon.errors()] == [True]

        daemon.write_config(extra_lines=format_extra_sensor("extra/{asset}"))
        if correction == "reload":
            daemon.process.send_signal(signal.SIGHUP)
        else:
            daemon.stop()
            await daemon.start()
        await daemon.wait_for_metrics(mqtt_subscriptions_refused=0)
        await client.publish("extra/s2", b"1", retain=True)
        await client.publish("sites/s1", GOOD)
        await wait_for_transition(client, "s1", "cleared")
        await daemon.wait_for_metrics(assets=2)


async def test_event_above_max_packet_size_is_published_without_evidence(idle_mosquitto, create_daemon):
    await idle_mosquitto.start("max_packet_size 800")
    await (daemon := create_daemon(idle_mosquitto)).start()
    async with open_client(idle_mosquitto, "bayesd/events/#") as client:
        await client.publish_all(["sites/s1", "sites/s2"], BAD)
        for asset in ("s1", "s2"):
            await wait_for_transition(client, asset, "raised")
            event = await wait_for_retained(idle_mosquitto, f"bayesd/alarms/{asset}/fault", active=True)
            assert event["evidence"] == []
            assert "evidence" in event["omitted"]
    assert await daemon.fetch_metrics("events_refused_total", "outbox_events") == [2, 0]


async def test_topic_that_always_disconnects_is_set_aside_until_restart(proxy, observer, create_daemon):
    proxy.should_cut = lambda chunk: b"bayesd/events/denied/" in chunk
    await (daemon := create_daemon(proxy)).start()
    for topic, payload in (("sites/denied", BAD), ("sites/denied", GOOD), ("sites/s1", BAD)):
        await observer.publish(topic, payload)
    await wait_for_transition(observer, "s1", "raised")
    await daemon.wait_for_metrics(events_refused_total=2, outbox_events=0)
    assert list_transitions(observer, "denied") == []
    daemon.stop()

    proxy.should_cut = lambda chunk: False
    await daemon.start()
    await wait_for_transition(observer, "denied", "cleared")
    assert list_transitions(observer, "denied") == ["raised", "cleared"]
    assert json.loads(observer.get_payloads("bayesd/events/denied/fault")[0])["evidence"]


async def test_unreliable_link_does_not_strip_or_set_aside_events(proxy, observer, create_daemon):
    """Every connection fails at its first event, or after a few round trips without one."""
    await (daemon := create_daemon(proxy)).start()
    cut_count = probe_count = 0

    def should_cut(chunk):
        nonlocal cut_count, probe_count
        probe_count += b"bayesd/probe" in chunk
        if is_cut := cut_count < 10 and (probe_count > 7 or b"bayesd/events/s" in chunk):
            cut_count, probe_count = cut_count + 1, 0
        return is_cut

    proxy.should_cut = should_cut
    await observer.publish("sites/s1", BAD)
    [payload, *_] = await observer.wait_for_payloads("bayesd/events/s1/fault")
    assert json.loads(payload)["evidence"]
    assert (cut_count, await daemon.fetch_metrics("events_refused_total")) == (10, [0])


async def test_broker_with_max_qos_0_gets_events_and_outputs(idle_mosquitto, create_daemon):
    await idle_mosquitto.start("max_qos 0")
    extra_lines = 'outputs = { beliefs_every = "1s", thin_edge = true, home_assistant = true }\n'
    await (daemon := create_daemon(idle_mosquitto, extra_lines=extra_lines)).start()
    async with open_client(idle_mosquitto, "#") as client:
        await client.publish_at_qos0(["sites/s1"], BAD)
        await wait_for_transition(client, "s1", "raised")
        await client.wait_for_payloads("bayesd/alarms/s1/fault")
        await client.wait_for_payloads("bayesd/beliefs/s1")
        await until(lambda: {"te", "homeassistant"} <= {each.topic.split("/")[0] for each in client.messages})
    await daemon.wait_for_metrics(outbox_events=0, mqtt_connections_total=1)
    assert daemon.errors() == []
