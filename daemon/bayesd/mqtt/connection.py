"""One connection to a broker, from dialling to goodbye."""

import asyncio
import hashlib
import math
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import batched
from typing import Any, NoReturn

import aiomqtt

from bayesd.config import Broker
from bayesd.mqtt.client import BatchClient, BatchHandler, BrokerError, ClientIdRejectedError
from bayesd.mqtt.publisher import DeliveryCallback, Publication, Publisher
from bayesd.mqtt.requests import probe_broker, send_once, send_request

KEEPALIVE_S = 10  # a frozen broker is noticed after one to two times this
GOODBYE_TIMEOUT_S = 1.0
MAX_FILTERS_PER_PACKET = 8  # AWS IoT's limit
MAX_PACKETS_IN_FLIGHT = 8  # of SUBSCRIBE or UNSUBSCRIBE


class Refused(BrokerError):
    """The broker refused some filters. It granted the others, and the connection is still good."""

    def __init__(self, filters: Sequence[str]) -> None:
        super().__init__(f"the broker refused the subscription to {', '.join(filters)}")
        self.filters = filters


class Connection:
    """Whatever waits raises `BrokerError` as soon as the connection ends."""

    def __init__(self, client: BatchClient, publisher: Publisher) -> None:
        self._client, self._publisher = client, publisher

    @property
    def message_count(self) -> int:
        return self._client.message_count

    @property
    def qos1_message_count(self) -> int:
        return self._client.qos1_message_count

    @property
    def unresponsive_s(self) -> float:
        """Seconds since the broker last sent anything, or 0 if the keep-alive interval explains that."""
        return idle_s if (idle_s := self._client.idle_s) >= KEEPALIVE_S else 0.0

    async def subscribe(self, filters: Sequence[str], qos: int = 1) -> int:
        """Subscribe at `qos`, which is 0 or 1, and return the lowest QoS granted. Raises Refused."""
        answers = await self._send_in_packets(self._client.subscribe, [(each, qos) for each in filters])
        granted = {
            each: int(code == 1)
            for group, codes in answers
            for (each, _), code in zip(group, codes, strict=False)
            if code in (0, 1)
        }
        if refused := [each for each in filters if each not in granted]:
            raise Refused(refused)
        return min(granted.values(), default=qos)

    async def unsubscribe(self, filters: Sequence[str]) -> None:
        """Messages that the broker has already queued for these filters may still arrive."""
        await self._send_in_packets(self._client.unsubscribe, filters)

    async def probe(self) -> None:
        """Make a round trip to the broker that changes nothing."""
        await probe_broker(self._client)

    async def publish(self, publication: Publication) -> None:
        """Publish, and wait for the acknowledgement, however long a backlog it is behind."""
        delivered: asyncio.Future[object] = asyncio.get_running_loop().create_future()
        if not self._client.ended.done():
            self._publisher.send(publication, delivered.set_result)
            outcomes: list[asyncio.Future[Any]] = [delivered, self._client.ended]
            await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
        if not delivered.done():
            raise self._client.ended.result()

    def pipeline(self, on_delivered: DeliveryCallback) -> Callable[[Publication], int]:
        """Return a way to publish without waiting. It gives a number, which `on_delivered` gets back."""
        return lambda publication: self._publisher.send(publication, on_delivered)

    async def hold(self) -> NoReturn:
        """Wait until the connection ends, and raise why: `BrokerError`, or what a handler raised."""
        raise await asyncio.shield(self._client.ended)

    async def _send_in_packets[F, T](
        self, request: Callable[[list[F]], Coroutine[Any, Any, T]], filters: Sequence[F]
    ) -> list[tuple[list[F], T]]:
        """Return each packet's filters with its answer."""
        groups = map(list, batched(filters, MAX_FILTERS_PER_PACKET, strict=False))
        answers: list[tuple[list[F], T]] = []
        for window in batched(groups, MAX_PACKETS_IN_FLIGHT, strict=False):
            requests = (send_request(self._client, partial(request, group)) for group in window)
            answers += zip(window, await asyncio.gather(*requests), strict=True)
        return answers


@asynccontextmanager
async def connect(
    broker: Broker,
    client_id: str,
    on_batch: BatchHandler,
    will: Publication | None = None,
    *,
    on_session: Callable[[bool], None] | None = None,
    may_read: asyncio.Event | None = None,
    qos: int = 1,
) -> AsyncIterator[Connection]:
    """Connect, to publish at `qos`. It reads only while `may_read`.

    A batch is acknowledged when `on_batch` has returned, or when the future that it returns is done.

    With `on_session` the session is persistent. It is told whether the broker still had one, before
    the first batch, which may come before the block is entered.

    The will is published however the connection ends: by us on leaving the block, else by the broker.
    """
    websockets = broker.scheme in ("ws", "wss")
    create_client = partial(
        BatchClient,
        on_batch,
        on_session,
        may_read,
        hostname=broker.host,
        port=broker.port,
        protocol=aiomqtt.ProtocolVersion.V311,
        clean_session=on_session is None,
        keepalive=KEEPALIVE_S,
        timeout=math.inf,
        will=aiomqtt.Will(will.topic, will.payload, qos=qos, retain=will.retain) if will else None,
        transport="websockets" if websockets else "tcp",
        websocket_path=broker.path if websockets else None,
    )
    try:
        await _open_client(client := create_client(identifier=client_id), broker)
    except ClientIdRejectedError:
        await _open_client(client := create_client(identifier=_make_portable(client_id)), broker)
    connection = Connection(client, publisher := Publisher(client, qos))
    watcher = asyncio.create_task(publisher.watch_deliveries(), name="mqtt-deliveries")
    try:
        yield connection
    finally:
        try:
            with suppress(BrokerError, TimeoutError):
                if will and not client.ended.done():  # a broker discards the will of a client that logs out
                    async with asyncio.timeout(GOODBYE_TIMEOUT_S):
                        await connection.publish(will)
                client.log_out()
        finally:
            watcher.cancel()
            client.abort(BrokerError("the connection was closed"))


async def _open_client(client: BatchClient, broker: Broker) -> None:
    try:
        await send_once(client, client.dial(broker))
        await send_once(client, client.log_in())
    except BaseException:
        client.abort(BrokerError("the connection was closed"))
        raise


def _make_portable(client_id: str) -> str:
    """Return an id of 23 letters and digits, which every broker must accept (MQTT-3.1.3-5)."""
    return f"bayesd{hashlib.sha256(client_id.encode()).hexdigest()}"[:23]
