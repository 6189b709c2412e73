"""Keeps the store up to date, and lets an event through to the outbox only once it is on disk.

For that the journal serves, with one sync. The database follows within a second or two.
"""

import asyncio
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn

from msgspec.structs import replace

from bayesd.core import Core, Event, Work, finish
from bayesd.logs import log_event
from bayesd.service.clock import uptime
from bayesd.service.disk_monitor import DiskMonitor
from bayesd.service.outbox import Outbox
from bayesd.service.turns import Turns, in_slices
from bayesd.store.database import Changes, Header, StoredSources
from bayesd.store.records import Decided, encode
from bayesd.store.store import Store

SYNC_S = 27.0  # with the loop's one-second turns, a power cut costs under 30 s of readings
RETRY_S = 10.0
CHECK_FILES_S = 5.0
FLUSH_DELAY_S = 0.02  # journal entries that no acknowledgement waits for are written together
FLUSH_BYTES = 2**18
MAX_BLOCKING_S = 0.05  # for a write that should be instant; waking the loop for it would cost more
LOG_AFTER_S = 0.005  # so that logging an event does not take the processor from its delivery
COMMIT_S = 1.0  # events that come closer together share a commit to the database
MOST_BEHIND = 1000  # events that may wait for that, or for the log
QUICK_SYNC_S = 2e-4  # a sync this quick is waited for, and the loop is not woken for it
# A snapshot is due once the journal has grown by this many times its size, which bounds both the
# wear that snapshots add and the journal that a restart must replay. However short the journal
# is kept, it grows by at least the snapshot's size, or a large fleet would do little else.
JOURNAL_PER_SNAPSHOT, LEAST_JOURNAL_BYTES = 8, 2**18


