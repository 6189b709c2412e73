"""Runs disk operations off the event loop, and detects a disk that has stopped answering."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NoReturn

from bayesd.background import BackgroundWriter
from bayesd.logs import log

POLL_INTERVAL_S = 1.0
STALL_POLL_COUNT = 4  # polls are counted, not seconds, so that a pause of the process is no stall


class DiskMonitor:
    """During a stall, nothing waits for the disk. The writes stay queued, and complete if it answers."""

    def __init__(self, on_stall: Callable[[], None]) -> None:
        self.is_stalled = False
        self._on_stall = on_stall
        self._executor = ThreadPoolExecutor(1, "store")  # one thread, so that writes keep their order
        self._poll_counts: dict[asyncio.Future[Any], int] = {}  # by unfinished operation
        self._waiters: set[asyncio.Future[None]] = set()

    async def run[T](self, operation: Callable[[], T]) -> T:
        """Wait for `operation`, even through a stall."""
        return await self._track(asyncio.get_running_loop().run_in_executor(self._executor, operation))

    def watch_writer(self, writer: BackgroundWriter) -> asyncio.Future[None]:
        """Return a future that is done when the tasks so far in `writer` are, or when the disk stalls."""
        loop = asyncio.get_running_loop()
        written: asyncio.Future[None] = loop.create_future()

        def report_written() -> None:
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(written.set_result, None)

        writer.submit(report_written)
        return self.limit_wait(self._track(written))

    def limit_wait(self, operation: asyncio.Future[Any]) -> asyncio.Future[None]:
        """Return a future that is done when `operation` is, or when the disk stalls."""
        waiter: asyncio.Future[None] = operation.get_loop().create_future()
        self._waiters.add(waiter)
        operation.add_done_callback(lambda _: self._end_wait(waiter))
        if self.is_stalled:
            self._end_wait(waiter)
        return waiter

    async def detect_stalls(self) -> NoReturn:
        while True:
            await asyncio.sleep(POLL_INTERVAL_S)
            self._poll_counts = {operation: count + 1 for operation, count in self._poll_counts.items()}
            was_stalled, self.is_stalled = self.is_stalled, self._has_overdue_operation()
            if self.is_stalled and not was_stalled:
                log.error("the disk does not answer; diagnosis goes on, and events are published unsynced")
                self._on_stall()
                for waiter in list(self._waiters):
                    self._end_wait(waiter)
            elif was_stalled and not self.is_stalled:
                log.info("the disk answers again")

    def close(self) -> None:
        self._executor.shutdown()

    def _has_overdue_operation(self) -> bool:
        return max(self._poll_counts.values(), default=0) >= STALL_POLL_COUNT

    def _track[T](self, operation: asyncio.Future[T]) -> asyncio.Future[T]:
        self._poll_counts[operation] = 0
        operation.add_done_callback(lambda _: self._poll_counts.pop(operation))
        return operation

    def _end_wait(self, waiter: asyncio.Future[None]) -> None:
        self._waiters.discard(waiter)
        if not waiter.done():
            waiter.set_result(None)
