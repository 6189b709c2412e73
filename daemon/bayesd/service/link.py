"""Stays connected to the broker: subscribes, announces the instance, and reconnects for ever."""

import asyncio
import random
import secrets
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

from bayesd.config import Site
from bayesd.logs import log
from bayesd.mqtt import Batch, BrokerError, Connection, Refused, connect
from bayesd.service.backlog import BacklogTracker
from bayesd.service.clock import uptime
from bayesd.service.driver import PAUSE_S, Driver
from bayesd.service.inbox import Inbox
from bayesd.service.outbox import Outbox
from bayesd.service.retained import RetainedAlarms
from bayesd.service.status import RivalDetector, StatusChannel
from bayesd.service.subscriptions import Subscriptions
from bayesd.service.systemd import Notifier

FIRST_RETRY_S = 0.2
LONGEST_RETRY_S = 3.0
STEADY_S = 10.0  # a connection that ends sooner is part of the same trouble as the one before
REMINDER_S = 60.0
DRAIN_TIMEOUT_S = 2.0
STALL_S = 5.0  # a broker that takes so long to answer has not been passing on the sites' messages either
RIVAL_AFTER = 3  # brief connections in a row: two clients with one id throw each other off
RIVAL_ABSENCE_S = 20.0  # longer than the rival's restart, so that it keeps its session
CONFIRMATION_TIMEOUT_S = 30.0  # without a broker; the page and the metrics must still show alarms
DISCONNECTED_POLL_S = 0.25
LINK_PROBE_COUNTS = 8, 16  # a range, because a link may fail at a fixed time after each connection

Chore = Callable[[Connection], Coroutine[Any, Any, None]]


