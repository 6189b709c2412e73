"""The state folder: where it is, who has it, and what is in it."""

import fcntl
import os
import struct
import time
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from bayesd.config import Site

DATABASE, JOURNAL, MARK = "state.sqlite", "journal", "mark"

MAX_SEQ = 2**48  # a larger one is corrupt

_MARK = struct.Struct("<Q?")
_MARK_COPY_COUNT = 3  # a bitwise majority corrects a corrupt bit; the first release wrote one copy


class InUse(Exception):
    """Another daemon has the folder."""


class Mark(NamedTuple):
    """A few bytes, rewritten in place, that can still be written when the disk is full."""

    seq: int = 0  # of the last event that may have been published
    gap: bool = False  # whether messages have been applied that the journal lacks


def state_folder(site: Site) -> Path:
    if site.state_dir:
        return site.state_dir
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given.split(":")[0])
    return (
        Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "bayesd" / site.instance
    )


class Folder:
    """Holds the folder's lock until it is closed, or the process ends."""

    def __init__(self, path: Path) -> None:
        self.path, self.database, self.journal = path, path / DATABASE, path / JOURNAL
        self._mark = path / MARK
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise InUse(str(path)) from None

    def is_in_place(self) -> bool:
        """Whether the path still leads to the directory that was locked."""
        try:
            return os.path.samestat(os.fstat(self._lock), self.path.stat())
        except OSError:
            return False

    def has_database(self) -> bool:
        """Whether both files exist that an open database in WAL mode writes to."""
        return self.database.exists() and (self.path / f"{DATABASE}-wal").exists()

    def read_mark(self) -> Mark | None:
        try:
            content = self._mark.read_bytes()
            if len(content) == _MARK_COPY_COUNT * _MARK.size:
                copies = batched(content, _MARK.size, strict=True)
                content = bytes(a & b | a & c | b & c for a, b, c in zip(*copies, strict=True))
            mark = Mark(*_MARK.unpack(content))
        except OSError, struct.error:
            return None
        return mark if mark.seq < MAX_SEQ else Mark(gap=mark.gap)

    def write_mark(self, mark: Mark) -> None:
        descriptor = os.open(self._mark, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, _MARK.pack(*mark) * _MARK_COPY_COUNT)
            if mark.gap:  # otherwise the journal says as much
                os.fdatasync(descriptor)
        finally:
            os.close(descriptor)

    def set_aside(self, journal_only: bool = False) -> str:
        """Rename, which needs no room on the disk. Returns the prefix that the names now have."""
        prefix = time.strftime("damaged-%Y%m%dT%H%M%SZ-", time.gmtime()) + os.urandom(2).hex() + "-"
        for name in (
            [JOURNAL] if journal_only else [MARK, JOURNAL, f"{DATABASE}-wal", f"{DATABASE}-journal", DATABASE]
        ):
            with suppress(FileNotFoundError):
                (self.path / name).rename(self.path / (prefix + name))
        return str(self.path / prefix)

    def size(self) -> int:
        total = 0
        for directory, _, names in self.path.walk():
            for name in names:
                with suppress(OSError):
                    total += (directory / name).stat().st_size
        return total

    def close(self) -> None:
        os.close(self._lock)
