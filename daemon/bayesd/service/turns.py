"""Does the core's long work in slices, between which the event loop has its turn."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import NoReturn

from bayesd.core import Work

SLICE_S = 0.005


class Turns:
    """One piece of work at a time. Who cannot wait for `idle` finishes it, so the order never changes."""

    def __init__(self) -> None:
        self.idle = asyncio.Event()
        self.idle.set()
        self.after_slice: list[Callable[[], None]] = []
        self._work: Work[None] | None = None
        self._busy = asyncio.Event()

    def run(self, work: Work[None]) -> None:
        """Nearly all work ends within its first slice, which is done at once."""
        self.finish()
        self._work = work
        self._do_slice(SLICE_S)

    def finish(self) -> None:
        if self._work:
            self._do_slice(math.inf)

    async def until_idle(self) -> None:
        while self._work:
            await self.idle.wait()

    async def result_of[T](self, work: Work[T]) -> T:
        results: list[T] = []
        await self.until_idle()
        self.run(_keeping_result(work, results))
        while not results:
            await self.idle.wait()
        return results[0]

    async def serve(self) -> NoReturn:
        while True:
            await self._busy.wait()
            await asyncio.sleep(0)
            if self._work:
                self._do_slice(SLICE_S)

    def _do_slice(self, seconds: float) -> None:
        assert self._work
        if _ends_within(self._work, seconds):
            self._work = None
            self._busy.clear()
            self.idle.set()
        else:
            self._busy.set()
            self.idle.clear()
        for follow_up in self.after_slice:
            follow_up()


async def in_slices[T](work: Work[T]) -> T:
    """For work that only reads, and can bear other work between its slices."""
    results: list[T] = []
    sliced = _keeping_result(work, results)
    while not _ends_within(sliced, SLICE_S):
        await asyncio.sleep(0)
    return results[0]


def _keeping_result[T](work: Work[T], results: list[T]) -> Work[None]:
    results.append((yield from work))


def _ends_within(work: Work[None], seconds: float) -> bool:
    clock = time.perf_counter
    deadline = clock() + seconds
    for _ in work:  # noqa: SIM110 (this loop is in the way of every message)
        if clock() > deadline:
            return False
    return True
