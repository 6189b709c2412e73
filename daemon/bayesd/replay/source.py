"""Opening what is to be replayed, which is either a recording or a table of readings."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from bayesd.errors import RecordingError
from bayesd.notation.tables import NoHeader
from bayesd.progress import Progress
from bayesd.replay.recording import Recorded, read_recording
from bayesd.replay.sheets.sheet import Sheet

_BLANK = "\ufeff \t\r\n".encode()


@contextmanager
def open_source(name: str, sheet: Sheet, progress: Progress) -> Iterator[Iterator[Recorded]]:
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
        except OSError as error:
            raise RecordingError(f"{name}: cannot be read: {error.strerror}") from None
        stack.callback(progress.clear)
        top = _through_first_text(file)
        if not top or top[-1].lstrip(_BLANK)[:1] in (b"{", b""):
            yield progress.track(read_recording(name, chain(top, file)), "replaying", _share_of(file))
            return
        if not file.seekable():  # a table may be read twice
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            file.writelines(top)
            shutil.copyfileobj(pipe, file)

        def lines() -> Iterator[bytes]:
            file.seek(0)
            return progress.track(file, "reading", _share_of(file))

        try:
            entries = stack.enter_context(sheet.load(lines))
        except NoHeader:
            raise RecordingError(
                f"{name}: line {len(top)}: not a JSON line as mosquitto_sub -F %j prints, and no line"
                ' is the header of a CSV, with a column named "time" or "timestamp" and at least one more'
            ) from None
        except ValueError as error:
            raise RecordingError(f"{name}: {error}") from None
        progress.clear()
        for remark in sheet.remarks:
            print(f"{name}: {remark}", file=sys.stderr)
        yield progress.track(entries, "replaying", entries.share_given)


def _through_first_text(file: BinaryIO) -> list[bytes]:
    lines = []
    for line in file:
        lines.append(line)
        if line.strip(_BLANK):
            break
    return lines


def _share_of(file: BinaryIO) -> Callable[[], float] | None:
    size = os.fstat(file.fileno()).st_size if file.seekable() else 0
    return (lambda: file.tell() / size) if size else None
