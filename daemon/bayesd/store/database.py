"""The SQLite file: the latest snapshot, recent and undelivered events, and each alarm's latest event."""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from bayesd.config import Sources
from bayesd.core import Event
from bayesd.errors import InputError
from bayesd.store.journal import Position

FORMAT_VERSION = 2
LOCK_TIMEOUT_S = 2.0
HISTORY = 2_000  # delivered events that are kept for the page
ROWS_AT_ONCE = 300  # within the 999 parameters that any SQLite takes

_SCHEMA = f"""
BEGIN;
CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE snapshot (id INTEGER PRIMARY KEY CHECK (id = 1), content BLOB NOT NULL);
CREATE TABLE outbox (seq INTEGER PRIMARY KEY, event BLOB NOT NULL);
CREATE TABLE alarms (asset TEXT, alarm TEXT, event BLOB NOT NULL, PRIMARY KEY (asset, alarm));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Damaged(Exception):
    """The store cannot be trusted."""


class Header(msgspec.Struct, frozen=True):
    """A field that was added after the first release has a default."""

    epoch: str
    seq: int  # of the last event stored
    snapshot_at: Position  # in the journal
    stored_to: Position  # every event from the journal up to here is stored
    boot_id: str
    clock_offset: float  # added to the time since that boot, gives the core's
    filters: tuple[str, ...]  # that the broker's session may hold
    delivered_before: int = 0  # the `seq` of the first event that the broker has yet to acknowledge
    refused_seqs: tuple[int, ...] = ()  # earlier events, which the broker would not take
    id_prefix: str = ""  # of this run's event ids; empty in the first release, which used the epoch
    topic_prefixes: tuple[str, ...] = ()  # under which the broker may retain our messages
    format_version: int = 1  # a copy of SQLite's user_version, which has no checksum


class StoredSources(msgspec.Struct):
    fingerprint: str  # of the configuration
    sources: Sources


class Saved(NamedTuple):
    header: Header
    snapshot: bytes
    events: list[Event]  # in order: the latest that were delivered, and all that were not
    alarms: list[Event]
    sources: StoredSources | None
    corrupt_event_count: int  # rows that were skipped


class Changes(NamedTuple):
    header: Header
    snapshot: bytes | None
    outbox: Sequence[Event]  # to add
    alarms: Sequence[Event]  # to replace, in order
    sources: StoredSources | None = None  # if they have changed


class Database:
    """Used by one thread at a time."""

    def __init__(self, path: Path, read_only: bool = False) -> None:
        """With `read_only`, SQLite creates and locks nothing, so the file system may be full or read-only."""
        self._path = path
        options = "mode=ro&vfs=unix-none" if Path(f"{path}-wal").exists() else "immutable=1"
        self._sqlite = sqlite3.connect(
            f"{path.absolute().as_uri()}?{options if read_only else ''}",
            timeout=LOCK_TIMEOUT_S,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=16,
            uri=True,
        )
        # This spares the write-ahead log its shared-memory file, which a full disk would refuse.
        self._sqlite.execute("PRAGMA locking_mode = EXCLUSIVE")

    def load(self) -> Saved | None:
        """None if nothing was ever saved. Raises Damaged, or sqlite3.Error for trouble with the disk."""
        try:
            self._check_version()
            if self._sqlite.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                raise Damaged("it fails SQLite's own check")
            return self._read()
        except sqlite3.DatabaseError as error:
            if get_error_code(error) in _OF_THE_DISK:
                raise
            raise Damaged(str(error)) from None
        except (msgspec.DecodeError, zlib.error, TypeError, ValueError) as error:
            raise Damaged(str(error)) from None

    def commit(self, changes: Changes, afresh: bool) -> None:
        """Synced when it returns. With `afresh`, the changes replace all that was there."""
        sqlite, encode, header = self._sqlite, _encode_with_checksum, changes.header
        if afresh:
            for pragma in (
                "journal_mode = WAL",
                "synchronous = FULL",
                "wal_autocheckpoint = 256",
                "journal_size_limit = 0",
            ):
                sqlite.execute(f"PRAGMA {pragma}")
            if not self._has_tables():
                sqlite.executescript(_SCHEMA)
        with sqlite:
            sqlite.execute("BEGIN")
            sqlite.execute("REPLACE INTO state VALUES ('header', ?)", [encode(header)])
            if changes.snapshot is not None:
                sqlite.execute("REPLACE INTO snapshot VALUES (1, ?)", [zlib.compress(changes.snapshot, 1)])
            if changes.sources:
                content = zlib.compress(msgspec.msgpack.encode(changes.sources), 1)
                sqlite.execute("REPLACE INTO state VALUES ('sources', ?)", [content])
            if afresh:
                sqlite.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                sqlite.execute("DELETE FROM outbox WHERE seq >= ?", [header.delivered_before])
                corrupt = [
                    [seq] for seq, row in sqlite.execute("SELECT * FROM outbox") if not _decode_event(row)
                ]
                sqlite.executemany("DELETE FROM outbox WHERE seq = ?", corrupt)
                sqlite.execute("DELETE FROM alarms")
            self._replace("outbox", ((event.seq, encode(event)) for event in changes.outbox))
            sqlite.execute(
                "DELETE FROM outbox WHERE seq < ? AND seq NOT IN (SELECT value FROM json_each(?))",
                [header.delivered_before - HISTORY, msgspec.json.encode(header.refused_seqs).decode()],
            )
            latest = {(event.asset, event.alarm): event for event in changes.alarms}
            self._replace("alarms", ((*subject, encode(event)) for subject, event in latest.items()))

    def _replace(self, table: str, rows: Iterator[tuple[object, ...]]) -> None:
        """Many to a statement, as after each one this thread waits for the busy loop to let go of the GIL."""
        while some := list(islice(rows, ROWS_AT_ONCE)):
            places = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            self._sqlite.execute(f"REPLACE INTO {table} VALUES {places}", list(chain.from_iterable(some)))

    def is_damage(self, error: Exception) -> bool:
        """Whether `error`, from `commit`, is due to the file's content, so that every retry would fail."""
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_READONLY:  # or a corrupt write version
            return os.access(self._path, os.W_OK)
        return get_error_code(error) not in (0, *_OF_THE_DISK)

    def close(self) -> None:
        self._sqlite.close()

    def _check_version(self) -> None:
        [(version,)] = self._sqlite.execute("PRAGMA user_version")
        if version <= FORMAT_VERSION:
            return
        with suppress(sqlite3.DatabaseError, TypeError, ValueError):
            written = header.format_version if (header := self._read_header()) else version
            if written <= FORMAT_VERSION and (written ^ version).bit_count() == 1:
                return  # one corrupt bit, since a later format would have changed the header too
        raise InputError(f"{self._path}: written by a later bayesd, in format {version}; upgrade, or move it")

    def _has_tables(self) -> bool:
        return bool(self._read_column("SELECT name FROM sqlite_schema"))

    def _read_column(self, query: str) -> list[bytes]:
        return [value for (value,) in self._sqlite.execute(query)]

    def _read_header(self) -> Header | None:
        rows = self._read_column("SELECT value FROM state WHERE name = 'header'")
        return msgspec.json.decode(_verify_checksum(rows[0]), type=Header) if rows else None

    def _read_sources(self) -> StoredSources | None:
        """Recovery can do without them."""
        with suppress(zlib.error, TypeError, ValueError):
            [content] = self._read_column("SELECT value FROM state WHERE name = 'sources'")
            return msgspec.msgpack.decode(zlib.decompress(content), type=StoredSources)
        return None

    def _read(self) -> Saved | None:
        if not (self._has_tables() and (header := self._read_header())):
            return None
        [snapshot] = self._read_column("SELECT content FROM snapshot")
        events = list(map(_decode_event, self._read_column("SELECT event FROM outbox ORDER BY seq")))
        alarms = list(map(_decode_event, self._read_column("SELECT event FROM alarms")))
        return Saved(
            header,
            zlib.decompress(snapshot),
            list(filter(None, events)),
            list(filter(None, alarms)),
            self._read_sources(),
            events.count(None) + alarms.count(None),
        )


def get_error_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 for an error from elsewhere."""
    code: int = getattr(error, "sqlite_errorcode", 0)
    return code & 0xFF


def _encode_with_checksum(value: msgspec.Struct) -> bytes:
    """Return a JSON object whose last member is a CRC-32 of the text before it. SQLite checks no content."""
    members = msgspec.json.encode(value)[:-1]
    return b"%s%s%d}" % (members, _CHECKSUM_KEY, zlib.crc32(members))


def _verify_checksum(row: bytes) -> bytes:
    """Return `row`, or raise ValueError. A row from the first release has no checksum."""
    members, key, checksum = bytes(row).rpartition(_CHECKSUM_KEY)
    if key and checksum != b"%d}" % zlib.crc32(members):
        raise ValueError("a row does not match its checksum")
    return row


def _decode_event(row: bytes) -> Event | None:
    """Return None for a corrupt row."""
    try:
        event = msgspec.json.decode(_verify_checksum(row), type=Event)
    except TypeError, ValueError:
        return None
    return event if event.has_valid_topic() else None


_CHECKSUM_KEY = b',"crc32":'

_OF_THE_DISK = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_NOMEM,
}
