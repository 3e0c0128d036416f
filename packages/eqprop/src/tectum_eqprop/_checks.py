"""Checks on settings."""

import math
from numbers import Integral
from typing import Any

from tectum import SpecError


def require(is_valid: object, name: str, value: Any, expected: str) -> None:
    if not is_valid:
        raise SpecError(f"{name} must be {expected}, not {value!r}.")


def require_counts(**settings: Any) -> None:
    for name, value in settings.items():
        is_whole = isinstance(value, Integral) and not isinstance(value, bool)
        require(is_whole and value > 0, name, value, "a whole number above 0")


def require_positive(**settings: Any) -> None:
    """None passes: it stands for a setting that is not in use."""
    for name, value in settings.items():
        require(value is None or (is_finite(value) and value > 0), name, value, "a number above 0")


def is_finite(value: Any) -> bool:
    return hasattr(value, "__float__") and math.isfinite(value)
