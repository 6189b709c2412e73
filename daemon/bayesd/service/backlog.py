"""Decides when the broker has delivered all that it queued, and so when messages are live."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from bayesd.logs import log
from bayesd.mqtt import BrokerError, Connection, Publication
from bayesd.service.clock import uptime
from bayesd.service.driver import Driver
from bayesd.service.gaps import OVERFLOW_MESSAGES
from bayesd.service.status import ONLINE, StatusChannel

# MQTT orders messages only within a topic, so on some brokers the marker overtakes the backlog. It is sent
# after a quiet interval. Live traffic may leave none, so after a while only a full pipe counts as a backlog.
QUIET_INTERVAL_S, QUIET_TIMEOUT_S, FULL_PIPE_TIMEOUT_S = 0.25, 2.0, 30.0
FULL_PIPE_MESSAGES = 10  # in one round trip: half of Mosquitto's default window
# A broker whose queue for us is full drops the marker too.
MARKER_INTERVAL_S = 2.0
# A marker is given up after the first timeout if the queue is empty, and after the second in any case.
MARKER_TIMEOUT_S, BUSY_MARKER_TIMEOUT_S = 10.0, 600.0
WINDOW_CHECK_INTERVAL_S = 10.0


class BacklogTracker:
    def __init__(self, driver: Driver, status: StatusChannel) -> None:
        self._driver, self._status = driver, status
        self._markers_return = False  # whether the last one did

    async def catch_up(self, connection: Connection, on_announced: Callable[[], None]) -> None:
        """Return once the core is live. `on_announced` is called when the broker has `online`."""
        if not (is_session_empty := self._driver.core.listening):
            await self._wait_for_quiet(connection)
        await self._pass_marker(connection, self._status.create_marker(is_session_empty), on_announced)

    async def watch_session(self, connection: Connection) -> NoReturn:
        """After a pause of the process or the broker, what is waiting is a backlog too."""
        peak_count, has_had_qos1 = 0, True  # since the last check; the count is of one interval
        while True:
            message_count, qos1_count = connection.message_count, connection.qos1_message_count
            if await _wait_for_event(self._driver.not_listening, WINDOW_CHECK_INTERVAL_S):
                await self.catch_up(connection, lambda: None)
                continue
            # `GapDetector` needs a QoS 1 message after the dropped ones, and Mosquitto sends none once those
            # fill its window. So send a marker when QoS 1 traffic stops during a flood, or the flood ends.
            interval_count = connection.message_count - message_count
            peak_count = max(peak_count, interval_count)
            has_changed = has_had_qos1 or interval_count < peak_count / 2
            if connection.qos1_message_count > qos1_count:
                has_had_qos1 = True
            elif peak_count >= OVERFLOW_MESSAGES and has_changed and self._markers_return:
                await self._pass_marker(connection, self._status.create_marker(False), lambda: None)
                await connection.probe()  # so that the echo of `online` does not count as traffic
                peak_count, has_had_qos1 = 0, False

    async def _wait_for_quiet(self, connection: Connection) -> None:
        started_at = uptime()
        while uptime() - started_at < FULL_PIPE_TIMEOUT_S:
            count_before = connection.qos1_message_count
            await asyncio.sleep(QUIET_INTERVAL_S)
            per_round_trip = await _count_in_round_trip(connection)
            if connection.qos1_message_count == count_before:
                return
            if per_round_trip < FULL_PIPE_MESSAGES and uptime() - started_at >= QUIET_TIMEOUT_S:
                return

    async def _pass_marker(
        self, connection: Connection, marker: Publication, on_announced: Callable[[], None]
    ) -> None:
        await connection.publish(marker)
        on_announced()
        has_returned, had_returned = await self._wait_for_marker(connection, marker), self._markers_return
        self._markers_return = has_returned
        await self._driver.turns.until_idle()
        if not has_returned:
            if had_returned:
                raise BrokerError("the broker has stopped delivering QoS 1 messages")
            log.error("our own status never came back; the broker must let bayesd write and read it")
            self._status.discard_marker()
            self._driver.listen()
        self._driver.answered()
        if marker.payload != ONLINE:
            await self._status.publish_online(connection)

    async def _wait_for_marker(self, connection: Connection, marker: Publication) -> bool:
        started_at, returned = uptime(), self._status.marker_returned
        while not await _wait_for_event(returned, MARKER_INTERVAL_S):
            elapsed_s = uptime() - started_at
            await connection.publish(marker)
            if elapsed_s >= BUSY_MARKER_TIMEOUT_S or (
                elapsed_s >= MARKER_TIMEOUT_S and await _is_queue_empty(connection)
            ):
                break
        return returned.is_set()


async def _wait_for_event(event: asyncio.Event, timeout: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event.wait()
    return event.is_set()


async def _count_in_round_trip(connection: Connection) -> int:
    """Return how many QoS 1 messages arrive during one round trip."""
    count_before = connection.qos1_message_count
    await connection.probe()
    return connection.qos1_message_count - count_before


async def _is_queue_empty(connection: Connection) -> bool:
    """A broker refills its window as it reads our acknowledgements, which takes up to two round trips."""
    return not await _count_in_round_trip(connection) and not await _count_in_round_trip(connection)
