"""How the engine's loops are compiled and cached."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from bayesd_engine.kernels.cache import compile_cached

# numba notices a change to a kernel's own file only, and a stale layout would corrupt memory.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))

# numba's int() leaves a word unsigned, and its arithmetic on mixed signs gives floats.
signed = cast(Callable[[Any], int], np.int64)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and cache on disk. A kernel cannot allocate, so it counts no references."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    return compile_cached(function, _nrt=False, no_cfunc_wrapper=True)


@cache
def direct[Function: Callable[..., Any]](compiled: Function, signature: str) -> Function:
    """A kernel, for calls from Python that skip type dispatch and so cost half as much.

    The caller must pass exactly the types of the signature: an array's type is not checked.
    """
    return cast(Function, cast(Any, compiled).compile(signature))


def entry_point[Function: Callable[..., Any]](signature: str) -> Callable[[Function], Function]:
    """A `direct` kernel that every user needs, and so is compiled on import."""

    def compile_now(function: Function) -> Function:
        return cast(Function, direct(kernel(function), signature))

    return compile_now


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only kernels call."""
    return numba.extending.register_jitable(error_model="numpy", no_cfunc_wrapper=True, forceinline=False)(
        function
    )


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that is copied into each caller, where constant arguments specialise it."""
    return numba.extending.register_jitable(error_model="numpy", no_cfunc_wrapper=True, forceinline=True)(
        function
    )


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation given as LLVM instructions. Kernels call it without its first argument."""
    return numba.extending.intrinsic(definition)


def _function_attribute(name: str) -> Callable[[], None]:
    def mark(typing_context: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            builder.function.attributes.add(name)

        return numba.void(), generate

    return intrinsic(mark)


# Called at the top of a function whose loops run two or three times: setting them up to be
# vectorised and unrolled would cost more than they do.
short_loops = _function_attribute("optsize")
# Called at the top of a helper that should keep its own registers, and not crowd its caller's.
out_of_line = _function_attribute("noinline")
