"""Layers that are the settings of other layers."""

from typing import Any

import tectum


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
