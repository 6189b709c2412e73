"""The journal and the database together, and what happens when the disk fails them."""

import errno
import math
import sqlite3
import threading
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from bayesd.background import BackgroundWriter
from bayesd.logs import log
from bayesd.store import journal
from bayesd.store.database import Changes, Damaged, Database, Saved, get_error_code
from bayesd.store.folder import Folder, InUse, Mark
from bayesd.store.journal import START, Chunk, Journal, Position

DISK_TROUBLE = (OSError, sqlite3.Error)
MAX_UNWRITTEN_BYTES = 32 * 2**20  # of journal entries, while the disk does not answer
TASK_OVERHEAD_BYTES = 512  # the memory of a queued write, which is many times a short entry's


class StoreBusyError(Exception):
    """The database is intact, but locked or short of memory. A later start may succeed."""


class Store:
    """Nothing raises for a disk that is full or failing: `ok` is false until a later `reopen`.

    `append` and `flush` never block. They are for one thread, and the other methods may run on another.
    """

    def __init__(self, path: Path, journal_bytes: int) -> None:
        """Raises InUse."""
        self.path = path
        self.journal_bytes = self._configured_journal_bytes = journal_bytes  # less on a small disk
        self.ok = False
        self.set_aside_count = 0
        self.sync_seconds = math.inf  # what a sync of new entries has lately taken at worst
        self.writer = BackgroundWriter("journal")
        self.folder: Folder | None = None
        self._journal: Journal | None = None
        self._database: Database | None = None
        self._synced_to = START
        self._mark, self._marking = Mark(), threading.Lock()
        self._has_gap = False  # an input has been applied that recovery would not replay
        self._has_snapshot = False  # from which the open journal follows
        self._gap_lock = threading.Lock()  # for changing those two together; never held during I/O
        self._needed_segment = 0  # the first that recovery reads
        self._appended_bytes = self._written_bytes = 0
        self._quarantine_reason: str | None = None  # set while files are in the way that must be kept
        self._complained = False
        try:
            self.folder = Folder(path)
        except OSError as error:
            self._fail(error)

    def load(self) -> Saved | None:
        """None for an empty store, and for one that is unreadable or damaged. Raises StoreBusyError."""
        if not self.folder:
            return None
        mark = self.folder.read_mark()
        try:
            saved = self._read_database(self.folder.database)
            if saved is None and mark:
                raise Damaged("the database is missing or empty")
        except (Damaged, *DISK_TROUBLE) as error:  # it may be intact, so it must not be overwritten
            self.set_aside(str(error))
            return None
        if saved:
            self._mark, self._needed_segment = mark or Mark(), saved.header.snapshot_at.segment
            self._has_gap = self._mark.gap
        return saved

    def set_aside(self, reason: str, journal_only: bool = False) -> None:
        if not self.folder:
            return
        try:
            # Renamed before it is closed, or SQLite would first fold its log into the damaged file.
            kept = self.folder.set_aside(journal_only)
        except OSError as error:
            self._quarantine_reason = None if journal_only else reason
            self._fail(error)
            return
        finally:
            if not journal_only:
                self._close_database()
        if not journal_only:
            self._mark, self._quarantine_reason = Mark(), None
        self.set_aside_count += 1
        what = "journal" if journal_only else "store"
        log.error(f"the {what} is damaged, and has been set aside", reason=reason, kept_as=f"{kept}*")

    @property
    def position(self) -> Position:
        return self._journal.position if self._journal else START

    @property
    def unwritten_bytes(self) -> int:
        return self._appended_bytes - self._written_bytes

    def reopen(self) -> bool:
        """Start a new run of the journal. A save with `afresh` must follow."""
        self.ok = False
        self._close_journal()
        self._synced_to, self._has_snapshot = START, False
        try:
            folder = self._lock_folder()
            if self._quarantine_reason:
                self.set_aside(self._quarantine_reason)
            if self._quarantine_reason:
                return False
            if self._complained:  # a connection stays read-only, or attached to a deleted file
                self._close_database()
            self._database = self._database or Database(folder.database)
            folder.journal.mkdir(exist_ok=True)
            journal.cut_unused(folder.journal)
            self._trim_journal(folder)
            self._journal = Journal(folder.journal)
        except (*DISK_TROUBLE, InUse) as error:
            self._fail(error)
            return False
        self.ok = True
        return True

    def append(self, entry: bytes, is_input: bool = False) -> None:
        """Buffer a journal entry. `is_input` says that it changes more than the time."""
        if self.ok and self.unwritten_bytes > MAX_UNWRITTEN_BYTES:
            self._fail(OSError(errno.ETIMEDOUT, "the disk has not answered for too many messages"))
        if self.ok and self._journal:
            self._journal.append(entry)
            self._appended_bytes += len(entry)
        if is_input and not (self.ok and self._has_snapshot):
            with self._gap_lock:
                if not (self._has_gap or (self.ok and self._has_snapshot)):
                    self._has_gap = True
                    self.writer.submit(self._update_mark)

    def flush(self) -> Position:
        """Have `writer` write the buffered entries, and return the position after them."""
        if (target := self._journal) and (chunks := target.take_chunks()):
            self._appended_bytes += TASK_OVERHEAD_BYTES
            self.writer.submit(partial(self._write_chunks, target, chunks, self._appended_bytes))
        return self.position

    def sync(self, upto: Position, seq: int = 0) -> None:
        """`upto` is from `flush`. If the store is still `ok`, events up to `seq` may then be published."""
        self.writer.wait_until_idle()
        self._sync_written(upto, seq)

    def try_sync(self, seq: int, timeout: float) -> bool:
        """Flush and sync, and return whether that succeeded within `timeout` seconds."""
        self.writer.submit(partial(self._sync_written, self.flush(), seq))
        return self.writer.wait_until_idle(timeout) and self.ok

    def save(self, changes: Changes, afresh: bool = False) -> None:
        """Once this returns, the events may be published. The journal goes first, as it explains them."""
        header = changes.header
        self.sync(header.stored_to)
        try:
            if self.ok and self.folder and self._database:
                self._database.commit(changes, afresh)
                if afresh:
                    with self._gap_lock:  # the journal may have failed during the commit
                        self._has_snapshot, self._has_gap = True, self._has_gap and not self.ok
                if header.seq > self._mark.seq or afresh:
                    self._write_mark(header.seq)
                if changes.snapshot is not None:
                    self._needed_segment = header.snapshot_at.segment
                    self._trim_journal(self.folder)
                if self._complained and self.ok:
                    self._complained = False
                    log.info("the store can be written again")
        except DISK_TROUBLE as error:
            if self._database and self._database.is_damage(error):
                self._quarantine_reason = str(error)
            self._fail(error)
        if not self.ok and header.seq > self._mark.seq:
            self._mark_gap(header.seq)

    def check_files(self) -> None:
        """Fail if the files have been deleted or moved, because writes to them would still succeed."""
        if self.ok and self._has_snapshot and self.folder and self._journal:
            with suppress(OSError):
                if self.folder.is_in_place() and self.folder.has_database() and self._journal.has_file():
                    return
            self._fail(OSError(errno.ENOENT, "files in the state directory have been removed"))

    def close(self) -> None:
        self.flush()
        self._close_journal()
        self.writer.close()
        self._close_database()
        if self.folder:
            self.folder.close()

    def _read_database(self, path: Path) -> Saved | None:
        if not path.exists():
            return None
        try:
            self._database = Database(path)
            return self._database.load()
        except sqlite3.Error as error:
            self._close_database()
            if get_error_code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM):
                raise StoreBusyError(f"{path}: {error}") from None
        with closing(Database(path, read_only=True)) as database:
            return database.load()

    def _lock_folder(self) -> Folder:
        if self.folder and not self.folder.is_in_place():
            self._close_database()
            self.folder.close()
            self.folder = None
        if not self.folder:
            self.folder = Folder(self.path)
            if self.folder.database.exists():
                self._quarantine_reason = "it appeared after the start, so the daemon has not read it"
        return self.folder

    def _trim_journal(self, folder: Folder) -> None:
        self.journal_bytes = journal.get_budget(folder.journal, self._configured_journal_bytes)
        journal.trim(folder.journal, self._needed_segment, self.journal_bytes)

    def _write_chunks(self, target: Journal, chunks: list[Chunk], appended_bytes: int) -> None:
        try:
            if self.ok and target is self._journal:
                target.write(chunks)
            else:
                self._mark_gap()
        except OSError as error:
            self._fail(error)
            self._mark_gap()
        self._written_bytes = appended_bytes

    def _sync_written(self, upto: Position, seq: int) -> None:
        try:
            if self.ok and self._journal and upto > self._synced_to:
                began = time.perf_counter()
                self._journal.sync(upto)
                took, self._synced_to = time.perf_counter() - began, upto
                self.sync_seconds = max(took, min(self.sync_seconds, 1.0) / 2)
            if self.ok and seq > self._mark.seq:
                self._write_mark(seq)
        except OSError as error:
            self._fail(error)
            self._mark_gap()

    def _close_journal(self) -> None:
        self.writer.wait_until_idle()
        finished, self._journal = self._journal, None
        self._written_bytes = self._appended_bytes
        if finished and self.folder:
            with suppress(OSError):
                finished.close()
                if not self._has_snapshot:  # nothing can replay them, and each retry would add more
                    journal.remove_segments(self.folder.journal, finished.first_segment)

    def _close_database(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _fail(self, error: Exception) -> None:
        self.ok = False
        if not self._complained:
            self._complained = True
            text = "the store cannot be written; diagnosis goes on, but a restart would lose state"
            log.error(text, folder=str(self.path), reason=str(error))

    def _write_mark(self, seq: int) -> None:
        """Either thread may be here, and neither must undo the other's gap or later `seq`."""
        with self._marking:
            if self.folder:
                self._mark = Mark(max(seq, self._mark.seq), self._has_gap)
                self.folder.write_mark(self._mark)

    def _mark_gap(self, seq: int = 0) -> None:
        self._has_gap = True
        self._update_mark(seq)

    def _update_mark(self, seq: int = 0) -> None:
        """A store with no mark was never saved, and must not look as if it had lost its database."""
        with suppress(OSError):
            if self.folder and self.folder.read_mark():
                self._write_mark(seq)
