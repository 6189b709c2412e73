"""An append-only log in numbered segment files. Each entry is its length, its CRC-32 and its bytes.

Entries are copied into a mapped file whose space is reserved. That dirties little of the file system's
own journal, which would otherwise write more to the flash than we do. What remains of that is a commit of
12 KiB for the file's time of change, whenever a clean page is touched. So short entries, which a quiet
site's are, are deflated as one stream per segment, to touch few pages.
"""

import errno
import mmap
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

SEGMENT_BYTES = 2**20

_PIPE_BYTES = 2**16
_HEADER = struct.Struct("<II")
_DEFLATED = 2**31  # added to the length
_LONGEST_DEFLATED = 1024  # longer ones are a busy daemon's batches, where time matters more
_WINDOW_BITS = -12  # negative for a stream with no header
_FLUSHED = b"\0\0\xff\xff"  # how every flush ends, so it is not stored
_MOST_GROWTH = 16  # of what does not deflate


class Position(NamedTuple):
    segment: int
    offset: int


START = Position(0, 0)


def segments(folder: Path) -> dict[int, Path]:
    return dict(sorted((int(path.stem), path) for path in folder.glob("*.log") if path.stem.isdecimal()))


def entries(path: Path, after: int = 0) -> Iterator[tuple[int, bytes]]:
    """Each whole entry, with the offset of its end, up to the first that is torn or absent."""
    content, offset, inflate = path.read_bytes(), 0, zlib.decompressobj(_WINDOW_BITS).decompress
    while offset + _HEADER.size <= len(content):
        word, checksum = _HEADER.unpack_from(content, offset)
        flag, length = divmod(word, _DEFLATED)
        offset += _HEADER.size + length
        stored = content[offset - length : offset]
        if not length or zlib.crc32(stored) != checksum:
            return
        # The checksum does not cover the flag, so the length decides wherever it can.
        deflated = length <= _LONGEST_DEFLATED or (flag and length <= _LONGEST_DEFLATED + _MOST_GROWTH)
        try:
            entry = inflate(stored + _FLUSHED) if deflated else stored
        except zlib.error:
            return
        if offset > after:
            yield offset, entry


def read(folder: Path, after: Position) -> Iterator[tuple[Position, bytes]]:
    """The unbroken run of entries after a position, each with the position of its end."""
    paths, (number, offset) = segments(folder), after
    while number in paths:
        for offset, entry in entries(paths[number], offset):  # noqa: B020
            yield Position(number, offset), entry
        if offset != paths[number].stat().st_size:  # a finished segment is cut to its length
            return
        number, offset = number + 1, 0


def read_later_runs(folder: Path, segment: int) -> Iterator[tuple[int, bytes]]:
    """Yield what was written after the run that has `segment`. Each run skips a segment number."""
    paths = segments(folder)
    while segment in paths:
        segment += 1
    for number, path in paths.items():
        if number > segment:
            yield from entries(path)


def sync_path(path: Path | str, sync: Callable[[int], None] = os.fsync) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


class Chunk(NamedTuple):
    """Encoded entries that have yet to be written."""

    start: Position
    segment_bytes: int
    data: bytearray


