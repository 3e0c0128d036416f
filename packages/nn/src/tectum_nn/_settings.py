"""Checks on the settings of a component, made when it is built."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, NoReturn

import tectum


def require_count(owner: object, *names: str, optional: bool = False) -> None:
    for name in names:
        value = getattr(owner, name)
        is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
        if not is_count and not (optional and value is None):
            refuse(owner, name, "a whole number above 0")


def require_number(
    owner: object, *names: str, zero: bool = False, below: float = math.inf, optional: bool = False
) -> None:
    """Each setting must be positive, or may be zero if ``zero``, and less than ``below``."""
    for name in names:
        value: Any = getattr(owner, name)
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        is_within = is_number and (0 < value < below or (zero and value == 0))
        if not is_within and not (optional and value is None):
            bound = f" and below {below:g}" if below < math.inf else ""
            refuse(owner, name, f"a number {'of at least' if zero else 'above'} 0{bound}")


def require_choice(owner: object, name: str, choices: Collection[Any]) -> None:
    if getattr(owner, name) not in list(choices):
        refuse(owner, name, f"one of {', '.join(map(repr, choices))}")


def refuse(owner: object, name: str, expected: str) -> NoReturn:
    raise tectum.SpecError(
        f"{type(owner).__name__} takes {expected} for {name}, not {getattr(owner, name)!r}."
    )


def as_layer(owner: object, given: Any) -> tectum.Layer:
    layer = tectum.layers.build(given)
    if not isinstance(layer, tectum.Layer):
        raise tectum.SpecError(
            f"{type(owner).__name__} takes a layer or the spec of one, not {given!r}."
        )
    return layer


def build_layer(owner: object, name: str) -> None:
    """Replace a spec in a frozen field by its layer, so that a mistake in it shows at once."""
    object.__setattr__(owner, name, as_layer(owner, getattr(owner, name)))
