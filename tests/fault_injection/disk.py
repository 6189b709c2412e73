"""A small tmpfs that can be filled or made read-only."""

import errno
import subprocess
from contextlib import contextmanager


class Disk:
    def __init__(self, mount_point):
        self._mount_point, self._filler_path = mount_point, mount_point / "filler"

    def fill(self):
        with self._filler_path.open("ab", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(2**18))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def remount_read_only(self):
        """Linux refuses this while any file is open for writing."""
        subprocess.run(["mount", "-o", "remount,ro", self._mount_point], check=True)

    def repair(self):
        subprocess.run(["mount", "-o", "remount,rw", self._mount_point], check=True)
        self._filler_path.unlink(missing_ok=True)


@contextmanager
def mount_disk(mount_point):
    """Create `mount_point` and yield a `Disk` on it, or None if this user may not mount a tmpfs."""
    mount_point.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", mount_point]
    if subprocess.run(command, capture_output=True).returncode:
        yield None
        return
    try:
        yield Disk(mount_point)
    finally:
        subprocess.run(["umount", mount_point], check=True)
