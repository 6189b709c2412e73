"""An MQTT 3.1.1 client that shares no code with the daemon, and never retries or reconnects."""

import asyncio
import itertools
import os
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from brokers import PUBACK, PUBLISH, packet, puback_packet, publish_packet, read_packet
from programs import LOOPBACK, PATIENCE_S, until

CONNACK, SUBACK = 2, 9
MAX_IN_FLIGHT = 250
QUIET_INTERVAL_S = 0.3


class Message(NamedTuple):
    topic: str
    payload: bytes
    is_retained: bool


def encode_string(text):
    return len(text.encode()).to_bytes(2) + text.encode()


class RawClient:
    """Publishes at QoS 1. Requests raise `ConnectionError` if the broker disconnects."""

    def __init__(self, reader, writer):
        self.messages = []
        self.has_session = False
        self._reader, self._writer = reader, writer
        self._packet_ids = itertools.cycle(range(1, 2**16))
        self._responses = {}  # by packet id; CONNACK has none and uses 0
        self._read_task = asyncio.create_task(self._read_packets())

    async def _read_packets(self):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                first_byte, body = await read_packet(self._reader)
                if first_byte >> 4 == PUBLISH:
                    self._handle_publish(first_byte, body)
                elif first_byte >> 4 == CONNACK:
                    self._responses.pop(0).set_result(body)
                elif first_byte >> 4 in (PUBACK, SUBACK):
                    self._responses.pop(int.from_bytes(body[:2])).set_result(body[2:])

    def _handle_publish(self, first_byte, body):
        payload_start = topic_end = 2 + int.from_bytes(body[:2])
        if first_byte & 0b110:
            payload_start += 2
            self._writer.write(puback_packet(int.from_bytes(body[topic_end:payload_start])))
        self.messages.append(Message(body[2:topic_end].decode(), body[payload_start:], bool(first_byte & 1)))

    async def _send_request(self, packet_id, data):
        response = self._responses[packet_id] = asyncio.get_running_loop().create_future()
        self._writer.write(data)
        async with asyncio.timeout(PATIENCE_S):
            await asyncio.wait([response, self._read_task], return_when=asyncio.FIRST_COMPLETED)
        if not response.done():
            self._read_task.result()
            raise ConnectionError(f"the broker disconnected before it acknowledged packet {packet_id}")
        return response.result()

    async def send_connect(self, client_id, is_persistent):
        header = encode_string("MQTT") + bytes([4, 0 if is_persistent else 2]) + (600).to_bytes(2)
        flags, return_code = await self._send_request(0, packet(0x10, header + encode_string(client_id)))
        if return_code:
            raise ConnectionRefusedError(f"expected CONNACK return code 0, got {return_code}")
        self.has_session = bool(flags)

    async def subscribe(self, topic_filter, qos=1):
        """Return whether the broker granted `topic_filter`."""
        packet_id = next(self._packet_ids)
        body = packet_id.to_bytes(2) + encode_string(topic_filter) + bytes([qos])
        return await self._send_request(packet_id, packet(0x82, body)) != b"\x80"

    async def publish(self, topic, payload, retain=False):
        packet_id = next(self._packet_ids)
        await self._send_request(packet_id, publish_packet(topic.encode(), payload, packet_id, retain))

    async def publish_all(self, topics, payload):
        for batch in itertools.batched(topics, MAX_IN_FLIGHT, strict=False):
            await asyncio.gather(*(self.publish(topic, payload) for topic in batch))

    async def publish_at_qos0(self, topics, payload):
        self._writer.write(b"".join(publish_packet(topic.encode(), payload) for topic in topics))
        await self._writer.drain()

    def get_payloads(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    async def wait_for_payloads(self, topic, count=1):
        await until(lambda: len(self.get_payloads(topic)) >= count)
        return self.get_payloads(topic)

    async def drain_messages(self):
        """Return all messages, once none has arrived during a round trip and `QUIET_INTERVAL_S`."""
        while True:
            message_count = len(self.messages)
            await self.publish("unsubscribed", b"")
            await asyncio.sleep(QUIET_INTERVAL_S)
            if len(self.messages) == message_count:
                return self.messages

    async def close(self):
        """Wait for the broker to close, so that it queues later messages instead of sending them."""
        try:
            if not self._read_task.done():
                self._writer.write(packet(0xE0))
                await asyncio.wait_for(self._read_task, PATIENCE_S)
        except OSError:
            self._read_task.cancel()
        finally:
            self._writer.close()


@asynccontextmanager
async def open_client(broker, *topic_filters, client_id=None, is_persistent=False):
    client = RawClient(*await asyncio.open_connection(LOOPBACK, broker.port))
    try:
        await client.send_connect(client_id or f"test{os.urandom(4).hex()}", is_persistent)
        for topic_filter in topic_filters:
            assert await client.subscribe(topic_filter), f"the broker refused the filter {topic_filter!r}"
        yield client
    finally:
        await client.close()


async def fetch_retained_payloads(broker, topic_filter):
    async with open_client(broker, topic_filter) as client:
        return [message.payload for message in await client.drain_messages() if message.is_retained]
