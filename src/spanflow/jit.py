"""numba's decorators, typed and cached.

A first run compiles the kernels. In them a plain loop compiles in hundredths of a second, where an array expression
takes tenths, and assigning an array to a slice takes seconds.
"""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from spanflow.sources import code_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_held: set[str] = set()


@contextmanager
def _alone_with(file: str) -> Iterator[None]:
    """Jobs that start together would each compile the same kernel. So one does, and the others find it cached."""
    if file in _held:
        yield
        return
    with global_compiler_lock, Path(file).open("rb") as source:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(source, fcntl.LOCK_EX)
        _held.add(file)
        try:
            yield
        finally:
            _held.remove(file)


def kernel(function: Function) -> Function:
    """Compile on first use. Sums may be reordered for speed; NaN and infinity keep their meaning."""
    # numba names its cache after the function, and would miss a change to a kernel that another file holds.
    function.__qualname__ += f"_{code_digest(function.__module__)}"
    compiled: Any = njit(cache=True, nogil=True, **_OPTIONS)(function)
    compiled.compile = _alone_with(function.__code__.co_filename)(compiled.compile)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """For what only kernels call. It is compiled as a part of them, which is quicker than as a kernel of its own."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def lean(function: Function) -> Function:
    """As `inner`, for what makes no array and is called very often. It is copied into each place that calls it.

    Passing arrays on, and counting the references to them, can cost more than a short loop does.
    """
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))
