"""The outputs on a broker that sends no retained messages to wildcard filters, as RabbitMQ does."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from brokers import address, packet
from gateways import CONFIG, WORN_AT
from programs import LOOPBACK, until

BOTH_OUTPUTS = "thin_edge = true\nhome_assistant = true"
WITHOUT_FAULT = CONFIG[: CONFIG.index("fault = ")]
FAULT, WORN = (f"te/device/s1///a/bayesd_{alarm}" for alarm in ("fault", "worn"))
RETAINED_PUBLISH_QOS_0 = 0x31  # only the outputs subscribe at QoS 0, and only to wildcard filters


async def forward_packets(reader, writer):
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        while True:
            first_byte, byte, length, shift = (await reader.readexactly(1))[0], 0x80, 0, 0
            while byte & 0x80:
                [byte] = await reader.readexactly(1)
                length, shift = length | (byte & 0x7F) << shift, shift + 7
            body = await reader.readexactly(length)
            if first_byte != RETAINED_PUBLISH_QOS_0:
                writer.write(packet(first_byte, body))
    writer.close()


@pytest.fixture
async def harness(rig):
    """The daemon connects through a filtering proxy, and has raised both alarms of s1."""

    async def handle_connection(client_reader, client_writer):
        broker_reader, broker_writer = await asyncio.open_connection(LOOPBACK, rig.broker.port)
        await asyncio.gather(
            forward_packets(client_reader, broker_writer), forward_packets(broker_reader, client_writer)
        )

    async with await asyncio.start_server(handle_connection, LOOPBACK, 0) as proxy:
        rig.gateway.broker = SimpleNamespace(address=address(proxy.sockets[0].getsockname()[1]))
        try:
            await rig.start(BOTH_OUTPUTS)
            await rig.send("s1", bad=True, used=WORN_AT)
            await wait_for_topics(rig, {FAULT, WORN}, entity_count=5)
            yield rig
        finally:
            rig.gateway.kill()  # the proxy waits for its connections to close


async def wait_for_topics(harness, thin_edge_topics, entity_count):
    async with asyncio.timeout(20):
        await harness.retained("homeassistant/#", lambda messages: len(messages) == 2 * entity_count)
        return await harness.retained("te/#", lambda messages: messages.keys() == thin_edge_topics)


async def stop_daemon(harness):
    await asyncio.to_thread(harness.gateway.stop)  # the proxy needs the event loop meanwhile


def delete_index_files(harness):
    for path in harness.gateway.state.glob("outputs-*"):
        path.unlink()


async def test_a_lost_clear_is_repeated_after_a_restart(harness):
    alarms = await harness.retained("te/#")
    await harness.send("s1", bad=False)
    await wait_for_topics(harness, {WORN}, entity_count=5)
    await stop_daemon(harness)
    await harness.retain(FAULT, alarms[FAULT])
    await harness.gateway.start()
    assert await wait_for_topics(harness, {WORN}, entity_count=5) == {WORN: alarms[WORN]}


async def test_an_alarm_removed_between_runs_is_cleared_once(harness):
    harness.gateway.kill()
    await harness.start(BOTH_OUTPUTS, WITHOUT_FAULT)
    await wait_for_topics(harness, {WORN}, entity_count=4)

    await stop_daemon(harness)
    await harness.retain(FAULT, {"bayesd_sender": "bayesd--other"})
    await harness.start("", WITHOUT_FAULT)
    await harness.gateway.logs('"output": "thin_edge"')
    assert await wait_for_topics(harness, {FAULT}, entity_count=0) == {
        FAULT: {"bayesd_sender": "bayesd--other"}
    }


@pytest.mark.parametrize("has_index", [True, False])
async def test_outputs_turned_off_between_runs_are_cleared(harness, has_index):
    await stop_daemon(harness)
    if not has_index:
        delete_index_files(harness)
    await harness.start("", WITHOUT_FAULT if has_index else CONFIG)
    assert await wait_for_topics(harness, set(), entity_count=0) == {}
    await until(lambda: not list(harness.gateway.state.glob("outputs-*")))


async def test_entities_stay_without_a_state_after_the_store_is_lost(harness):
    await harness.send("s2", bad=False)
    await wait_for_topics(harness, {FAULT, WORN}, entity_count=10)
    await stop_daemon(harness)
    for path in [*harness.gateway.state.glob("state.sqlite*"), *harness.gateway.state.glob("journal/*")]:
        path.unlink()
    await harness.gateway.start()
    messages = await harness.retained("homeassistant/#", lambda messages: len(messages) <= 15)
    assert [topic.rpartition("/")[2] for topic in messages if "/s2--" in topic] == ["config"] * 5
