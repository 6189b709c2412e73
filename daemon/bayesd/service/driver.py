"""Drives the core in real time. Each input goes to the journal first, and each event to the keeper."""

import asyncio
import math
import time
from contextlib import suppress
from typing import NoReturn

from bayesd.config import Site
from bayesd.core import Command, Core, Event, Histogram, Message, Moment, Reply, Work
from bayesd.logs import log, log_notices
from bayesd.service.clock import Clock, uptime
from bayesd.service.keeper import Keeper
from bayesd.service.redelivery import Redelivery
from bayesd.service.turns import Turns, in_slices
from bayesd.store.records import (
    Adopted,
    Answered,
    Commanded,
    Connected,
    Disconnected,
    Received,
    Reconfigured,
    Record,
    Tick,
    encode,
)

SHORTEST_SLEEP_S = 0.05  # deadlines that crowd together share a wake-up
LONGEST_SLEEP_S = 1.0
PAUSE_S = 5.0  # so long a gap between wake-ups means that the process was not running


class Driver:
    def __init__(
        self, core: Core, clock: Clock, keeper: Keeper, redelivery: Redelivery, turns: Turns
    ) -> None:
        self.core, self.turns, core.run = core, turns, turns.run
        turns.after_slice.append(self._pass_on)
        self.loop_lag = 0.0  # how late the timer last woke
        self.update_times = Histogram((1e-5, 1e-4, 1e-3, 0.01, 0.1, 1))
        self.not_listening = asyncio.Event()
        self.awaits_confirmation = asyncio.Event()
        if not core.listening:
            self.not_listening.set()
        if core.awaits_confirmation:
            self.awaits_confirmation.set()
        self._clock, self._keeper, self._redelivery = clock, keeper, redelivery
        self._wake_at = math.inf
        self._wake_sooner = asyncio.Event()
        self._last_uptime = uptime()
        self._noted_at = -math.inf
        self._unnoted: Tick | None = None  # the time that timers last ran at, if the journal lacks it

    def listen(self, new_session: bool = False) -> None:
        """The broker has no more backlog for us."""
        moment = self._now()
        if not self.core.listening:
            self._apply(Connected(moment, new_session))
        self.not_listening.clear()

    def stop_listening(self, undetected_s: float = 0.0) -> None:
        """The broker has passed on no messages for `undetected_s`."""
        self._stop_listening(self._now(), undetected_s)

    def answered(self, is_broker_absent: bool = False) -> None:
        """Let the deferred transitions take place, unless a backlog is still to be read."""
        moment = self._now()
        if self.core.listening or is_broker_absent:
            self.awaits_confirmation.clear()
            if self.core.awaits_confirmation or self.core.deadline <= moment.monotonic:
                self._apply(Answered(moment))

    def receive(self, messages: list[Message], packet_ids: list[int]) -> None:
        began = time.perf_counter()
        self._redelivery.note(self._apply(Received(self._now(), messages, packet_ids)), len(messages))
        self.update_times.observe(time.perf_counter() - began)

    def reject(self, topic: bytes) -> None:
        self.core.reject("too_large", topic, self._now())

    def command(self, command: Command) -> Reply:
        self._note(record := Commanded(self._now(), command))
        reply = self.core.command(command, record.moment)
        self._pass_on()
        return reply

    def adopt(self, event: Event) -> None:
        self._keeper.remember(event)
        self._apply(Adopted(self._now(), event))

    async def reconfigure(self, site: Site) -> None:
        """Swap the core between two batches, so that no message is missed."""
        await self.turns.until_idle()
        self._apply(Tick(self._now()))
        retired = self.core
        await self.turns.result_of(self._swap(site))
        await in_slices(retired.dismantle())

    def _swap(self, site: Site) -> Work[None]:
        changed = site.fingerprint != self.core.site.fingerprint
        self.core = yield from self.core.reconfigured(site, self._keeper.latest_events())
        if changed:
            self._note(Reconfigured(self.core.moment, site.fingerprint))
        self._last_uptime = uptime()
        self._keeper.start_anew()
        self._wake_sooner.set()

    async def keep_time(self) -> NoReturn:
        while True:
            await self.turns.until_idle()
            self._unnoted = tick = Tick(moment := self._now())
            if moment.monotonic - self._noted_at >= LONGEST_SLEEP_S:  # to say how long we ran
                self._note(tick)
                self._keeper.flush_soon()
            self.core.advance(moment)
            sleep = min(max(self.core.deadline - moment.monotonic, SHORTEST_SLEEP_S), LONGEST_SLEEP_S)
            self._wake_at, due = moment.monotonic + sleep, uptime() + sleep
            self._wake_sooner.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(sleep):
                    await self._wake_sooner.wait()
            self.loop_lag = max(uptime() - due, 0.0)

    def _now(self) -> Moment:
        """Read the clock. Time spent suspended or stopped is unobserved, or every site would seem silent."""
        self.turns.finish()
        now_uptime = uptime()
        gap, self._last_uptime = now_uptime - self._last_uptime, now_uptime
        if gap > PAUSE_S and self.core.listening:
            log.warning("the process was paused", seconds=round(gap, 1))
            self._stop_listening(self.core.moment)
            self.turns.finish()
        return self._clock()

    def _stop_listening(self, moment: Moment, undetected_s: float = 0.0) -> None:
        if self.core.listening:
            self._apply(Disconnected(moment, undetected_s=undetected_s))
        self.not_listening.set()

    def _apply(self, record: Record) -> bytes:
        entry = self._note(record)
        record.apply(self.core)
        return entry

    def _note(self, record: Record) -> bytes:
        self._keeper.note(entry := encode(record), is_input=isinstance(record, Received | Commanded))
        self._noted_at, self._unnoted = record.moment.monotonic, None
        return entry

    def _pass_on(self) -> None:
        if events := self.core.take_events():
            if self._unnoted:  # the journal needs the time behind an event
                self._note(self._unnoted)
            self._keeper.add(events)
        if self.core.awaits_confirmation:
            self.awaits_confirmation.set()
        log_notices(self.core.take_notices())
        if self.core.deadline + SHORTEST_SLEEP_S < self._wake_at:
            self._wake_sooner.set()
