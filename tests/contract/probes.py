"""Measures a broker's `Traits` with direct MQTT requests, without the daemon."""

import asyncio
from contextlib import suppress

from contract.raw_client import fetch_retained_payloads, open_client
from contract.traits import DISCONNECTED, DROPPED, MAX_BACKLOG_SIZE, REFUSED, Traits

MAX_REORDER_ATTEMPTS = 20
LEVELS = ("a.b", "a b", "a$b", "a*b", "a>b", "$", "*", ">")
CLIENT_IDS = ("a.b", "a b", "a$b", "a*b", "a>b", "a-b", "a_b")


async def queue_messages(broker, client_id, topics):
    """Leave the session `client_id` subscribed to `client_id/#`, with one queued message for each topic."""
    async with open_client(broker, f"{client_id}/#", client_id=client_id, is_persistent=True):
        pass
    async with open_client(broker) as publisher:
        await publisher.publish_all([f"{client_id}/{topic}" for topic in topics], b"queued")


async def measure_wildcard_retention(broker):
    async with open_client(broker) as publisher:
        await publisher.publish("retained/a", b"1", retain=True)
    assert await fetch_retained_payloads(broker, "retained/a") == [b"1"]
    return await fetch_retained_payloads(broker, "retained/+") == [b"1"]


async def is_backlog_delivered_first(broker, client_id):
    marker_topic, backlog_size = f"{client_id}marker", broker.traits.backlog_size
    async with open_client(broker, marker_topic, client_id=client_id, is_persistent=True):
        pass
    await queue_messages(broker, client_id, range(backlog_size))
    async with open_client(broker, client_id=client_id, is_persistent=True) as client:
        await client.publish(marker_topic, b"new")
        await client.wait_for_payloads(marker_topic)
        return [message.topic for message in client.messages].index(marker_topic) >= backlog_size


async def measure_cross_topic_order(broker):
    """Reordering is a race on NATS, so a broker that declares it gets several attempts to show it."""
    for attempt in range(1 if broker.traits.orders_across_topics else MAX_REORDER_ATTEMPTS):
        if not await is_backlog_delivered_first(broker, f"order{attempt}"):
            return False
    return True


async def measure_queue_limit(broker):
    await queue_messages(broker, "limit", ["a"] * MAX_BACKLOG_SIZE)
    async with open_client(broker, client_id="limit", is_persistent=True) as client:
        # NATS can deliver one message of a backlog 30 s after the others, so a quiet interval is not enough.
        with suppress(TimeoutError):
            await client.wait_for_payloads("limit/a", broker.traits.queue_limit or MAX_BACKLOG_SIZE)
        message_count = len(await client.drain_messages())
    return message_count if message_count < MAX_BACKLOG_SIZE else None


async def measure_overlap_duplicates(broker, second_qos):
    async with open_client(broker, "overlap/+") as client:
        await client.subscribe("overlap/#", second_qos)
        await client.publish("overlap/a", b"1")
        await client.wait_for_payloads("overlap/a")
        return len(await client.drain_messages()) > 1


async def measure_topic(broker, root, level):
    """Return what `root/level` arrives as, without `root`."""
    async with open_client(broker, f"{root}/#") as subscriber:
        try:
            async with open_client(broker) as publisher:
                await publisher.publish(f"{root}/{level}", b"1")
        except ConnectionError:
            return DISCONNECTED
        messages = await subscriber.drain_messages()
    return messages[0].topic.removeprefix(f"{root}/") if messages else DROPPED


async def measure_filter(broker, root, level):
    """Return REFUSED, DISCONNECTED, or the unrelated topics that `root/level` matches, without `root`."""
    async with open_client(broker) as client:
        try:
            if not await client.subscribe(f"{root}/{level}"):
                return REFUSED
        except ConnectionError:
            return DISCONNECTED
        await client.publish_all([f"{root}/x", f"{root}/a/b"], b"1")
        return sorted(message.topic.removeprefix(f"{root}/") for message in await client.drain_messages())


async def measure_levels(broker, measure):
    results = await asyncio.gather(
        *(measure(broker, f"{measure.__name__}{index}", level) for index, level in enumerate(LEVELS))
    )
    return {level: result for level, result in zip(LEVELS, results, strict=True) if result not in (level, [])}


async def is_client_id_accepted(broker, client_id):
    try:
        async with open_client(broker, "identifier", client_id=client_id, is_persistent=True):
            return True
    except ConnectionError:
        return False


async def measure_persistence(broker):
    """Restart `broker`, and return whether a session's queue and a retained message survived."""
    await queue_messages(broker, "restart", ["a"])
    async with open_client(broker) as publisher:
        await publisher.publish("persisted", b"1", retain=True)
    broker.stop()
    await broker.start()
    async with open_client(broker, client_id="restart", is_persistent=True) as client:
        has_queue = client.has_session and await client.wait_for_payloads("restart/a") == [b"queued"]
    return has_queue, await fetch_retained_payloads(broker, "persisted") == [b"1"]


async def measure_traits(broker):
    persists_sessions, persists_retained = await measure_persistence(broker)
    return Traits(
        sends_retained_to_wildcards=await measure_wildcard_retention(broker),
        orders_across_topics=await measure_cross_topic_order(broker),
        queue_limit=await measure_queue_limit(broker),
        persists_sessions=persists_sessions,
        persists_retained=persists_retained,
        duplicates_on_overlap=await measure_overlap_duplicates(broker, second_qos=1),
        duplicates_on_mixed_qos_overlap=await measure_overlap_duplicates(broker, second_qos=0),
        routes_dollar_topics=await measure_topic(broker, "$probe", "a") == "a",
        altered_topics=await measure_levels(broker, measure_topic),
        altered_filters=await measure_levels(broker, measure_filter),
        rejected_client_ids=tuple(
            [client_id for client_id in CLIENT_IDS if not await is_client_id_accepted(broker, client_id)]
        ),
    )
