"""Keeps the broker's session subscribed to the configured filters, whichever of them the broker refuses."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

from bayesd.config import Site
from bayesd.core.intake.routes import OWN_BRANCHES
from bayesd.logs import log
from bayesd.mqtt import BrokerError, Connection, Refused
from bayesd.notation.topics import merge_filters
from bayesd.service.clock import uptime
from bayesd.service.driver import Driver
from bayesd.service.keeper import Keeper

REFUSED_RETRY_S = 10.0
# Some brokers refuse a filter by disconnecting, so a retry interrupts every other sensor. The first
# retries come soon, because an unreliable link looks the same.
DISCONNECTING_RETRIES_S = (10.0, 60.0, 600.0)
DISCONNECTS_TO_BLAME = 2

Request = Callable[[Sequence[str]], Awaitable[object]]


class Subscriptions:
    def __init__(self, site: Site, driver: Driver, keeper: Keeper, status_topic: str) -> None:
        self._driver, self._keeper = driver, keeper
        self._own_branches = tuple(f"{site.prefix}/{branch}/" for branch in OWN_BRANCHES)
        # Events at QoS 0, so that other instances' are not queued for us while we are away.
        self._own_filters = {status_topic: 1, f"{site.prefix}/events/+/+": 0}
        self._retry_times: dict[str, float] = {}  # by refused filter
        self._disconnect_counts = Counter[str]()
        self._is_isolating = False  # whether filters are sent one at a time, to find one that disconnects
        self._reconfigured = asyncio.Event()

    def count_refused(self) -> int:
        return len(self._retry_times.keys() - self._own_filters.keys())

    def follow_configuration(self) -> None:
        self._retry_times = dict.fromkeys(self._retry_times, 0.0)
        self._reconfigured.set()

    async def synchronize(self, connection: Connection) -> None:
        """The session outlives us, so what an earlier configuration subscribed to must be undone."""
        self._reconfigured.clear()
        filters = self._plan_filters()
        stale = [old for old in self._keeper.header.filters if old not in filters]
        self._keeper.update_header(filters=(*filters, *stale))
        self._retry_times = {each: time for each, time in self._retry_times.items() if each in filters}
        await self._subscribe(connection, filters)
        await self._send_filters(connection.unsubscribe, [old for old in stale if not self._is_blamed(old)])
        self._keeper.update_header(filters=tuple(filters))
        self._is_isolating = False

    async def maintain(self, connection: Connection) -> NoReturn:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(REFUSED_RETRY_S if self._retry_times else None):
                    await self._reconfigured.wait()
            if self._reconfigured.is_set():
                await self.synchronize(connection)
            else:
                filters = self._plan_filters()
                await self._subscribe(connection, {f: filters[f] for f in filters if f in self._retry_times})

    def _plan_filters(self) -> dict[str, int]:
        """Return the QoS by filter.

        A broker may deliver a message once for each filter that matches it. That matters for a sensor that
        reads our own output, so its filter is merged with ours.
        """
        sensors = self._driver.core.subscriptions
        reading_output = [each for each in sensors if each.startswith(self._own_branches)]
        merged = merge_filters([*self._own_filters, *reading_output])
        own = {each: 1 if each in reading_output else self._own_filters.get(each, 1) for each in merged}
        return own | {each: 1 for each in sensors if each not in reading_output}

    async def _subscribe(self, connection: Connection, filters: dict[str, int]) -> None:
        now = uptime()
        due = [f for f in filters if not self._is_blamed(f) or self._retry_times.get(f, 0.0) <= now]
        for qos in (0, 1):
            request = partial(self._request_subscription, connection, qos)
            await self._send_filters(request, [each for each in due if filters[each] == qos])

    async def _request_subscription(self, connection: Connection, qos: int, filters: Sequence[str]) -> None:
        refused: Sequence[str] = ()
        try:
            await connection.subscribe(filters, qos)
        except Refused as refusal:
            refused = refusal.filters
        for each in filters:
            if each in refused:
                self._record_refusal(each, "the broker refused a subscription", retry_s=0.0)
            elif self._retry_times.pop(each, None) is not None:
                log.info("the broker granted a subscription that it had refused", filter=each)

    async def _send_filters(self, request: Request, filters: list[str]) -> None:
        is_singly = self._is_isolating or any(map(self._is_blamed, filters))
        for group in [[each] for each in filters] if is_singly else [filters]:
            try:
                await request(group)
            except BrokerError:
                self._is_isolating = True
                self._disconnect_counts.update(group if is_singly else ())
                if is_singly and self._is_blamed(group[0]):
                    text = "the broker disconnects on a subscription"
                    retry_count = self._disconnect_counts[group[0]] - DISCONNECTS_TO_BLAME
                    retry_s = DISCONNECTING_RETRIES_S[min(retry_count, len(DISCONNECTING_RETRIES_S) - 1)]
                    self._record_refusal(group[0], text, retry_s)
                raise
            for each in group:
                del self._disconnect_counts[each]

    def _is_blamed(self, topic_filter: str) -> bool:
        return self._disconnect_counts[topic_filter] >= DISCONNECTS_TO_BLAME

    def _record_refusal(self, topic_filter: str, text: str, retry_s: float) -> None:
        if topic_filter not in self._retry_times:
            log.error(f"{text}; it is retried, and the other filters are in use", filter=topic_filter)
        self._retry_times[topic_filter] = uptime() + retry_s
