"""From what is on disk to the core as it was when the daemon stopped."""

import secrets
from dataclasses import dataclass, field, replace
from itertools import islice

from bayesd.config import Site, rebuild_site
from bayesd.core import Core, Event, finish
from bayesd.errors import InputError
from bayesd.logs import log
from bayesd.store import journal
from bayesd.store.database import Header, Saved
from bayesd.store.folder import Folder, Mark
from bayesd.store.records import Commanded, Connected, Decided, Disconnected, Received, decode_records
from bayesd.store.replay import JournalReplay
from bayesd.store.store import Store

MAX_SHUTDOWN_S = 10.0  # a disconnection that is longer before the stop was not caused by it


@dataclass
class Recovered:
    core: Core
    epoch: str
    id_prefix: str  # of the events that this run makes
    header: Header | None = None  # None if nothing was kept
    events: list[Event] = field(default_factory=list)  # the latest that were stored
    alarms: list[Event] = field(default_factory=list)
    unstored: list[Event] = field(default_factory=list)  # decided, but not in the database
    is_complete: bool = False  # whether the store is believed to know every event that was published

    def undelivered(self) -> list[Event]:
        """They may have been published."""
        if not (header := self.header):
            return []
        return [e for e in self.events if e.seq >= header.delivered_before or e.seq in header.refused_seqs]


def recover(site: Site, store: Store) -> Recovered:
    """Raises StoreBusyError. Whatever stored data does to the core, as little as possible is set aside."""
    if (saved := store.load()) and store.folder:
        reason = None
        for _ in range(2):  # with the journal's inputs, and then without them
            try:
                return _resume(site, store, store.folder, saved, journal_error=reason)
            except MemoryError:
                raise
            except Exception as error:
                reason = f"it could not be restored: {error!r}"
        store.set_aside(str(reason))
    epoch = secrets.token_hex(8)
    core, id_prefix = Core(site, epoch, wary=True), _create_id_prefix(epoch)
    core.set_event_ids(id_prefix, 0)
    return Recovered(core, epoch, id_prefix)


def _create_id_prefix(epoch: str) -> str:
    """Random for each run, because a restored or read-only store repeats `seq`."""
    return f"{epoch}-{secrets.token_hex(4)}"


def _resume(site: Site, store: Store, folder: Folder, saved: Saved, journal_error: str | None) -> Recovered:
    """With `journal_error`, only the journal's events are read."""
    header, mark = saved.header, folder.read_mark() or Mark()
    core = Core(site if journal_error else _choose_replay_site(site, folder, saved), header.epoch, wary=True)
    is_exact = finish(core.restore(saved.snapshot))
    core.set_event_ids(header.id_prefix or header.epoch, core.seq)
    core.reconcile([])
    replay, reached = JournalReplay(core, site, saved.alarms, is_exact), header.snapshot_at
    try:
        for reached, record in decode_records(journal.read(folder.journal, header.snapshot_at)):  # noqa: B007
            if not journal_error:
                replay.apply_record(record)
            elif isinstance(record, Decided):
                replay.record_events(record.events)
        if _salvage_later_runs(folder, reached.segment, replay, header.seq) and not mark.gap:
            journal_error = journal_error or "it has inputs from a run that the database has lost"
    except OSError as error:
        journal_error = str(error)
    last_seq = max([header.seq, *(event.seq for event in replay.recorded)])
    if reached < header.stored_to or (mark.seq > last_seq and not mark.gap):
        journal_error = journal_error or "it ends before events that were stored"
    replay.end_replay(id_prefix := _create_id_prefix(header.epoch), max(header.seq, mark.seq))
    core = replay.core
    core.take_notices()
    core.take_cases()  # each was written before its command was answered
    core.counts.reset()

    is_complete = not (journal_error or mark.gap)
    if core.site is not site:
        core = replay.core = finish(core.reconfigured(site, replay.latest.values()))
        replay.record_new_events()
    if not (is_complete and is_exact):
        core.reconcile(replay.latest.values(), readings_lapse=not is_complete)
    if not header.id_prefix and _was_live_until_stop(folder, core.moment.monotonic):
        core.connected(core.moment)

    if journal_error:
        store.set_aside(journal_error, journal_only=True)
    if saved.corrupt_event_count:
        log.error("stored events are corrupt, and were skipped", event_count=saved.corrupt_event_count)
        is_complete = False
    unstored = [event for event in replay.recorded if event.seq > header.seq]
    return Recovered(core, header.epoch, id_prefix, header, saved.events, saved.alarms, unstored, is_complete)


def _salvage_later_runs(folder: Folder, segment: int, replay: JournalReplay, stored_seq: int) -> bool:
    """Record the events of runs whose snapshot is lost. Return whether those runs had any input.

    SQLite silently discards its log from the first corrupt frame on, and so returns an older snapshot.
    """
    has_input = False
    for _, record in decode_records(journal.read_later_runs(folder.journal, segment)):
        has_input |= isinstance(record, Received | Commanded)
        if isinstance(record, Decided):
            last_seq = max(stored_seq, replay.recorded[-1].seq if replay.recorded else 0)
            replay.record_events([event for event in record.events if event.seq > last_seq])
    return has_input


def _choose_replay_site(site: Site, folder: Folder, saved: Saved) -> Site:
    """Return the snapshot's own configuration if the journal has entries for it, and otherwise `site`."""
    fingerprint, stored = Core.read_fingerprint(saved.snapshot), saved.sources
    if fingerprint == site.fingerprint or not (stored and stored.fingerprint == fingerprint):
        return site
    if not any(islice(journal.read(folder.journal, saved.header.snapshot_at), 1)):
        return site
    try:
        # The sources lack the prefix, which decides the topics that a wildcard does not read.
        return replace(rebuild_site(stored.sources), prefix=site.prefix)
    except (InputError, OSError) as error:
        log.warning("the journal is replayed under the current configuration", reason=str(error))
        return site


def _was_live_until_stop(folder: Folder, stopped_at: float) -> bool:
    """On a clean stop, the first release recorded a disconnection with no time, and kept an older one."""
    records = (record for _, record in decode_records(enumerate(journal.tail(folder.journal, 1))))
    changes = [record for record in records if isinstance(record, Connected | Disconnected)]
    if not (changes and isinstance(last := changes[-1], Disconnected)):
        return False
    return last.still and stopped_at - last.moment.monotonic <= MAX_SHUTDOWN_S
