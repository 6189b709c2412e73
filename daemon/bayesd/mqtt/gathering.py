"""Under load, lets messages gather in the socket. Waking for one costs ten times as much as applying it."""

import asyncio
import math
import socket
from collections.abc import Callable
from contextlib import suppress

BUSY_RATE, PERIOD_S = 2000, 0.25  # messages a second, and over how long they are counted
LONGEST_WAIT_S = 0.02
MOST_BYTES = 32 * 1024
# A broker sends only so many QoS 1 messages before it waits for us, so gathering must stop short of that.
USUAL_WINDOW, SHARE_OF_WINDOW = 20, 0.75


class Gatherer:
    """While it is busy, the kernel wakes the reader only for enough bytes, and a timer does for the rest."""

    def __init__(self, sock: socket.socket, read: Callable[[], None]) -> None:
        self._socket, self._read, self._loop = sock, read, asyncio.get_running_loop()
        self._began, self._messages = self._loop.time(), 0
        self._window = USUAL_WINDOW  # or the most that the broker has been seen to send
        self._timer: asyncio.TimerHandle | None = None
        self._low_water = 1
        self._smallest = math.inf  # bytes a message, in this period's leanest read at QoS 1

    def note(self, messages: int, size: int, acknowledged: int) -> None:
        self._messages += messages
        if acknowledged:
            self._window = max(self._window, acknowledged)
            self._smallest = min(self._smallest, size / max(messages, acknowledged))
        busy = self._messages >= BUSY_RATE * PERIOD_S
        if (elapsed := self._loop.time() - self._began) >= PERIOD_S or (busy and not self._timer):
            self._review(self._messages >= BUSY_RATE * max(elapsed, PERIOD_S))

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _review(self, busy: bool) -> None:
        low_water = int(min(SHARE_OF_WINDOW * self._window * self._smallest, MOST_BYTES)) if busy else 1
        if low_water != self._low_water:
            self._low_water = low_water
            with suppress(OSError):  # it has been closed
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, low_water)
        self._began, self._messages, self._smallest = self._loop.time(), 0, math.inf
        if not busy:
            self.stop()
        elif not self._timer:
            self._timer = self._loop.call_later(LONGEST_WAIT_S, self._tick)

    def _tick(self) -> None:
        self._timer = self._loop.call_later(LONGEST_WAIT_S, self._tick)
        self._read()
