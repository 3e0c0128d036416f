"""How the structures' inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk. It frees the GIL, so threads run it side by side."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