class Link:
    def __init__(
        self,
        site: Site,
        driver: Driver,
        inbox: Inbox,
        outbox: Outbox,
        status: StatusChannel,
        subscriptions: Subscriptions,
        retained: RetainedAlarms,
        notifier: Notifier,
    ) -> None:
        self.is_connected = False
        self.ready = False  # connected, subscribed and announced
        self.connections = 0
        self.qos = 1  # the highest that the broker allows
        self.chores: list[Chore] = []  # run on each connection
        self.subscriptions = subscriptions
        self._broker = site.broker
        # Under a constant id a new connection takes over the session, and a dead connection with it.
        self._client_id = f"{site.prefix}-{site.instance}".replace("/", "-")
        self._driver, self._inbox, self._outbox, self._notifier = driver, inbox, outbox, notifier
        self._status, self._retained = status, retained
        self._backlog = BacklogTracker(driver, status)
        self._announced = asyncio.Event()
        self._rival_seen_at: float | None = None
        self._needs_inspection = True  # at the start, and unless the last connection was steady
        self._disconnected_s = 0.0  # since the core was last live
        self._retry_s = FIRST_RETRY_S
        self._logged_at: dict[str, float] = {}  # by reason
        self._log_next_success = True
        self._brief_connections = 0

    @property
    def has_rival(self) -> bool:
        return self._rival_seen_at is not None

    async def maintain(self) -> NoReturn:
        while True:
            try:
                if self._needs_inspection:
                    await self._inspect_broker()
                self._needs_inspection = True
                if not self.has_rival:
                    await self._connect()
            except BrokerError as error:
                if (task := asyncio.current_task()) and task.cancelling():  # the error has replaced that
                    raise asyncio.CancelledError from error
                rival = (
                    f"; is another daemon using the client id {self._client_id}? Each needs its own instance"
                )
                self._report_failure(f"{error}{rival * (self._brief_connections >= RIVAL_AFTER)}")
            await self._driver.turns.until_idle()
            await asyncio.sleep(self._retry_s * random.uniform(0.5, 1.0))
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)

    async def confirm_while_disconnected(self) -> NoReturn:
        """Let timers change alarms once the broker has been away for too long to wait for its backlog."""
        while True:
            await self._driver.not_listening.wait()
            started_at = uptime()
            await asyncio.sleep(DISCONNECTED_POLL_S)
            if self.is_connected:
                continue
            self._disconnected_s += min(uptime() - started_at, PAUSE_S)
            if self._disconnected_s >= CONFIRMATION_TIMEOUT_S and self._driver.awaits_confirmation.is_set():
                await self._driver.turns.until_idle()
                self._driver.answered(is_broker_absent=True)

    async def _inspect_broker(self) -> None:
        """Look before taking the session, under a client id of no other use. A failure decides nothing."""
        detector = RivalDetector(self._status.topic)
        handle_batch = detector.handle_batch

        def dispatch_batch(batch: Batch) -> None:
            handle_batch(batch)

        client_id = f"{self._client_id}-{secrets.token_hex(4)}"
        try:
            async with connect(self._broker, client_id, dispatch_batch, qos=0) as connection:
                with suppress(Refused):
                    self.qos = await connection.subscribe([self._status.topic])
                await connection.probe()
                self._record_rival(await detector.detect_rival(connection.pipeline(lambda _: None)))
                if not (self.has_rival or self._retained.is_scanned):
                    handle_batch = self._retained.handle_batch
                    await self._retained.scan(connection, detector.retained_status is not None)
        except BrokerError:
            if self.has_rival:  # while the broker is away, the rival cannot be online
                self._record_rival(True)
        await self._retained.adopt_states()

    def _record_rival(self, is_present: bool) -> None:
        if is_present:
            if not self.has_rival:
                text = "another daemon is online with this instance name; give each its own `instance`"
                log.error(text, status_topic=self._status.topic)
                self._notifier.status(f"Not connected: {text}")
            self._rival_seen_at, self._retry_s = uptime(), LONGEST_RETRY_S
        elif self._rival_seen_at is not None and uptime() - self._rival_seen_at >= RIVAL_ABSENCE_S:
            self._rival_seen_at = None

    async def _connect(self) -> None:
        connection, began = None, uptime()
        try:
            async with connect(
                self._broker,
                self._client_id,
                self._inbox.receive,
                self._status.will,
                on_session=self._open_session,
                may_read=self._driver.turns.idle,
                qos=self.qos,
            ) as connection:
                await self.subscriptions.synchronize(connection)
                await self._hold(connection)
        finally:
            if self.ready and uptime() - began > STEADY_S:
                self._retry_s, self._brief_connections, self._needs_inspection = FIRST_RETRY_S, 0, False
                self._logged_at.clear()
            else:
                self._brief_connections += self.ready
            if self.ready and self._outbox.refusals.is_isolating:  # the other events are waiting
                self._retry_s = FIRST_RETRY_S
            if self._driver.core.listening:
                self._disconnected_s = 0.0
            self.is_connected = self.ready = False
            self._announced.clear()
            self._status.discard_marker()
            self._driver.stop_listening(connection.unresponsive_s if connection else 0.0)

    def _open_session(self, session_present: bool) -> None:
        self.is_connected = True
        self._inbox.open(session_present)

    async def _hold(self, connection: Connection) -> None:
        after_announcement = (
            self._retained.maintain,
            self._confirm_transitions,
            self._status.defend_status,
            *self.chores,
        )
        work = [
            connection.hold(),
            self._follow_session(connection),
            self.subscriptions.maintain(connection),
            *(self._run_once_announced(chore, connection) for chore in after_announcement),
            self._deliver_events(connection),
        ]
        tasks = [asyncio.create_task(each) for each in work]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
            errors = [error for task in done if (error := task.exception())]
            raise next((error for error in errors if not isinstance(error, BrokerError)), errors[0])
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_TIMEOUT_S):
                    await self._outbox.drain()
            raise
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _run_once_announced(self, chore: Chore, connection: Connection) -> None:
        await self._announced.wait()
        await chore(connection)

    async def _deliver_events(self, connection: Connection) -> NoReturn:
        # A long backlog must not hold events up, but no disconnection may be blamed on the wrong packet.
        if self._outbox.refusals.is_isolating:
            await self._verify_link(connection)
        elif self._driver.core.listening:
            await self._announced.wait()
        with self._outbox.sending_on(connection):
            await connection.hold()

    async def _verify_link(self, connection: Connection) -> None:
        """An unreliable link is far more likely to fail in these round trips than in the publication's."""
        try:
            await self._announced.wait()
            for _ in range(random.randint(*LINK_PROBE_COUNTS)):
                await connection.probe()
        except BrokerError, asyncio.CancelledError:
            self._outbox.refusals.cancel_isolation()
            raise

    async def _follow_session(self, connection: Connection) -> NoReturn:
        await self._backlog.catch_up(connection, self._report_success)
        await self._backlog.watch_session(connection)

    async def _confirm_transitions(self, connection: Connection) -> NoReturn:
        """A dead connection looks like silence until it times out, so ask the broker before a timer acts."""
        driver = self._driver
        while True:
            await driver.awaits_confirmation.wait()
            if not driver.core.listening:  # the end of the backlog confirms them
                await asyncio.sleep(DISCONNECTED_POLL_S)
                continue
            asked_at = uptime()
            await connection.probe()
            await driver.turns.until_idle()
            if (round_trip_s := uptime() - asked_at) > STALL_S:
                driver.stop_listening(round_trip_s)
            else:
                driver.answered()

    def _report_success(self) -> None:
        self.ready = True
        self.connections += 1
        self._announced.set()
        self._notifier.status(f"Connected to {self._broker}")
        if self._log_next_success:
            self._log_next_success = False
            log.info(
                "connected to the broker",
                broker=str(self._broker),
                subscriptions=self._driver.core.subscriptions,
            )

    def _report_failure(self, reason: str) -> None:
        self._notifier.status(f"Waiting for {self._broker}: {reason}")
        now = uptime()
        self._logged_at = {said: at for said, at in self._logged_at.items() if now - at < REMINDER_S}
        if reason not in self._logged_at:
            self._logged_at[reason] = now
            self._log_next_success = True
            log.warning("waiting for the broker", broker=str(self._broker), reason=reason)
