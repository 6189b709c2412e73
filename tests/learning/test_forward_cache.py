"""The daemon's own kernel uses the engine's fault-tolerant cache."""

import runpy

import numba
import numpy as np

from bayesd.normal import forward

ARGUMENTS = (np.ones(1), np.ones((2, 2, 3)), np.ones((2, 4, 2)), np.zeros((1, 1)), 0.5)


def is_cache_hit():
    moments = runpy.run_path(forward.__file__, run_name=forward.__name__)["moments"]
    assert np.allclose(moments(*ARGUMENTS), moments.py_func(*ARGUMENTS))
    return bool(moments.stats.cache_hits)


def test_empty_cache_files_are_recompiled_and_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert not is_cache_hit()
    paths = list(tmp_path.rglob("*.nb[ic]"))
    assert len(paths) == 2
    for path in paths:
        path.write_bytes(b"")
    assert [is_cache_hit() for _ in range(2)] == [False, True]
