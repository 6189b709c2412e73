"""Records which topics an output has retained, for brokers that do not list them to a wildcard filter."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from bayesd.logs import log
from bayesd.outputs.dialect import Place
from bayesd.outputs.file_writes import run_write

# The file is compacted when it has more than twice as many lines as topics, plus this many.
MAX_SPARE_LINES = 1000
RETRY_INTERVAL_S = 60.0  # after a write error, since each retry rewrites the whole file

_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(tuple[str, str | None])


def get_index_path(state_directory: Path, place: Place) -> Path:
    return state_directory / f"outputs-{hashlib.sha256(_encoder.encode(place)).hexdigest()[:16]}.jsonl"


class TopicIndex:
    """The topics that may hold a retained payload, each with the epoch of the store that published it.

    The file is an append-only log of `[topic, epoch]` lines, in which a null epoch removes the topic.
    With `path` None, the index is kept in memory only.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.epochs: dict[str, str] = {}
        self._path = path
        self._line_count = 0
        self._needs_rewrite = False  # the file ends in a partial line, or lacks a change
        self._retry_at = 0.0  # monotonic time
        try:
            if path and path.exists():
                self._load(path.read_bytes())
        except OSError as error:
            log.warning("cannot read an output's topic index", path=str(path), reason=str(error))

    def add(self, topics: Iterable[str], epoch: str) -> None:
        """Call this before publishing, so that a crash leaves no retained topic unrecorded."""
        entries = [(topic, epoch) for topic in topics if self.epochs.get(topic) != epoch]
        self.epochs.update(entries)
        self._append(entries)

    def remove(self, topics: Iterable[str]) -> None:
        self._append([(topic, None) for topic in topics if self.epochs.pop(topic, None) is not None])

    def delete(self) -> None:
        self.epochs.clear()
        if self._path:
            run_write(partial(_remove_file, self._path))

    def _load(self, content: bytes) -> None:
        *lines, partial_line = content.split(b"\n")
        self._line_count, self._needs_rewrite = len(lines), bool(partial_line)
        shared_epochs: dict[str, str] = {}  # one string per epoch, not per topic
        for line in lines:
            try:
                topic, epoch = _decoder.decode(line)
            except ValueError:
                self._needs_rewrite = True
                continue
            if epoch is None:
                self.epochs.pop(topic, None)
            else:
                self.epochs[topic] = shared_epochs.setdefault(epoch, epoch)

    def _append(self, entries: Sequence[tuple[str, str | None]]) -> None:
        if not (self._path and entries) or time.monotonic() < self._retry_at:
            return
        self._line_count += len(entries)
        if is_rewrite := self._needs_rewrite or self._line_count > 2 * len(self.epochs) + MAX_SPARE_LINES:
            entries = list(self.epochs.items())
            self._line_count, self._needs_rewrite = len(entries), False
        run_write(partial(self._write_lines, self._path, _encoder.encode_lines(entries), is_rewrite))

    def _write_lines(self, path: Path, lines: bytes, is_rewrite: bool) -> None:
        try:
            if is_rewrite:
                temporary_path = path.with_suffix(".new")
                temporary_path.write_bytes(lines)
                temporary_path.replace(path)
            else:
                with path.open("ab") as file:
                    file.write(lines)
        except OSError as error:
            self._needs_rewrite = True
            self._retry_at = time.monotonic() + RETRY_INTERVAL_S
            log.warning("cannot write an output's topic index", path=str(path), reason=str(error))


def _remove_file(path: Path) -> None:
    with suppress(OSError):  # a leftover file only causes redundant clears
        path.unlink()
