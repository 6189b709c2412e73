"""numba's disk cache, changed so that no state of its files or its directory stops a kernel from running."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys

_DIGEST_BYTES = hashlib.sha256().digest_size

_logger = logging.getLogger(__name__)


def _has_valid_digest(path: str) -> bool:
    """Whether the file can be read, and ends with the SHA-256 of its other bytes."""
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]


class _ChecksummedCacheFile(IndexDataCacheFile):
    """Appends a digest to each index and data file, and treats a file that fails it as a cache miss.

    Catching pickle's errors is not enough: corrupt machine code unpickles, and then crashes the process.
    pickle ignores trailing bytes, so numba's readers work unchanged.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        # numba writes the index first. If the data write fails, the index can name another key's data.
        stored_key, data = super().load(key) or (None, None)
        return data if stored_key == key else None

    def _load_index(self) -> Any:
        return super()._load_index() if _has_valid_digest(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _has_valid_digest(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        buffer = io.BytesIO()
        yield buffer
        content = buffer.getvalue()
        with super()._open_for_write(filepath) as file:
            file.write(content + hashlib.sha256(content).digest())


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _ChecksummedCacheFile(
            self._cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's method first imports its whole compiler, which takes longer than `import numba`, and 25 MB.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _warn_not_cached(f"cannot write to {self._cache_path}: {error.strerror}")


@cache  # once per reason, not once per kernel
def _warn_not_cached(reason: str) -> None:
    _logger.warning("compiled kernels are not cached, so the next start compiles them again: %s", reason)


def compile_cached[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Like `numba.njit(function, cache=True, error_model="numpy", **options)`, with a fault-tolerant cache.

    A corrupt cache file is recompiled and replaced. If the cache cannot be written, this logs a warning.
    """
    dispatcher = numba.njit(function, error_model="numpy", **options)
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:  # numba found no writable directory
        _warn_not_cached("no cache directory is writable; set NUMBA_CACHE_DIR to one that is")
    return cast(Function, dispatcher)
