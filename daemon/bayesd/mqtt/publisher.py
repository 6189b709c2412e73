"""Tracks each publication until the broker is known to have received it."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from bayesd.mqtt import requests
from bayesd.mqtt.client import BatchClient


class Publication(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


DeliveryCallback = Callable[[int], None]  # takes the packet id


class Publisher:
    """At QoS 1, it resends what is not acknowledged. At QoS 0, a later round trip is the acknowledgement."""

    def __init__(self, client: BatchClient, qos: int) -> None:
        self._client, self._qos = client, qos
        self._pending: dict[int, tuple[Publication, DeliveryCallback]] = {}  # by packet id
        self._latest_retained: dict[str, int] = {}  # by topic, the id of the newest packet if it is pending
        self._has_pending = asyncio.Event()
        if qos:
            client.on_delivered = self._confirm_delivery

    def send(self, publication: Publication, on_delivered: DeliveryCallback) -> int:
        """Publish without waiting, and return the packet id."""
        packet_id = self._client.send(*publication, self._qos)
        self._pending[packet_id] = publication, on_delivered
        if publication.retain:
            self._latest_retained[publication.topic] = packet_id
        self._has_pending.set()
        return packet_id

    async def watch_deliveries(self) -> None:
        """Run until the connection ends."""
        try:
            while True:
                await self._has_pending.wait()
                self._has_pending.clear()
                while self._pending:
                    await self._settle_deliveries(list(self._pending))
        except Exception as error:  # `Connection.hold` raises it
            self._client.abort(error)

    async def _settle_deliveries(self, packet_ids: list[int]) -> None:
        await asyncio.sleep(requests.RETRY_INTERVAL_S if self._qos else 0)
        if self._pending.keys().isdisjoint(packet_ids):
            return
        await requests.probe_broker(self._client)
        for packet_id in filter(self._pending.__contains__, packet_ids):
            publication, _ = self._pending[packet_id]
            # Resending a retained message after its successor would overwrite the successor.
            is_superseded = publication.retain and self._latest_retained.get(publication.topic) != packet_id
            if self._qos and not is_superseded:
                self._client.resend(packet_id)
            else:
                self._client.forget(packet_id)
                self._confirm_delivery(packet_id)

    def _confirm_delivery(self, packet_id: int) -> None:
        if pending := self._pending.pop(packet_id, None):
            publication, on_delivered = pending
            if self._latest_retained.get(publication.topic) == packet_id:
                del self._latest_retained[publication.topic]
            on_delivered(packet_id)
