"""Checks on users' arrays, made once at the public boundary."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tectum._errors import DataError
from tectum._graph.value import Array

Convert = Callable[[Any, np.dtype[Any], str], Any]
"""``as_floats``, or a backend's ``asarray``."""

_HOST_MEMORY = 1, 3  # DLPack's kDLCPU and kDLCUDAHost


def is_on_device(data: Any) -> bool:
    """Whether this is an array outside the host's memory, by what it tells DLPack."""
    if isinstance(data, np.ndarray) or not hasattr(data, "__dlpack_device__"):
        return False
    return data.__dlpack_device__()[0] not in _HOST_MEMORY


def as_floats(data: Any, dtype: np.dtype[Any], name: str) -> Array:
    """A C-contiguous array of ``dtype``, which is ``data`` itself if it is one already."""
    try:
        array = np.asarray(data, order="C")
    except (TypeError, ValueError) as error:
        wanted = "in the host's memory" if is_on_device(data) else "a rectangular array of numbers"
        raise DataError(f"{name} is not {wanted}: {error}") from error
    if array.dtype == dtype:
        return array
    if array.dtype.kind not in "biuf":
        raise DataError(f"{name} must hold real numbers, and has dtype {array.dtype}.")
    with np.errstate(over="ignore"):  # require_finite names the place
        return array.astype(dtype)


def require_finite(array: Array, name: str, place: Callable[[int], str] | None = None) -> None:
    """Refuse NaN and infinity. ``place`` puts the index of an element in the user's terms."""
    if not isinstance(array, np.ndarray):
        return  # looking at a device's buffer would make the host wait for the device
    # argmin and argmax find NaN too, are quick, and need no array of flags.
    if not array.size or (
        math.isfinite(array.item(array.argmin())) and math.isfinite(array.item(array.argmax()))
    ):
        return
    index = int(np.isfinite(array).argmin())
    where = place(index) if place else str(list(map(int, np.unravel_index(index, array.shape))))
    what = "NaN" if math.isnan(array.item(index)) else f"infinite, or too large for {array.dtype}"
    raise DataError(f"{name}{where} is {what}. Fill in or remove such values first.")
