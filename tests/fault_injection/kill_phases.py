"""SIGKILL in a chosen phase of a daemon's start."""

import time
from contextlib import suppress
from pathlib import Path

from fault_injection.schedule import Fault
from programs import PATIENCE_S as TIMEOUT_S


def has_database_open(daemon):
    with suppress(OSError):
        descriptors = Path(f"/proc/{daemon.process.pid}/fd").iterdir()
        return any(descriptor.readlink().name == "state.sqlite" for descriptor in descriptors)


def has_journal_entry(daemon):
    """Whether this process has put anything in the journal."""
    if '"started"' in daemon.said():
        with max((daemon.state / "journal").iterdir()).open("rb") as segment:
            return any(segment.read(4))
    return False


# The condition that starts each phase, and the maximum delay in seconds from then to the kill.
KILL_PHASES = {
    Fault.KILL_IN_STARTUP: (lambda daemon: True, 1.0),
    Fault.KILL_IN_RECOVERY: (has_database_open, 0.03),
    Fault.KILL_IN_SNAPSHOT: (lambda daemon: "resumed from" in daemon.said(), 0.01),
    Fault.KILL_IN_BACKLOG: (has_journal_entry, 0.01),
    Fault.KILL_AFTER_CONNECT: (lambda daemon: "connected to" in daemon.said(), 1.5),  # commits and snapshots
}


def kill_in_phase(daemon, fault, rng):
    """Blocks, because the event loop's latency is longer than some phases."""
    has_phase_started, max_delay_s = KILL_PHASES[fault]
    deadline = time.monotonic() + TIMEOUT_S
    while not has_phase_started(daemon) and daemon.process.poll() is None:
        assert time.monotonic() < deadline, f"timeout after {TIMEOUT_S} s waiting for the phase of {fault}"
        time.sleep(0.002)
    time.sleep(rng.uniform(0, max_delay_s))
    assert daemon.process.poll() is None, f"the daemon exited with status {daemon.process.returncode}"
    daemon.kill()