class Journal:
    """The writing end. It skips a segment's number, as what it writes does not follow on from the last.

    `append` and `take_chunks` do no I/O. `write` and `sync` may each run on another thread.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self.first_segment = self._segment = max(segments(folder), default=-1) + 2
        self._synced = self._segment - 1  # every earlier segment is wholly on disk
        self._offset, self._segment_bytes, self._stream = 0, SEGMENT_BYTES, _create_compressor()
        self._chunks: list[Chunk] = []
        self._file = _MappedSegment(self._path(self._segment), SEGMENT_BYTES)
        self._just_synced = False

    @property
    def position(self) -> Position:
        return Position(self._segment, self._offset)

    def append(self, entry: bytes) -> None:
        room = _HEADER.size + len(entry) + _MOST_GROWTH
        if self._offset + room > self._segment_bytes:
            self._segment, self._offset, self._stream = self._segment + 1, 0, _create_compressor()
            self._segment_bytes = max(SEGMENT_BYTES, room)
        if not (self._chunks and self._offset):
            self._chunks.append(Chunk(self.position, self._segment_bytes, bytearray()))
        if deflated := len(entry) <= _LONGEST_DEFLATED:
            entry = (self._stream.compress(entry) + self._stream.flush(zlib.Z_SYNC_FLUSH))[: -len(_FLUSHED)]
        self._chunks[-1].data.extend(
            _HEADER.pack(len(entry) + deflated * _DEFLATED, zlib.crc32(entry)) + entry
        )
        self._offset += _HEADER.size + len(entry)

    def take_chunks(self) -> list[Chunk]:
        chunks, self._chunks = self._chunks, []
        return chunks

    def write(self, chunks: list[Chunk]) -> None:
        """Once this returns, the entries outlive the process."""
        for start, segment_bytes, data in chunks:
            if not start.offset and start.segment != self.first_segment:
                finished, self._file = self._file, _MappedSegment(self._path(start.segment), segment_bytes)
                finished.close()
            self._file.append(data)
        if self._just_synced:  # touch the page that is needed before the next sync, to share a commit
            self._just_synced = False
            self._file.touch_ahead(mmap.PAGESIZE // 2)

    def sync(self, upto: Position) -> None:
        """The entries before `upto` must have been written."""
        for number in range(self._synced, upto.segment + 1):
            with suppress(FileNotFoundError):  # trimmed
                sync_path(self._path(number), os.fdatasync)
        if self._synced != upto.segment:
            sync_path(self._folder)
            self._synced = upto.segment
        self._just_synced = True

    def has_file(self) -> bool:
        return self._file.path.exists()

    def close(self) -> None:
        """Entries that were not written are discarded."""
        self._file.close()

    def _path(self, number: int) -> str:
        return f"{self._folder}/{number:010}.log"  # each event waits for this, and pathlib is slow


class _MappedSegment:
    """The kernel copies into the mapping, from a pipe.

    A direct store would hold the GIL for as long as a page fault blocks, and would raise SIGBUS instead of
    OSError on a failing disk, or on a full copy-on-write file system.
    """

    def __init__(self, path: str, size: int) -> None:
        self.path, self._length = Path(path), 0
        with ExitStack() as cleanup:
            self._file = cleanup.enter_context(self.path.open("w+b", buffering=0))
            cleanup.callback(self.path.unlink)
            os.posix_fallocate(self._file.fileno(), 0, size)
            # Blocks that are only reserved would each cost a commit when they are first synced.
            self._file.writelines([bytes(mmap.PAGESIZE)] * (size // mmap.PAGESIZE))
            self._map = cleanup.enter_context(mmap.mmap(self._file.fileno(), size, trackfd=False))
            self._pipe_out, self._pipe_in = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
            cleanup.pop_all()
        # Read-ahead makes large pages, each rewritten whole at every sync.
        self._map.madvise(mmap.MADV_RANDOM)

    def append(self, data: bytearray) -> None:
        self._copy(data, self._length)
        self._length += len(data)

    def touch_ahead(self, distance: int) -> None:
        if self._length + distance < len(self._map):
            self._copy(bytearray(1), self._length + distance)

    def close(self) -> None:
        self._map.close()
        os.close(self._pipe_in)
        os.close(self._pipe_out)
        self._file.close()
        os.truncate(self.path, self._length)

    def _copy(self, data: bytearray, offset: int) -> None:
        copied = 0
        try:
            while copied < len(data):
                count = os.write(self._pipe_in, data[copied : copied + _PIPE_BYTES])
                # On a frozen file system this empty write blocks first. A page fault would block while it
                # holds the process's mmap lock, and so stop every thread that allocates memory.
                self._file.write(b"")
                with memoryview(self._map)[offset + copied : offset + copied + count] as target:
                    if os.readinto(self._pipe_out, target) < count:
                        raise OSError(errno.EFAULT, "short read")
                copied += count
        except OSError as error:
            raise OSError(errno.EIO, "the file system is full or failing", str(self.path)) from error


def _create_compressor() -> zlib._Compress:
    return zlib.compressobj(wbits=_WINDOW_BITS, memLevel=4)


def get_budget(folder: Path, configured_bytes: int) -> int:
    """Return how large the journal may be: at most half of the space that is free or its own."""
    own_bytes = sum(path.stat().st_size for path in segments(folder).values())
    return min(configured_bytes, (own_bytes + shutil.disk_usage(folder).free) // 2)


def remove_segments(folder: Path, first_segment: int) -> None:
    """Remove `first_segment` and all later ones."""
    for number, path in segments(folder).items():
        if number >= first_segment:
            path.unlink()


def trim(folder: Path, needed_from: int, most_bytes: int) -> None:
    """Drop the oldest segments that recovery does not need, until the rest fit."""
    sizes = {number: (path, max(path.stat().st_size, 4096)) for number, path in segments(folder).items()}
    total = sum(size for _, size in sizes.values())
    for number, (path, size) in sizes.items():
        if number >= needed_from or total <= most_bytes:
            return
        path.unlink()
        total -= size


def cut_unused(folder: Path) -> None:
    """Give back the space that a killed process had reserved in its last segment."""
    for path in list(segments(folder).values())[-1:]:
        os.truncate(path, max((end for end, _ in entries(path)), default=0))


def tail(folder: Path, length: int) -> Iterator[bytes]:
    """The entries in the last segments, which together have at least this length if there are enough."""
    paths: list[Path] = []
    with suppress(OSError):
        for path in reversed(segments(folder).values()):
            if length > 0:
                length -= path.stat().st_size if paths else 0  # the last may be mostly reserved space
                paths.append(path)
        yield from (entry for path in reversed(paths) for _, entry in entries(path))
