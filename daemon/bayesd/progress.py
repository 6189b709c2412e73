"""A line on the terminal that says how far a long job has come."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator

FIRST_AFTER, EVERY = 1.0, 0.2  # seconds


class Progress:
    def __init__(self) -> None:
        self._due = time.monotonic() + FIRST_AFTER
        self._shown = False

    def track[Item](
        self, items: Iterable[Item], doing: str, share: Callable[[], float] | None
    ) -> Iterator[Item]:
        """`share` says how much is done. Where that is unknown, the items are counted."""
        return self._tracked(items, doing, share) if sys.stderr.isatty() else iter(items)

    def say(self, text: str) -> None:
        """Call this as often as you like."""
        if (now := time.monotonic()) >= self._due and sys.stderr.isatty():
            self._due = now + EVERY
            self._show(text)

    def clear(self) -> None:
        """Call this before printing anything else."""
        if self._shown:
            self._show("")

    def _tracked[Item](
        self, items: Iterable[Item], doing: str, share: Callable[[], float] | None
    ) -> Iterator[Item]:
        for done, item in enumerate(items):
            if (now := time.monotonic()) >= self._due:
                self._due = now + EVERY
                self._show(f"{doing}: {share():.0%}" if share else f"{doing}: {done:,} so far")
            yield item

    def _show(self, text: str) -> None:
        # The cursor goes back, so that whatever else reaches the terminal writes over the line.
        print(f"{text}\x1b[K\r", end="", file=sys.stderr, flush=True)
        self._shown = bool(text)
