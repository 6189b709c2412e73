"""Reconciles the alarm states that the broker retains with the daemon's own.

The broker may know a newer state than the store, if that was lost, restored from a copy or not writable.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import batched
from typing import NoReturn
from urllib.parse import unquote

import msgspec

from bayesd.config import Site
from bayesd.core import Event
from bayesd.logs import log
from bayesd.mqtt import Batch, BrokerError, Connection, Publication, Refused
from bayesd.notation.topics import is_same_topic
from bayesd.service.driver import Driver
from bayesd.service.keeper import Keeper
from bayesd.service.outbox import Letter, Outbox
from bayesd.service.refusals import DISCONNECTS_TO_BLAME, is_portable
from bayesd.store.folder import MAX_SEQ

# The scan delays the first connection, so that a backlog cannot raise an alarm that is active already.
SCAN_TIMEOUT_S, INCOMPLETE_STORE_SCAN_TIMEOUT_S = 2.0, 20.0
QUIET_INTERVAL_S = 0.1  # MQTT marks no end to the retained messages
MIN_TRUNCATED_COUNT = 100  # Mosquitto drops retained messages beyond its queue, which may be this short
LOOKUP_BATCH_SIZE = 64
LOOKUP_INTERVAL_S = 1.0
VERIFY_INTERVAL_S = 5.0

_decode_event = msgspec.json.Decoder(Event).decode


class RetainedAlarms:
    def __init__(
        self, site: Site, driver: Driver, keeper: Keeper, outbox: Outbox, is_store_complete: bool
    ) -> None:
        self.is_scanned = False
        self.are_dots_separators = False  # as on RabbitMQ
        self.missing_count = 0  # states that the broker acknowledged, and does not retain
        self._instance, self._prefix, self._branch = site.instance, site.prefix, f"{site.prefix}/alarms/"
        self._driver, self._keeper, self._outbox = driver, keeper, outbox
        self._is_store_complete = is_store_complete
        self._is_scan_complete = False
        self._arrival_count = 0
        self._seen: set[str] = set()  # subjects that need no lookup
        self._foreign: dict[str, int] = {}  # by subject that another instance has taken, our last seq
        self._outdated: set[str] = set()  # subjects of which the broker has an older state
        self._to_adopt: list[Event] = []
        self._assets_looked_up = set(driver.core.viewer.assets)
        self._unportable_failure_count = 0  # consecutive lookups that ended the connection
        self._unverified: dict[str, tuple[Letter, int]] = {}  # by topic, with the count of failed lookups
        outbox.on_state_delivered = self._schedule_verification

    def mark_outdated(self, undelivered: Iterable[Event]) -> None:
        self._outdated.update(f"{event.asset}/{event.alarm}" for event in undelivered)

    def handle_batch(self, batch: Batch) -> None:
        for message in batch.messages:
            self.handle_message(*message)

    def handle_message(self, topic: bytes, payload: bytes, retained: bool) -> None:
        """It only takes notes, because a slow reader makes the broker drop retained messages."""
        self._arrival_count += retained
        try:
            event = _decode_event(payload)
        except ValueError, RecursionError:
            return
        subject = f"{event.asset}/{event.alarm}"
        expected_topics = (self._branch + subject, unquote(self._branch + subject))
        unescaped = unquote(topic).encode()
        if not (event.has_valid_topic() and any(is_same_topic(unescaped, each) for each in expected_topics)):
            return
        if topic.count(b"/") > expected_topics[0].count("/") and not self.are_dots_separators:
            self.are_dots_separators = True
            log.warning("the broker splits names at dots, so subscribe to events with #", subject=subject)
        self._record_verification(subject, event)
        if retained and subject not in self._seen:
            self._seen.add(subject)
            self._compare_state(subject, event)

    async def scan(self, connection: Connection, is_status_retained: bool) -> None:
        """Read every retained alarm, on a connection whose overflow can drop no sensor's message."""
        timeout_s = SCAN_TIMEOUT_S if self._is_store_complete else INCOMPLETE_STORE_SCAN_TIMEOUT_S
        with suppress(TimeoutError, BrokerError):
            async with asyncio.timeout(timeout_s):
                await connection.subscribe([f"{self._branch}+/+"], qos=0)
                await self._wait_for_retained(connection)
            # Some brokers send nothing to a wildcard. If there is no status either, there is nothing.
            count = self._arrival_count
            self._is_scan_complete = count < MIN_TRUNCATED_COUNT and (count > 0 or not is_status_retained)
        self.is_scanned = True

    async def adopt_states(self) -> None:
        while self._to_adopt:
            await self._driver.turns.until_idle()
            if self._is_newer(event := self._to_adopt.pop()):  # unless we have published since
                self._driver.adopt(event)
            if len(self._to_adopt) % LOOKUP_BATCH_SIZE == 0:
                await asyncio.sleep(0)

    async def maintain(self, connection: Connection) -> NoReturn:
        """Run on each connection: the broker may have lost its retained messages."""
        self.is_scanned = True
        self._unverified.clear()
        if not self._is_scan_complete:
            await self._look_up_subjects(connection, self._outbox.list_subjects())
            if not self._is_store_complete:
                self._assets_looked_up.clear()
            await self._look_up_new_assets(connection)
        own_subjects = list(filter(self._should_republish, self._outbox.list_subjects()))
        self._outbox.republish(own_subjects)
        await self._clear_old_prefixes(own_subjects)
        self._outdated.clear()
        while True:
            for _ in range(round(VERIFY_INTERVAL_S / LOOKUP_INTERVAL_S)):
                await asyncio.sleep(LOOKUP_INTERVAL_S)
                if not self._is_scan_complete:
                    await self._look_up_new_assets(connection)
            await self._verify_states(connection)

    def _compare_state(self, subject: str, event: Event) -> None:
        known = self._outbox.get_state(subject)
        if event.instance != self._instance and event.epoch != self._keeper.header.epoch:
            if known:
                self._foreign[subject] = known.seq
        elif self._is_newer(event):
            self._is_store_complete = False
            self._to_adopt.append(event)
        elif known and known.event().id != event.id:
            self._outdated.add(subject)

    def _is_newer(self, event: Event) -> bool:
        if not 0 <= event.seq < MAX_SEQ:
            return False
        if (known := self._outbox.latest_event(event.asset, event.alarm)) is None:
            return True
        if known.id.startswith(self._keeper.header.id_prefix):  # made by this run
            return False
        return event.seq > known.seq if event.epoch == known.epoch else event.time > known.time

    def _should_republish(self, subject: str) -> bool:
        """Not an alarm that the configuration has dropped: another daemon may have it now."""
        state = self._outbox.get_state(subject)
        if state and self._foreign.get(subject) == state.seq:
            return False
        return subject in self._outdated or self._driver.core.has_alarm(*subject.split("/"))

    async def _clear_old_prefixes(self, subjects: list[str]) -> None:
        if old_prefixes := [each for each in self._keeper.header.topic_prefixes if each != self._prefix]:
            for prefix in old_prefixes:
                self._outbox.remove_retained(f"{prefix}/alarms/", subjects)
            await self._outbox.drain()
            self._keeper.update_header(topic_prefixes=(self._prefix,))

    async def _look_up_new_assets(self, connection: Connection) -> None:
        assets = self._driver.core.viewer.assets
        if len(assets) != len(self._assets_looked_up):
            names = assets.keys() - self._assets_looked_up
            self._assets_looked_up = set(assets)
            try:
                subjects = (f"{name}/{a.spec.name}" for name in names for a in assets[name].all_alarms())
                await self._look_up_subjects(connection, subjects)
            except BaseException:
                self._assets_looked_up -= names
                raise

    async def _look_up_subjects(self, connection: Connection, subjects: Iterable[str]) -> None:
        """Subscribe to exact topics, which gets retained messages from every broker, and never too many."""
        unseen = [each for each in subjects if each not in self._seen]
        groups = list(batched(unseen, LOOKUP_BATCH_SIZE, strict=False))
        for group in groups:
            fetch = partial(self._fetch_topics, connection, awaits_quiet=group is groups[-1])
            portable = list(filter(is_portable, group))
            if len(portable) < len(group) and self._unportable_failure_count < DISCONNECTS_TO_BLAME:
                self._unportable_failure_count += 1  # a broker may disconnect on a character in a filter
                await fetch([self._branch + subject for subject in group])
                self._unportable_failure_count = 0
            else:
                await fetch([self._branch + subject for subject in portable])
            self._seen.update(group)
            await self.adopt_states()

    async def _fetch_topics(
        self, connection: Connection, topics: list[str], awaits_quiet: bool = True
    ) -> None:
        """Without `awaits_quiet`, only the retained messages that precede a round trip are awaited."""
        # A sensor's subscription brings the messages of such a topic, and must not be replaced.
        topics = [topic for topic in topics if not self._driver.core.router.is_own_output_read(topic)]
        with suppress(Refused):
            await connection.subscribe(topics, qos=0)
        await (self._wait_for_retained(connection) if awaits_quiet else connection.probe())
        await connection.unsubscribe(topics)

    async def _wait_for_retained(self, connection: Connection) -> None:
        await connection.probe()
        previous_count = -1
        while previous_count != self._arrival_count:
            previous_count = self._arrival_count
            await asyncio.sleep(QUIET_INTERVAL_S)
            await connection.probe()

    def _schedule_verification(self, state: Letter, publication: Publication) -> None:
        """In a flood, only a sample is verified."""
        topic = publication.topic
        has_room = topic in self._unverified or len(self._unverified) < LOOKUP_BATCH_SIZE
        if has_room and not self._driver.core.router.is_own_output_read(topic):
            self._unverified[topic] = state, self._unverified.get(topic, (state, 0))[1]

    def _record_verification(self, subject: str, event: Event) -> None:
        for topic, (state, _) in list(self._unverified.items()):
            if (
                state.subject == subject
                and event.seq >= state.seq
                and event.instance == state.event().instance
            ):
                del self._unverified[topic]

    async def _verify_states(self, connection: Connection) -> None:
        """MQTT 3.1.1 acknowledges a publication that the access list denies, so only a lookup proves it."""
        if not (topics := list(self._unverified)):
            return
        await self._fetch_topics(connection, topics)
        missing = []
        for topic in filter(self._unverified.__contains__, topics):
            state, failure_count = self._unverified.pop(topic)
            if failure_count:
                missing.append(topic)
            else:  # a full queue may have dropped the answer
                self._unverified[topic] = state, 1
        if missing:
            self.missing_count += len(missing)
            text = "alarm states are not retained; the broker must let bayesd write and read them"
            log.error(text, topic_count=len(missing), first_topic=missing[0])
