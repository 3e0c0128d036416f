"""Layers that connect other layers within a step. Each takes layers or their specs."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from tectum import Layer, Scope, SpecError, TraceError, Value, ops
from tectum.settings import (
    Checked,
    Flag,
    Size,
    one_of,
    whole,
)
from tectum_nn._layers.nested import as_layer, build_layer

_MERGES: Mapping[str, Callable[[Sequence[Value]], Value]] = {
    "concat": lambda parts: ops.concat(*parts),
    "sum": lambda parts: functools.reduce(operator.add, parts),
    "mean": lambda parts: functools.reduce(operator.add, parts) * (1 / len(parts)),
    "product": lambda parts: functools.reduce(operator.mul, parts),
}
_Merge = Annotated[str, one_of(*_MERGES)]
_Column = Annotated[int, whole("a whole number")]


def _merged(owner: Layer, merge: str, parts: Sequence[Value]) -> Value:
    # Broadcasting would hide both of these mistakes.
    name, widths = type(owner).__name__, [part.width for part in parts]
    if merge != "concat" and len(set(widths)) > 1:
        raise TraceError(f"{name} needs equal widths for a {merge}, and has {widths}.")
    if len({part.axis for part in parts}) > 1:
        raise TraceError(f"{name} cannot join a branch that is pooled with one that is not.")
    return _MERGES[merge](parts)


@dataclass(frozen=True, init=False)
class _Group(Layer):
    layers: tuple[Layer, ...]

    def __init__(self, *members: Layer | str, layers: Sequence[Layer | str] = ()) -> None:
        if not members and not layers:
            raise SpecError(f"{type(self).__name__} takes one layer or more.")
        built = tuple(as_layer(self, member) for member in (*members, *layers))
        object.__setattr__(self, "layers", built)


class Stack(_Group):
    """Several layers in a row, as one layer: ``stack(dense(8), layer_norm, tanh)``."""

    def step(self, scope: Scope, x: Value) -> Value:
        for index, layer in enumerate(self.layers):
            x = scope.apply(str(index), layer, x)
        return x


@dataclass(frozen=True, init=False)
class Parallel(Checked, _Group):
    """Several layers on the same input. ``merge`` is concat, sum, mean or product."""

    merge: _Merge

    def __init__(
        self, *members: Layer | str, layers: Sequence[Layer | str] = (), merge: str = "concat"
    ) -> None:
        super().__init__(*members, layers=layers)
        object.__setattr__(self, "merge", merge)
        self.__post_init__()

    def step(self, scope: Scope, x: Value) -> Value:
        branches = [scope.apply(str(index), layer, x) for index, layer in enumerate(self.layers)]
        return _merged(self, self.merge, branches)


@dataclass(frozen=True)
class Residual(Layer):
    """``x + layer(x)``, for a layer that keeps the width (He et al. 2016)."""

    layer: Layer | str

    def __post_init__(self) -> None:
        build_layer(self, "layer")

    def step(self, scope: Scope, x: Value) -> Value:
        return _merged(self, "sum", [x, scope.apply("layer", self.layer, x)])


@dataclass(frozen=True)
class Bidirectional(Checked, Layer):
    """A layer run forwards, and a copy of it run backwards (Schuster and Paliwal 1997).

    ``merge`` is as for ``Parallel``. With ``shared``, both directions have the same weights.
    """

    layer: Layer | str
    _: KW_ONLY
    merge: _Merge = "concat"
    shared: Flag = False

    def __post_init__(self) -> None:
        super().__post_init__()
        build_layer(self, "layer")

    def sequence(self, scope: Scope, xs: Value) -> Value:
        forward = scope.apply("forward", self.layer, xs)
        name = "forward" if self.shared else "backward"
        return _merged(self, self.merge, [forward, scope.apply(name, self.layer, xs, reverse=True)])


@dataclass(frozen=True)
class Shared(Checked, Layer):
    """One set of weights, used ``times`` in a row on each of ``parts`` equal slices of the input.

    Each use of a recurrent layer has a state of its own.
    """

    layer: Layer | str
    _: KW_ONLY
    times: Size = 1
    parts: Size = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        build_layer(self, "layer")
        if self.times == self.parts == 1:
            raise SpecError("Shared needs times= or parts= above 1, to say where its layer recurs.")

    def step(self, scope: Scope, x: Value) -> Value:
        parts: Sequence[Value] = ops.split(x, self.parts)
        for _ in range(self.times):
            parts = [scope.apply("layer", self.layer, part) for part in parts]
        return ops.concat(*parts)


@dataclass(frozen=True)
class Slice(Checked, Layer):
    """Columns ``start`` up to ``stop``, or to the end. Negative numbers count from the end."""

    start: _Column
    stop: _Column | None = None

    def step(self, scope: Scope, x: Value) -> Value:
        if max(abs(self.start), abs(self.stop or 0)) > x.width:
            raise TraceError(f"{self} reaches past its input, which has {x.width} columns.")
        return x[self.start : self.stop]
