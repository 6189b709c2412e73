"""Writes the outputs' files, without letting a disk that hangs stop the event loop."""

from collections.abc import Callable
from functools import cache

from bayesd.background import BackgroundWriter

MAX_BLOCKING_S = 0.05


def run_write(task: Callable[[], object]) -> None:
    """Run `task`, which must not raise. It has ended on return, unless the disk is slow."""
    _get_writer().submit(task)
    _get_writer().wait_until_idle(MAX_BLOCKING_S)


@cache
def _get_writer() -> BackgroundWriter:
    return BackgroundWriter("outputs")
