"""A TCP proxy on loopback that delays, throttles, stalls and cuts connections."""

import asyncio
import math
from contextlib import suppress

from brokers import address
from programs import LOOPBACK

CHUNK_BYTES = 4096
# Bounds the data in transit in each direction, so that a sender sees backpressure.
MAX_QUEUED_CHUNKS = 64


class TcpProxy:
    """An async context manager that forwards connections from `port` to `upstream_port`.

    `latency_s` and `bytes_per_s` apply to each direction of each connection, and may change at any time.
    A connection is cut instead of forwarding a chunk of the client's for which `should_cut` returns true.
    """

    def __init__(self, upstream_port, latency_s=0.0, bytes_per_s=math.inf):
        self.latency_s, self.bytes_per_s = latency_s, bytes_per_s
        self.should_cut = lambda chunk: False
        self._upstream_port = upstream_port
        self._connection_tasks = set()
        self._accepting = asyncio.Event()
        self._accepting.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept_connection, LOOPBACK, 0)
        self.port = self._server.sockets[0].getsockname()[1]
        self.address = address(self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut_connections()
        await asyncio.gather(*self._connection_tasks, return_exceptions=True)

    def cut_connections(self):
        """Close both ends of every connection, and discard the data in transit."""
        for task in self._connection_tasks:
            task.cancel()

    def stall_new_connections(self):
        """Accept new connections, but forward nothing on them until `resume_new_connections`."""
        self._accepting.clear()

    def resume_new_connections(self):
        self._accepting.set()

    def _accept_connection(self, reader, writer):
        task = asyncio.create_task(self._serve_connection(reader, writer))
        self._connection_tasks.add(task)
        task.add_done_callback(self._connection_tasks.discard)
        task.add_done_callback(lambda _: writer.transport.abort())

    async def _serve_connection(self, client_reader, client_writer):
        await self._accepting.wait()
        try:
            upstream_reader, upstream_writer = await asyncio.open_connection(LOOPBACK, self._upstream_port)
        except OSError:
            return
        try:
            async with asyncio.TaskGroup() as tasks:
                for reader, writer in ((client_reader, upstream_writer), (upstream_reader, client_writer)):
                    chunks = asyncio.Queue(MAX_QUEUED_CHUNKS)
                    tasks.create_task(self._read_chunks(reader, chunks, reader is client_reader))
                    tasks.create_task(self._write_chunks(chunks, writer))
        finally:
            upstream_writer.transport.abort()

    async def _read_chunks(self, reader, chunks, is_from_client):
        """Queue each chunk with its delivery time. An empty chunk is the end of the stream."""
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            while chunk := await reader.read(CHUNK_BYTES):
                if is_from_client and self.should_cut(chunk):
                    break
                await chunks.put((loop.time() + self.latency_s, chunk))
        await chunks.put((loop.time() + self.latency_s, b""))

    async def _write_chunks(self, chunks, writer):
        """Discards what a closed peer cannot receive, so that the other direction can still finish."""
        loop = asyncio.get_running_loop()
        while True:
            delivery_time, chunk = await chunks.get()
            await asyncio.sleep(max(delivery_time - loop.time(), 0) + len(chunk) / self.bytes_per_s)
            if not chunk:
                writer.close()
                return
            if not writer.is_closing():
                with suppress(OSError):
                    writer.write(chunk)
                    await writer.drain()
