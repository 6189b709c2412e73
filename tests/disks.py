"""File systems that a test creates, mounts and breaks. Each needs root."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from programs import PATIENCE_S


def run_or_skip(*command):
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE_S, env=environment)
    except FileNotFoundError:
        pytest.skip(f"{command[0]} is not installed")
    except subprocess.CalledProcessError as error:
        pytest.skip(f"{command[0]} needs root or a kernel feature: {error.stderr.decode().strip()}")


class Disk:
    """A private file system at `path`. Any but tmpfs is in an image file on a loop device."""

    def __init__(self, path, file_system, size_mib):
        self.path = path
        path.mkdir()
        if file_system == "tmpfs":
            run_or_skip("mount", "-t", "tmpfs", "-o", f"size={size_mib}m,nr_inodes=64", "tmpfs", path)
            return
        with (image := path.with_suffix(".img")).open("wb") as file:
            file.truncate(size_mib * 2**20)
        run_or_skip(f"mkfs.{file_system}", "-q", *(["--mixed"] if file_system == "btrfs" else []), image)
        run_or_skip("mount", "-o", "loop,errors=remount-ro" if file_system == "ext4" else "loop", image, path)

    def remount(self, options):
        subprocess.run(["mount", "-o", f"remount,{options}", self.path], check=True)

    def unmount(self):
        subprocess.run(["umount", self.path], check=True)

    @contextmanager
    def freeze_writes(self):
        assert self.path.is_mount()  # or fsfreeze would act on the parent file system
        run_or_skip("fsfreeze", "--freeze", self.path)
        try:
            yield
        finally:
            run_or_skip("fsfreeze", "--unfreeze", self.path)

    def inject_ext4_error(self):
        """Make the kernel refuse further writes, as it does after an I/O error."""
        device = self.path.stat().st_dev
        name = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve().name
        try:
            Path(f"/sys/fs/ext4/{name}/trigger_fs_error").write_text("test")
        except OSError as error:
            pytest.skip(f"cannot inject an ext4 error: {error}")

    def exhaust_blocks(self):
        with suppress(OSError), (self.path / "filler").open("ab", buffering=0) as file:
            while True:
                file.write(os.urandom(2**14))
        run_or_skip("sync", "--file-system", self.path)

    def exhaust_inodes(self):
        with suppress(OSError):
            for index in range(64):
                (self.path / f"filler{index}").touch()
        assert os.statvfs(self.path).f_ffree == 0

    def remove_fillers(self):
        for path in self.path.glob("filler*"):
            path.unlink()
