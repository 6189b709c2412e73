"""An MQTT broker inside the process, so that the demo needs none installed."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import amqtt.broker

from bayesd.config import Broker

LOOPBACK = "127.0.0.1"


@asynccontextmanager
async def embedded_broker() -> AsyncIterator[Broker]:
    """Run amqtt on a free loopback port.

    The listener is ours, because amqtt's shutdown waits for every connection of its own listeners to
    close, and it leaves two kinds open: one that has sent no CONNECT, and one that the client has reset
    (`write_eof` raises ENOTCONN, and amqtt then skips `close`).
    """
    logging.getLogger("amqtt").setLevel(logging.ERROR)
    broker = amqtt.broker.Broker(
        {
            # amqtt ignores a listener that has no `bind`, even an external one.
            "listeners": {"default": {"type": "external", "bind": f"{LOOPBACK}:0"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()
    server = await asyncio.start_server(
        partial(broker.stream_connected, listener_name="default"), LOOPBACK, 0
    )
    try:
        _, port = server.sockets[0].getsockname()
        yield Broker(scheme="mqtt", host=LOOPBACK, port=port, path="", username=None, password=None)
    finally:
        server.close()
        server.abort_clients()
        await broker.shutdown()
