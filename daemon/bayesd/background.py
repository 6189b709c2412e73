"""A thread for writes that may block, so that the event loop never waits for them without a timeout."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class BackgroundWriter:
    """Runs tasks in order. Unlike an executor, it does not delay exit, and a task allocates no future."""

    def __init__(self, name: str) -> None:
        self._tasks = SimpleQueue[Callable[[], object] | None]()
        self._overdue: threading.Lock | None = None  # of the last wait that timed out
        threading.Thread(target=self._run_tasks, name=name, daemon=True).start()

    def submit(self, task: Callable[[], object]) -> None:
        """`task` must not raise."""
        self._tasks.put(task)

    def wait_until_idle(self, timeout: float | None = None) -> bool:
        """Return whether all submitted tasks ended within `timeout` seconds.

        While the tasks of a wait that timed out are still running, a wait with a timeout fails at once.
        """
        if timeout is not None and self._overdue and self._overdue.locked():
            return False
        done = threading.Lock()
        done.acquire()
        self._tasks.put(done.release)
        if done.acquire(timeout=-1 if timeout is None else timeout):
            return True
        self._overdue = done
        return False

    def close(self) -> None:
        """End the thread after the submitted tasks."""
        self._tasks.put(None)

    def _run_tasks(self) -> None:
        for task in iter(self._tasks.get, None):
            task()