class Keeper:
    def __init__(
        self, store: Store, header: Header, outbox: Outbox, core: Callable[[], Core], turns: Turns
    ) -> None:
        self.store = store
        self._header, self._outbox, self._core, self._turns = header, outbox, core, turns
        self.listeners: list[Callable[[Event], None]] = []  # told of each event once it is on disk
        self._held: list[Event] = []  # until they are on disk
        self._unsaved: list[Event] = []  # in the database
        self._unlogged = deque[Event]()
        self._needs_start = False
        self._snapshot_of: Core | None = None
        self._sync_wanted: asyncio.Future[None] | None = None
        self._adopted: list[Event] = []
        self._until_snapshot = 0  # bytes of journal
        self._delivered_before = 0
        self._header_changed = False
        self._synced_at = self._tried_at = self._saved_at = self._checked_at = uptime()
        self._news, self._released = asyncio.Event(), asyncio.Event()
        self._has_unflushed = asyncio.Event()
        self._stored_fingerprint: str | None = None  # of the configuration whose sources the database has
        self.disk = DiskMonitor(on_stall=self._release_all)

    @property
    def header(self) -> Header:
        return self._header

    @property
    def is_healthy(self) -> bool:
        return self.store.ok and not self.disk.is_stalled

    def update_header(self, **fields: Any) -> None:
        if (header := replace(self._header, **fields)) != self._header:
            self._header, self._header_changed = header, True
            self._news.set()

    def note(self, entry: bytes, is_input: bool = False) -> None:
        """Add an entry to the journal. `is_input` says that it changes more than the time."""
        self.store.append(entry, is_input)
        self._until_snapshot -= len(entry)

    def flush_soon(self) -> None:
        if self.store.unwritten_bytes > FLUSH_BYTES:  # waiting gives the writer the GIL, and bounds memory
            self.flush_journal()
        else:
            self._has_unflushed.set()

    def flush_journal(self) -> asyncio.Future[None] | None:
        """Make the entries so far outlive the process. Return None when done, or else a future for that."""
        self.store.flush()
        if self.disk.is_stalled or self.store.writer.wait_until_idle(MAX_BLOCKING_S):
            return None
        return self.disk.watch_writer(self.store.writer)

    def add(self, events: list[Event]) -> None:
        """The journal must already hold what led to these."""
        self.note(encode(Decided(self._core().moment, events)))
        first_in_line = not self._held
        self._held += events
        self._unsaved += events
        if self.disk.is_stalled:
            self._release_all()
        elif (
            first_in_line
            and self._journal_vouches()
            and self.store.sync_seconds < QUICK_SYNC_S
            and self.store.try_sync(events[-1].seq, MAX_BLOCKING_S)
        ):
            self._release_up_to(events[-1].seq)
        if self._held or len(self._unsaved) > MOST_BEHIND:
            self._news.set()
        for _ in range(min(len(events), len(self._unlogged) - MOST_BEHIND)):  # so that the log keeps pace
            log_event(self._unlogged.popleft())

    def remember(self, event: Event) -> None:
        """An alarm's latest event, as the broker had it."""
        self._outbox.remember(event)
        self._adopted.append(event)

    def latest_events(self) -> Iterator[Event]:
        held = {(event.asset, event.alarm): event for event in self._held}
        yield from (event for event in self._outbox.latest_events() if (event.asset, event.alarm) not in held)
        yield from held.values()

    def start_anew(self) -> None:
        """The journal no longer follows from the last snapshot."""
        self._needs_start = True
        self._news.set()

    async def synced(self) -> None:
        """Wait until the journal so far is on disk, or the disk has failed or stalled."""
        done = self._sync_wanted = self._sync_wanted or asyncio.get_running_loop().create_future()
        self._news.set()
        await self.disk.limit_wait(done)

    def open(self, events: list[Event]) -> None:
        """Save all that is in memory. This comes before any message, so that the journal has a start."""
        self._held, self._unsaved = events, events.copy()
        self._save_now(self.store.reopen())
        self._unsaved = []
        self._release_all()
        finish(self._log())

    async def keep(self) -> NoReturn:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._news.wait()
            self._news.clear()
            await self._write()

    async def keep_flushing(self) -> NoReturn:
        while True:
            await self._has_unflushed.wait()
            await asyncio.sleep(FLUSH_DELAY_S)
            self._has_unflushed.clear()
            self.store.flush()

    async def keep_log(self) -> NoReturn:
        while True:
            await self._released.wait()
            await asyncio.sleep(LOG_AFTER_S)
            self._released.clear()
            await in_slices(self._log())

    def close(self) -> None:
        self._turns.finish()
        self.disk.close()
        self.store.check_files()
        self._save_now(self._needs_start if self.store.ok else self.store.reopen())
        finish(self._log())
        self.store.close()

    def _journal_vouches(self) -> bool:
        """Whether a restart would find an event that only the journal has."""
        return self.store.ok and not self._needs_start

    async def _write(self) -> None:
        now, store, afresh = uptime(), self.store, False
        wanted, self._sync_wanted = self._sync_wanted, None
        if now - self._checked_at >= CHECK_FILES_S:
            self._checked_at = now
            await self.disk.run(store.check_files)
        if not store.ok and now - self._tried_at >= RETRY_S:
            self._tried_at, self._needs_start = now, True
            afresh = await self.disk.run(store.reopen)
        if self._journal_vouches() and (self._held or wanted or now - self._synced_at >= SYNC_S):
            self._synced_at, seq = now, self._held[-1].seq if self._held else 0
            await self.disk.run(partial(store.sync, store.flush(), seq))
            self._release_up_to(seq if store.ok else 0)
        if store.ok and (self._needs_start or self._until_snapshot <= 0):
            await self._save(await self._turns.result_of(self._with_snapshot(afresh)), afresh)
        elif self._is_commit_due(now):
            await self._save(self._changes())
        if wanted:
            wanted.set_result(None)

    def _is_commit_due(self, now: float) -> bool:
        if not self.store.ok:
            return bool(self._unsaved)  # that moves the mark, and lets them go
        delivered = self._outbox.delivered_before(self._header.seq + 1) != self._delivered_before
        delivered |= self._outbox.list_refused_seqs() != self._header.refused_seqs
        behind = bool(self._unsaved or delivered or self._adopted)
        overdue = now - self._saved_at >= COMMIT_S or len(self._unsaved) > MOST_BEHIND
        return self._header_changed or (behind and overdue)

    async def _save(self, changes: Changes, afresh: bool = False) -> None:
        self._synced_at = self._saved_at = uptime()
        await self.disk.run(partial(self.store.save, changes, afresh))
        self._unsaved = [event for event in self._unsaved if event.seq > changes.header.seq]
        self._stored_fingerprint = (
            changes.sources.fingerprint if changes.sources else self._stored_fingerprint
        )
        if changes.snapshot is not None and self._snapshot_of is self._core():
            self._needs_start = False
        self._release_up_to(changes.header.seq)

    def _save_now(self, afresh: bool) -> None:
        self.store.save(finish(self._with_snapshot(afresh)) if self.store.ok else self._changes(), afresh)

    def _with_snapshot(self, afresh: bool) -> Work[Changes]:
        self._snapshot_of = self._core()
        snapshot = yield from self._snapshot_of.snapshot()
        self._header = replace(self._header, snapshot_at=self.store.position)
        room = min(
            max(JOURNAL_PER_SNAPSHOT * len(snapshot), LEAST_JOURNAL_BYTES), self.store.journal_bytes // 2
        )
        self._until_snapshot = max(room, len(snapshot))
        changes = self._changes()._replace(snapshot=snapshot)
        if afresh or (self._stored_fingerprint != self._snapshot_of.site.fingerprint):
            site = self._snapshot_of.site
            changes = changes._replace(sources=StoredSources(site.fingerprint, site.sources))
        if afresh:
            return changes._replace(
                outbox=[*self._outbox.undelivered(), *self._held], alarms=[*self.latest_events()]
            )
        return changes

    def _changes(self) -> Changes:
        core, events = self._core(), self._unsaved.copy()  # which stay, in case a stop comes before the save
        self._delivered_before = self._outbox.delivered_before(
            self._held[0].seq if self._held else core.seq + 1
        )
        self._header = replace(
            self._header,
            seq=core.seq,
            stored_to=self.store.flush(),
            filters=tuple(
                dict.fromkeys((*core.subscriptions, *self._header.filters))
            ),  # before the broker has them
            delivered_before=self._delivered_before,
            refused_seqs=self._outbox.list_refused_seqs(),
        )
        alarms, self._adopted, self._header_changed = [*self._adopted, *events], [], False
        return Changes(self._header, None, events, alarms)

    def _release_all(self) -> None:
        if self._held:
            self._release_up_to(self._held[-1].seq)
        if not self.store.ok:  # the next save takes the events from the outbox
            del self._unsaved[:-1]

    def _release_up_to(self, seq: int) -> None:
        if not (count := bisect_right(self._held, seq, key=attrgetter("seq"))):
            return
        events, self._held = self._held[:count], self._held[count:]
        self._unlogged += events
        self._released.set()
        for event in events:
            self._outbox.add(event)
            for listener in self.listeners:
                listener(event)

    def _log(self) -> Work[None]:
        while self._unlogged:
            log_event(self._unlogged.popleft())
            yield
