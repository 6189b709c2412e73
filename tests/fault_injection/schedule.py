"""Which faults occur, and in what order. An episode is a tuple of faults that overlap."""

import random
from enum import StrEnum, auto


class Fault(StrEnum):
    SIGTERM = auto()
    SIGKILL = auto()
    # Further SIGKILLs, in these phases of the restart:
    KILL_IN_STARTUP = auto()
    KILL_IN_RECOVERY = auto()
    KILL_IN_SNAPSHOT = auto()
    KILL_IN_BACKLOG = auto()
    KILL_AFTER_CONNECT = auto()
    RELOAD = auto()
    EDIT = auto()  # applied by the episode's reload if it has one, else by its restart
    BROKER_RESTART = auto()
    SESSION_LOSS = auto()
    SLOW_LINK = auto()
    LINK_CUT = auto()
    DISK_FULL = auto()
    READ_ONLY_START = auto()
    READ_ONLY_CRASH = auto()  # a read-only start, then SIGKILL before the disk is writable
    BACKUP_RESTORE = auto()


DISK_FAULTS = {Fault.DISK_FULL, Fault.READ_ONLY_START, Fault.READ_ONLY_CRASH}
ROLLBACK_FAULTS = {Fault.READ_ONLY_CRASH, Fault.BACKUP_RESTORE}
STOP_FAULTS = {Fault.SIGTERM, Fault.SIGKILL}
OUTAGE_FAULTS = {*STOP_FAULTS, Fault.BROKER_RESTART, Fault.LINK_CUT}

# A short run has time for one suite. Together they have every fault, and each has one 10 s store retry.
SUITES = (
    [
        (Fault.SIGTERM,),
        (Fault.SIGKILL, Fault.EDIT, Fault.KILL_IN_BACKLOG, Fault.KILL_IN_RECOVERY, Fault.KILL_IN_STARTUP),
        (Fault.BROKER_RESTART, Fault.SLOW_LINK),
        (Fault.EDIT, Fault.RELOAD),
        (Fault.DISK_FULL, Fault.LINK_CUT, Fault.RELOAD),
        (Fault.BACKUP_RESTORE,),
    ],
    [
        (Fault.SIGTERM, Fault.EDIT, Fault.BROKER_RESTART),
        (Fault.SIGKILL, Fault.KILL_IN_SNAPSHOT, Fault.KILL_IN_BACKLOG, Fault.KILL_AFTER_CONNECT),
        (Fault.SIGKILL, Fault.READ_ONLY_START, Fault.SLOW_LINK),
        (Fault.RELOAD, Fault.SLOW_LINK),
        (Fault.SESSION_LOSS,),
        (Fault.READ_ONLY_CRASH,),
    ],
)
EXTRA_FAULTS = (Fault.SLOW_LINK, Fault.RELOAD, Fault.BROKER_RESTART, Fault.LINK_CUT)


def create_schedule(seed, suite_index, min_fault_count, can_mount):
    """Return one suite's episodes, then those of all suites with extra faults up to `min_fault_count`."""
    rng, schedule = random.Random(seed), []
    episodes = SUITES[suite_index]
    while True:
        for episode in rng.sample(episodes, len(episodes)):
            if faults := tuple(fault for fault in episode if can_mount or fault not in DISK_FAULTS):
                schedule.append(faults)
            if episodes is not SUITES[suite_index] and sum(map(len, schedule)) >= min_fault_count:
                return schedule
        if sum(map(len, schedule)) >= min_fault_count:
            return schedule
        episodes = [_add_extra_fault(episode, rng) for suite in SUITES for episode in suite]


def _add_extra_fault(episode, rng):
    extra_fault = rng.choice(EXTRA_FAULTS)
    if OUTAGE_FAULTS.isdisjoint(episode) or extra_fault in episode or rng.random() < 0.5:
        return episode
    return (*episode, extra_fault)
