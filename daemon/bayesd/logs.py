"""Logging to standard error: readable on a terminal, a JSON object per line anywhere else."""

import logging
import os
import select
import sys
import textwrap
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from bayesd.background import BackgroundWriter
from bayesd.core import Event, Notice
from bayesd.notation.text import printable

log = structlog.stdlib.get_logger("bayesd")

MAX_QUEUED_LINES = 20_000
FLUSH_TIMEOUT_S = 2.0
STDERR_DESCRIPTOR = 2

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


class NonBlockingHandler(logging.Handler):
    """Writes to standard error from a thread, and drops lines while the reader is too far behind."""

    def __init__(self) -> None:
        super().__init__()
        self._lines = deque[bytes]()
        self._dropped_count = 0
        self._writer = BackgroundWriter("log")

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._lines) >= MAX_QUEUED_LINES:
            self._dropped_count += 1
            return
        if dropped_count := self._dropped_count:
            self._dropped_count = 0
            log.error("log lines were dropped because standard error was not read", line_count=dropped_count)
        try:
            self._lines.append(f"{self.format(record)}\n".encode(errors="backslashreplace"))
        except Exception:
            self.handleError(record)
        self._writer.submit(self._write_lines)

    def flush(self) -> None:
        self._writer.wait_until_idle(FLUSH_TIMEOUT_S)

    def _write_lines(self) -> None:
        """All at once, because this thread has to wait for the GIL after each write."""
        data = memoryview(b"".join([self._lines.popleft() for _ in range(len(self._lines))]))
        with suppress(OSError):  # a full disk or a closed pipe must not stop diagnosis
            while data:
                try:
                    data = data[os.write(STDERR_DESCRIPTOR, data) :]
                except BlockingIOError:  # the parent process has set O_NONBLOCK on the pipe
                    select.select([], [STDERR_DESCRIPTOR], [])


def configure_logging() -> None:
    """Send our own lines, those of libraries and Python's warnings through one handler."""
    renderers: list[Processor] = [structlog.processors.JSONRenderer()]
    if sys.stderr.isatty():
        console = structlog.dev.ConsoleRenderer(
            sort_keys=False, exception_formatter=structlog.dev.plain_traceback
        )
        renderers = [_defuse, console]
    handler = NonBlockingHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name],
            processors=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.format_exc_info,
                *renderers,
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("bayesd").setLevel(logging.INFO)
    # No line shows these, and the logging HOWTO says to turn them off like this.
    logging._srcfile, logging.logThreads, logging.logProcesses, logging.logMultiprocessing = (
        None,
        False,
        False,
        False,
    )
    logging.captureWarnings(True)
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )


def log_notices(notices: Iterable[Notice]) -> None:
    for notice in notices:
        log.bind(**notice.fields).log(_LEVELS[notice.level], notice.text)


def log_event(event: Event) -> None:
    log.log(
        logging.WARNING if event.attention else logging.INFO,
        f"alarm {event.event}",
        asset=event.asset,
        alarm=event.alarm,
        probability=event.probability,
        severity=event.severity,
        id=event.id,
    )


def _defuse(logger: WrappedLogger, method: str, line: EventDict) -> EventDict:
    traceback = line.pop("exception", None)
    safe = {
        printable(key): printable(value) if isinstance(value, str) else value for key, value in line.items()
    }
    if traceback:
        safe["exception"] = textwrap.indent("\n".join(map(printable, str(traceback).split("\n"))), "    ")
    return safe
