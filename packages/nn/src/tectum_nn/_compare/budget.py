"""Sizing a layer to a number of parameters."""

import bisect
import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import tectum
from tectum import Spec, SpecError

SIZES = "units", "cells"
"""The settings that a budget changes."""
LONGEST_GAP = 256
"""Between sizes that a layer accepts: cells may have to fill whole blocks, for instance."""


def within_budget(layer: Any, budget: int, count: Callable[[Any], int]) -> Any:
    """The largest form of a layer, or of its spec, for which ``count`` is at most ``budget``."""
    layer = Spec.parse(layer) if isinstance(layer, str) else layer
    smallest = _at_least(layer, 1)
    if smallest == _at_least(layer, LONGEST_GAP + 1):
        raise SpecError(f"A budget sets a layer's {' or '.join(SIZES)}, and {layer} has neither.")
    if (least := count(smallest)) > budget:
        raise SpecError(f"The budget is {budget} parameters, and {smallest} already needs {least}.")

    def cost(size: int) -> int:
        return count(_at_least(layer, size))

    size = 1
    while size < budget and cost(2 * size) <= budget:
        size *= 2
    sizes = range(size, 2 * size)
    return _at_least(layer, sizes[bisect.bisect_right(sizes, budget, key=cost) - 1])


def _at_least(layer: Any, size: int) -> Any:
    refusals = []
    for attempt in range(size, size + LONGEST_GAP):
        try:
            tectum.layers.build(resized := _resized(layer, attempt))
            return resized
        except SpecError as error:
            refusals.append(error)
    raise refusals[0]


def _resized(layer: Any, size: int) -> Any:
    """With this size in the layer itself, or else in each layer that it is made of."""
    if isinstance(layer, Spec):
        return _resized_spec(layer, size)
    if isinstance(layer, list | tuple):
        return type(layer)(_resized(part, size) for part in layer)
    if not isinstance(layer, tectum.Layer) or not dataclasses.is_dataclass(layer):
        return layer
    fields = {f.name: getattr(layer, f.name) for f in dataclasses.fields(layer) if f.init}
    for name in fields.keys() & SIZES:
        return dataclasses.replace(layer, **{name: size})
    parts = {name: _resized(value, size) for name, value in fields.items()}
    return layer if parts == fields else dataclasses.replace(layer, **parts)


def _resized_spec(spec: Spec, size: int) -> Spec:
    factory = tectum.layers.choose(spec.name, spec.kwargs.get("provider")).load()
    for place, name in enumerate(inspect.signature(factory).parameters):
        if name not in SIZES:
            continue
        if name in spec.kwargs or place > len(spec.args):
            return Spec(spec.name, spec.args, {**spec.kwargs, name: size})
        return Spec(spec.name, (*spec.args[:place], size, *spec.args[place + 1 :]), spec.kwargs)
    return spec.map(lambda part: _resized(part, size))
