"""A `bayesd run` process, observed only through /metrics, its log and MQTT."""

import asyncio
import json
from contextlib import suppress

from contract.raw_client import fetch_retained_payloads
from gateways import Gateway
from programs import PATIENCE_S, fetch, until

BAD, GOOD = b'{"bad": true}', b'{"bad": false}'


class DaemonProcess(Gateway):
    def write_config(
        self, topic="sites/{asset}", max_age="1h", instance="gw", sensor_keys="", extra_lines=""
    ):
        """The alarm `fault` follows the field `bad` on `topic`. `extra_lines` must use dotted keys."""
        self.configure(
            f'sensors.bad = {{ topic = "{topic}", field = "bad", max_age = "{max_age}"{sensor_keys} }}\n'
            'evidence.Bad.sensor = "bad"\n'
            'alarms.fault = { when.Fault = true, raise_at = 0.7, raise_after = "0s" }\n' + extra_lines
        )
        self.config.write_text(self.config.read_text().replace('"gw"', f'"{instance}"', 1))

    async def fetch_metrics(self, *names):
        """Return the sum of each metric's series, from one scrape. A name may include all its labels."""
        _, body = await fetch(self.http_port, "/metrics")
        samples = [line.removeprefix("bayesd_").rsplit(" ", 1) for line in body.decode().splitlines()]
        return [
            sum(float(value) for series, value in samples if name in (series, series.partition("{")[0]))
            for name in names
        ]

    async def wait_for_metrics(self, **expected):
        actual = None
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_S):
                while self.process.poll() is None:
                    with suppress(ConnectionError):  # the HTTP server is not listening yet
                        actual = dict(zip(expected, await self.fetch_metrics(*expected), strict=True))
                    if actual == expected:
                        return
                    await asyncio.sleep(0.05)
        raise AssertionError(f"expected metrics {expected}, got {actual}; log:\n{self.said()[-2000:]}")

    async def wait_until_live(self, connection_count=1):
        await self.wait_for_metrics(
            mqtt_connected=1, mqtt_catching_up=0, mqtt_connections_total=connection_count
        )

    async def start(self):
        self.launch()
        await self.wait_until_live()


def list_transitions(client, asset):
    """Return the types of the `fault` events of `asset` that `client` received. Delivery is at least once."""
    payloads = [message.payload for message in client.messages if message.topic.startswith("bayesd/events/")]
    events = {event["id"]: event for event in map(json.loads, payloads) if "id" in event}
    return [
        event["event"] for event in events.values() if (event["asset"], event["alarm"]) == (asset, "fault")
    ]


async def wait_for_transition(client, asset, event_type):
    with suppress(TimeoutError):
        await until(lambda: event_type in list_transitions(client, asset))
    assert event_type in list_transitions(client, asset), f"no {event_type} event for {asset}"


async def wait_for_retained(broker, topic, **expected_fields):
    """Return the retained JSON object on `topic`, once it has `expected_fields`."""
    actual = None
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_S):
            while True:
                actual = [json.loads(payload) for payload in await fetch_retained_payloads(broker, topic)]
                if actual and expected_fields.items() <= actual[0].items():
                    return actual[0]
    raise AssertionError(f"expected {expected_fields} retained on {topic}, got {actual}")
