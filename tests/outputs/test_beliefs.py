import json

import pytest

from brokers import subscriber
from gateways import ROOMY, Gateway, client_of
from programs import until

ON = 'beliefs_every = "1s"'

HUB = """
[sensors.bad]
topic = "bayesd/beliefs/{asset}"
field = "active.fault"
time = "time"
max_age = "1h"
[evidence]
Bad.sensor = "bad"
[alarms]
relayed = { when.Fault = true, raise_at = 0.7 }
"""


async def test_each_known_asset_takes_its_turn_and_nothing_is_retained(rig):
    await rig.start("")
    await rig.send("no_asset", unrelated=1)
    await rig.send("s1", "s2", bad=True)
    await rig.gateway.reaches("messages_total", 3)
    async with subscriber(rig.broker.address, "bayesd/beliefs/#") as (_, inbox):
        await rig.reload(ON)
        await until(lambda: len(inbox.messages) >= 4)
    messages = [json.loads(payload) for _, payload, _ in inbox.messages[:4]]
    assert [message["asset"] for message in messages] == ["s1", "s2", "s1", "s2"]
    fault = 0.1 * 0.99 / (0.1 * 0.99 + 0.9 * 0.001)
    assert messages[0]["probabilities"]["fault"] == pytest.approx(fault)
    assert messages[0]["beliefs"]["Fault"] == pytest.approx({"false": 1 - fault, "true": fault})
    assert messages[0]["findings"]["Bad"] == "true"
    assert messages[0]["active"] == {"fault": True, "worn": False} | dict.fromkeys(
        ["silent", "sensor_lost", "evidence_conflict"], False
    )
    assert await rig.retained("bayesd/beliefs/#") == {}


async def test_a_hub_reads_them_as_a_sensor_also_after_an_outage(rig, tmp_path):
    await rig.start(ON)
    await rig.send("s1", bad=True)
    await rig.gateway.reaches("messages_total", 1)
    rig.broker.kill()
    await rig.broker.start(ROOMY)
    hub = Gateway(tmp_path / "hub", rig.broker)
    hub.configure(HUB)
    hub.config.write_text(hub.config.read_text().replace('"gw"', '"hub"'))
    try:
        async with client_of(rig.broker) as client:
            await hub.start()
            await client.hears("s1", "relayed", "raised")
    finally:
        hub.kill()
