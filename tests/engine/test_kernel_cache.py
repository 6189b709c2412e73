"""No state of numba's cache stops a kernel from running. Each `load_kernel` is like a new process."""

import errno
import resource
import runpy
from contextlib import contextmanager

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from bayesd_engine.kernels import cache

SOURCE = """
from bayesd_engine.kernels.jit import kernel

@kernel
def double(value):
    return 2 * value
"""


def zero_middle_block(content):
    start = len(content) // 3
    return content[:start] + bytes(64) + content[start + 64 :]


def flip_machine_code_bit(content):
    """The result is still a valid pickle. An index has no machine code, so there the last bit is flipped."""
    index = content.find(b"\x7fELF")
    corrupted = bytearray(content)
    corrupted[index + 64 if index >= 0 else -1] ^= 1
    return bytes(corrupted)


CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "all_zeros": lambda content: bytes(len(content)),
    "zeroed_block": zero_middle_block,
    "flipped_bit": flip_machine_code_bit,
}


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    (tmp_path / "module.py").write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    cache._warn_not_cached.cache_clear()
    return tmp_path / "cache"


def load_kernel(cache_directory):
    return runpy.run_path(str(cache_directory.with_name("module.py")), run_name=__name__)["double"]


def is_cache_hit(cache_directory, value=21):
    double = load_kernel(cache_directory)
    assert double(value) == 2 * value
    return bool(double.stats.cache_hits)


@contextmanager
def limit_file_size(byte_count):
    """Longer writes fail with an OSError, as on a full disk, even for root."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_a_corrupt_file_is_recompiled_and_replaced(cache_directory, suffix, corruption):
    assert [is_cache_hit(cache_directory) for _ in range(2)] == [False, True]
    [path] = cache_directory.rglob(f"*.{suffix}")
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    assert [is_cache_hit(cache_directory) for _ in range(2)] == [False, True]


@pytest.mark.parametrize("byte_count", [0, 2000], ids=["index_fails", "data_fails"])
def test_a_full_disk_is_one_warning(cache_directory, caplog, byte_count):
    with limit_file_size(byte_count):
        cache_hits = [is_cache_hit(cache_directory) for _ in range(2)]
    assert cache_hits == [False, False]
    [message] = caplog.messages
    assert f"cannot write to {cache_directory}" in message
    assert [is_cache_hit(cache_directory) for _ in range(2)] == [False, True]


def test_a_failed_write_does_not_map_a_signature_to_the_code_of_another(cache_directory, monkeypatch):
    def fail_write(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert not is_cache_hit(cache_directory, 21)
    [index_path] = cache_directory.rglob("*.nbi")
    index_path.write_bytes(b"")
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", fail_write)
        assert not is_cache_hit(cache_directory, 0.25)
    assert not is_cache_hit(cache_directory, 0.25)


def test_no_writable_directory_is_one_warning(cache_directory, monkeypatch, caplog):
    # A regular file in place of each directory that numba tries, since root ignores permissions.
    cache_directory.touch()
    cache_directory.with_name("__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_directory))
    assert [is_cache_hit(cache_directory) for _ in range(2)] == [False, False]
    [message] = caplog.messages
    assert "set NUMBA_CACHE_DIR" in message
