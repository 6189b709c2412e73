"""Bounds what an output costs: its messages in flight, their rate, and the time spent making them."""

import asyncio
import time
from collections.abc import Iterable

from bayesd.mqtt import Connection, Publication

MAX_IN_FLIGHT = 20
MAX_PER_SECOND = 500
CPU_SHARE = 0.05
SHORTEST_PAUSE_S = 0.02  # shorter ones are added up, to save wake-ups


class InFlight:
    """One connection's unacknowledged publications."""

    def __init__(self, connection: Connection) -> None:
        self._numbers: set[int] = set()
        self._acknowledged = asyncio.Event()
        self._send = connection.pipeline(self._delivered)

    def send(self, publication: Publication) -> None:
        self._numbers.add(self._send(publication))

    async def below(self, count: int) -> None:
        while len(self._numbers) >= count:
            self._acknowledged.clear()
            await self._acknowledged.wait()

    def _delivered(self, number: int) -> None:
        self._numbers.discard(number)
        self._acknowledged.set()


class Pacer:
    """One output's allowance. What it leaves unused is not saved up for a burst."""

    def __init__(self, in_flight: InFlight) -> None:
        self._in_flight = in_flight
        self._free_at = 0.0

    async def send(self, publications: Iterable[Publication], at_least: float = 0.0) -> None:
        """Send, and then pause for what that cost. A generator runs only once there is room for its work."""
        await self._in_flight.below(MAX_IN_FLIGHT)
        began, count = time.thread_time(), 0
        for publication in publications:
            self._in_flight.send(publication)
            count += 1
        cost = max(at_least, count / MAX_PER_SECOND, (time.thread_time() - began) / CPU_SHARE)
        now = time.monotonic()
        self._free_at = max(self._free_at, now - SHORTEST_PAUSE_S) + cost
        if self._free_at - now >= SHORTEST_PAUSE_S:
            await asyncio.sleep(self._free_at - now)

    async def flush(self) -> None:
        await self._in_flight.below(1)
