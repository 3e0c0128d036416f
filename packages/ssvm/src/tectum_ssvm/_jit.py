"""numba's compiler, with a cache that can neither go stale nor stop an import."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use, keep the code on disk, and release the GIL."""
    # Cached code holds the kernels that it calls, and numba watches only the caller's own file.
    # So the other files go into the name, under which numba keeps the code.
    sources = sorted(Path(file).read_bytes() for file in _kernel_files(function.__globals__, set()))
    function.__qualname__ += "_" + hashlib.sha256(b"".join(sources)).hexdigest()[:12]
    options = {"nogil": True} | options
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder can be written, so only the start is slower
        return cast(Function, numba.njit(**options)(function))


def leaf(function: Function, **options: Any) -> Function:
    """A kernel that neither makes nor returns an array, and so need count no references to one.

    Each count is an atomic instruction, and they outweigh the arithmetic of a short row.
    """
    return kernel(function, _nrt=False, forceinline=True, **options)


def calling_python(function: Function) -> Function:
    """A kernel with an ``objmode`` block, for which numba warns against releasing the GIL."""
    return kernel(function, nogil=False)


def _kernel_files(names: Mapping[str, Any], found: set[str]) -> set[str]:
    """Those of the kernels that a module can reach, directly or through others."""
    for value in names.values():
        is_ours = inspect.ismodule(value) and value.__name__.startswith(f"{__package__}.")
        for item in vars(value).values() if is_ours else [value]:
            if is_jitted(item) and (file := inspect.getfile(item.py_func)) not in found:
                found.add(file)
                _kernel_files(item.py_func.__globals__, found)
    return found
