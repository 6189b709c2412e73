"""The broker is killed, frozen, wiped or forbidding."""

import asyncio

import pytest

from gateways import CONFIG, FULL, ROOMY, assert_numbered_in_order, client_of, retains, size
from programs import PATIENCE_S, until

DELAYED = CONFIG.replace('raise_after = "0s"', 'raise_after = "3s"')


async def test_no_event_is_lost_while_the_broker_is_killed_or_frozen_and_comes_back_empty(broker, gateway):
    gateway.configure(DELAYED)
    gateway.skew_clock()
    await gateway.start()
    events, expected = [], []
    for number, trouble in enumerate(["killed", "frozen"] * size(1, 3)):
        assets = [f"s{number}-{each:03}" for each in range(150)]
        expected += [(asset, "raised") for asset in assets]
        async with client_of(broker) as client, gateway.paused():  # so that every delay starts late
            await asyncio.gather(*(client.send(asset, bad=True) for asset in assets))
        await gateway.reaches("messages_total", len(expected))
        broker.kill() if trouble == "killed" else broker.freeze()
        gateway.skip(3)
        if FULL:
            await gateway.reaches("mqtt_connected", 0)
        broker.kill()
        await gateway.skip_until("outbox_events", len(assets))

        async with gateway.paused():  # an empty broker knows nothing of our subscription either
            await broker.start(ROOMY)
            async with client_of(broker) as client:
                gateway.resume()
                await client.hears(assets[-1], "fault", "raised")
        events += client.events
        await retains(broker, events)

    assert [(event["asset"], event["event"]) for event in events] == expected
    assert_numbered_in_order(events)
    assert gateway.errors() == []


async def test_queued_events_outlast_a_kill_of_the_daemon_too(broker, gateway, client):
    gateway.configure(DELAYED)
    gateway.skew_clock()
    await gateway.start()
    await client.send("s1", bad=True)
    await gateway.reaches("messages_total", 1)
    broker.kill()
    await gateway.skip_until("outbox_events", 1)
    gateway.kill()

    await broker.start(ROOMY)
    async with client_of(broker) as later:
        await gateway.start()
        await later.send("s1", bad=False)
        await later.hears("s1", "fault", "cleared")
    assert [event["event"] for event in later.events] == ["raised", "cleared"]
    assert_numbered_in_order(later.events)


@pytest.mark.parametrize("trouble", ["killed", "frozen"])
async def test_an_outage_across_500_sites_is_nobodys_silence(broker, gateway, client, trouble):
    max_age, sites = size(3, 8), [f"s{number}" for number in range(500)]
    gateway.configure(CONFIG.replace('"1h"', f'"{max_age}s"'))
    await gateway.start()
    await asyncio.gather(*(client.send(site, bad=False) for site in sites))
    await gateway.reaches("messages_total", len(sites))
    broker.kill() if trouble == "killed" else broker.freeze()
    await gateway.reaches("sensors_stale", len(sites))
    assert await gateway.metric("events_total") == 0
    if FULL:
        await asyncio.sleep(20)
    broker.kill()

    async with gateway.paused():
        await broker.start(ROOMY)
        async with client_of(broker) as later:
            gateway.resume()
            await gateway.reaches("mqtt_connections_total", 2)
            while not later.events:  # one site has really gone
                await asyncio.gather(*(later.send(site, bad=False) for site in sites[1:]))
                await asyncio.sleep(0.2)
    assert later.transitions() == [("s0", "silent", "raised")]
    assert await gateway.metric("events_total") == 1


async def test_an_access_list_that_denies_the_events_is_noticed(broker, gateway, tmp_path):
    rules = tmp_path / "access"
    rules.write_text("topic readwrite sites/#\ntopic readwrite bayesd/status/#\ntopic read bayesd/#\n")
    broker.kill()
    await broker.start(f"acl_file {rules}")
    gateway.skew_clock()
    await gateway.start()
    async with client_of(broker) as client:
        await client.send("s1", bad=True)
        await gateway.reaches("events_total", 1)
        gateway.skip(10)
        await gateway.reaches("events_unconfirmed_total", 1)
    await until(gateway.errors)
    assert "the broker must let bayesd write and read them" in gateway.errors()[0]
    assert client.events == []


async def test_a_stop_that_comes_with_the_brokers_end_is_still_a_stop(broker, gateway):
    await gateway.start()
    await asyncio.sleep(0.3)  # until it has nothing more to ask
    async with gateway.paused():
        await asyncio.sleep(0.1)
        broker.kill()
        gateway.process.terminate()
    assert gateway.process.wait(PATIENCE_S) == 0
