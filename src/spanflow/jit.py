"""numba's decorator, typed and cached."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use. Sums may be reordered for speed; NaN and infinity keep their meaning."""
    return cast(Function, njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")(function))
