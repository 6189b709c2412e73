"""Persistent sessions and subscriptions, against real Mosquitto."""

import asyncio
import json
import signal
import sys
import time
from contextlib import asynccontextmanager

import pytest

from bayesd.mqtt import Publication, Refused, connect
from bayesd.mqtt import client as client_module
from brokers import Inbox, set_answer_timeout, subscriber
from programs import PATIENCE_S, until

# Prints the packet ids of its first batch, and is killed while handling it.
DOOMED = """
import asyncio, os, signal, sys
from bayesd.config import Broker
from bayesd.mqtt import connect

def die(batch):
    print(batch.packet_ids, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)

async def main():
    broker = Broker("mqtt", "127.0.0.1", int(sys.argv[1]))
    async with connect(broker, "gw1", die, on_session=lambda present: None) as connection:
        await connection.hold()

asyncio.run(main())
"""


@asynccontextmanager
async def session(mosquitto, on_batch):
    present = []
    async with connect(mosquitto.address, "gw1", on_batch, on_session=present.append) as connection:
        yield connection, present


async def publish(mosquitto, topic, payloads):
    async with subscriber(mosquitto.address) as (sender, _):
        for payload in payloads:
            await sender.publish(Publication(topic, payload))


async def queue_up(mosquitto, count):
    """Leave a session with a backlog on the topic t."""
    async with session(mosquitto, Inbox()) as (connection, present):
        await connection.subscribe(["t"])
    assert present == [False]
    payloads = [b"%d" % number for number in range(count)]
    await publish(mosquitto, "t", payloads)
    return payloads


async def test_a_session_is_announced_and_then_its_backlog_arrives_once(mosquitto):
    payloads, happenings = await queue_up(mosquitto, 100), []

    def note(batch):
        happenings.extend(payload for _, payload, _ in batch.messages)

    async with connect(mosquitto.address, "gw1", note, on_session=happenings.append) as connection:
        await until(lambda: len(happenings) > 100)
        await connection.publish(Publication("elsewhere", b""))  # so the broker has read our PUBACKs
    assert happenings == [True, *payloads]

    async with session(mosquitto, inbox := Inbox()) as (connection, _):
        await connection.publish(Publication("t", b"new"))
        assert await until(lambda: inbox.payloads("t")) == [b"new"]
    assert inbox.redelivered == []


async def test_a_broker_that_lost_the_session_says_so(mosquitto):
    await queue_up(mosquitto, 1)
    mosquitto.kill()
    await mosquitto.start()
    async with session(mosquitto, Inbox()) as (_, present):
        assert present == [False]


async def test_what_was_unacknowledged_at_a_sigkill_comes_again_with_the_same_ids(mosquitto):
    payloads = await queue_up(mosquitto, 100)
    doomed = await asyncio.create_subprocess_exec(
        sys.executable, "-c", DOOMED, str(mosquitto.port), stdout=asyncio.subprocess.PIPE
    )
    output, _ = await asyncio.wait_for(doomed.communicate(), PATIENCE_S)
    assert doomed.returncode == -signal.SIGKILL
    seen = json.loads(output)

    async with session(mosquitto, inbox := Inbox()):
        await until(lambda: len(inbox.messages) >= len(payloads))
    assert inbox.payloads("t") == payloads
    assert inbox.packet_ids[: len(seen)] == seen
    assert inbox.redelivered[: len(seen)] == list(range(len(seen)))


async def test_only_messages_at_qos_1_have_a_packet_id(mosquitto):
    async with subscriber(mosquitto.address, "one") as (connection, inbox):
        await connection.subscribe(["zero"], qos=0)
        for topic in ("one", "zero", "one"):
            await connection.publish(Publication(topic, b""))
        await until(lambda: len(inbox.messages) == 3)
    assert inbox.packet_ids == [1, 0, 2]


async def test_unsubscribing_outlasts_the_connection(mosquitto):
    async with session(mosquitto, Inbox()) as (connection, _):
        await connection.subscribe(["dropped/#", "kept"])
        await connection.unsubscribe(["dropped/#", "never/subscribed"])
        await connection.unsubscribe([])
    for topic in ("dropped/1", "kept"):
        await publish(mosquitto, topic, [b"1"])
    async with session(mosquitto, inbox := Inbox()):
        assert await until(lambda: inbox.messages) == [(b"kept", b"1", False)]


async def test_a_refused_filter_leaves_the_others_and_the_connection_working(idle_mosquitto, tmp_path):
    """Mosquitto's `acl_file` grants every filter and withholds the messages. Only this plugin refuses one."""
    rules = {
        "defaultACLAccess": {"publishClientSend": True, "publishClientReceive": True, "subscribe": False},
        "roles": [{"rolename": "r", "acls": [{"acltype": "subscribeLiteral", "topic": "t", "allow": True}]}],
        "groups": [{"groupname": "g", "roles": [{"rolename": "r"}]}],
        "anonymousGroup": "g",
    }
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    plugin = idle_mosquitto.plugin("mosquitto_dynamic_security")
    await idle_mosquitto.start(f"plugin {plugin}\nplugin_opt_config_file {tmp_path / 'rules.json'}")
    async with subscriber(idle_mosquitto.address) as (connection, inbox):
        with pytest.raises(Refused) as refusal:
            await connection.subscribe(["secret/#", "t"])
        assert refusal.value.filters == ["secret/#"]
        await connection.publish(Publication("t", b"1"))
        assert await until(lambda: inbox.payloads("t")) == [b"1"]


@pytest.mark.parametrize("request_name", ["subscribe", "unsubscribe"])
async def test_an_answer_may_wait_behind_a_flowing_backlog(idle_mosquitto, request_name, monkeypatch):
    await idle_mosquitto.start("max_inflight_messages 1000")
    payloads, inbox = await queue_up(idle_mosquitto, 300), Inbox()
    monkeypatch.setattr(client_module, "_READ_BYTES", 32)

    def slowly(batch):
        time.sleep(0.01)
        inbox(batch)

    async with session(idle_mosquitto, slowly) as (connection, _):
        set_answer_timeout(monkeypatch, 0.25)
        await getattr(connection, request_name)(["other"])
        assert inbox.payloads("t") == payloads
