"""The Python literals in PyBrain's XML, read without running any."""

import math
import re

import numpy as np

from tectum import Array, ModelFileError

_NUMPY_SCALAR = re.compile(r"np\.(?:float|u?int)\d+\((.*)\)")


def number(text: str, what: str) -> float:
    """Read what Python 2, Python 3 and NumPy print for a number.

    >>> [number(text, "dim") for text in ("7L", " -1.5e-06", "np.float64(64.0)")]
    [7.0, -1.5e-06, 64.0]
    """
    wrapped = _NUMPY_SCALAR.fullmatch(text := text.strip())
    try:
        value = float(wrapped[1] if wrapped else text.removesuffix("L"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ModelFileError(f"{what} holds {text[:60]!r}, which is not a finite number")
    return value


def whole_number(text: str, what: str) -> int:
    value = number(text, what)
    if not value.is_integer():
        raise ModelFileError(f"{what} holds {value}, which is not a whole number")
    return int(value)


def boolean(text: str, what: str) -> bool:
    word = text.strip().removeprefix("np.").removesuffix("_")
    if word not in ("True", "1", "False", "0"):
        raise ModelFileError(f"{what} holds {text[:60]!r}, which is neither True nor False")
    return word in ("True", "1")


def numbers(text: str, count: int, what: str) -> Array:
    """Read a list, which must have ``count`` entries."""
    text = text.strip()
    if not (text.startswith("[") and text.endswith("]")):
        raise ModelFileError(f"the Parameters of {what} are not a list in brackets")
    found = text.count(",") + 1 if text[1:-1].strip() else 0
    if found != count:
        raise ModelFileError(f"{what} needs {count} parameters, and has {found}")
    return np.array([number(entry, what) for entry in text[1:-1].split(",")] if count else [])
