"""Two daemons with one `instance`, as on cloned gateways."""

import asyncio

from contract.daemon_process import BAD, GOOD, wait_for_transition
from contract.raw_client import open_client
from gateways import size
from programs import PATIENCE_S


async def assert_only_one_is_connected(broker, incumbent, newcomer, asset):
    async with open_client(broker, "bayesd/events/#") as client:
        for payload, event_type in ((BAD, "raised"), (GOOD, "cleared")):
            await client.publish(f"sites/{asset}", payload)
            await wait_for_transition(client, asset, event_type)
    await incumbent.wait_for_metrics(mqtt_connected=1, instance_conflict=0, alarms_active=0)
    assert await newcomer.fetch_metrics("mqtt_connected", "instance_conflict", "messages_total") == [0, 1, 0]


async def test_newcomer_backs_off_across_restarts_of_incumbent_and_broker(mosquitto, create_daemon):
    incumbent, newcomer = create_daemon(mosquitto), create_daemon(mosquitto)
    await incumbent.start()
    newcomer.skew_clock()
    newcomer.launch()
    await newcomer.logs("another daemon is online with this instance name")
    await assert_only_one_is_connected(mosquitto, incumbent, newcomer, "s1")
    assert await incumbent.fetch_metrics("mqtt_connections_total") == [1]

    incumbent.stop()
    await incumbent.start()
    await assert_only_one_is_connected(mosquitto, incumbent, newcomer, "s2")

    async with incumbent.paused():  # so that the newcomer finds the broker first
        mosquitto.stop()
        newcomer.skip(60)
        await asyncio.sleep(size(1, 7))  # several retry intervals
        await mosquitto.start()
        await asyncio.sleep(size(0.5, 3.5))
    await incumbent.wait_until_live(connection_count=2)
    await assert_only_one_is_connected(mosquitto, incumbent, newcomer, "s3")

    incumbent.stop()
    await newcomer.skip_until("instance_conflict", 0)
    await newcomer.wait_until_live()


async def test_one_of_two_simultaneous_daemons_backs_off(mosquitto, proxy, create_daemon):
    daemons = [create_daemon(proxy), create_daemon(proxy)]
    proxy.stall_new_connections()
    for daemon in daemons:
        daemon.launch()
    for daemon in daemons:
        await daemon.wait_for_metrics(mqtt_connected=0)
    proxy.resume_new_connections()
    async with asyncio.timeout(PATIENCE_S):
        while not any(conflicts := [await daemon.metric("instance_conflict") for daemon in daemons]):
            await asyncio.sleep(0.05)
    incumbent, newcomer = reversed(daemons) if conflicts[0] else daemons
    await assert_only_one_is_connected(mosquitto, incumbent, newcomer, "s1")
