"""An energy, a read-out and a cost, as functions of traced values."""

import math
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

import tectum
from tectum import Array, DataError, SpecError, TraceError, Value, ops
from tectum.settings import (
    Size,
    check,
    require,
)
from tectum_eqprop._energy import Declaration, Energy, Layers, Parameters

Weights = Mapping[str, Value]


class Equations:
    """What a network computes, apart from any weights, relaxation or backend."""

    def __init__(self, inputs: int, energy: Any, outputs: int, loss: Any, readout: Any) -> None:
        check(Size, inputs=inputs, outputs=outputs)
        self.inputs, self.outputs = int(inputs), int(outputs)
        self.energy: Energy = tectum.models.build(energy)
        self.loss: tectum.Loss = tectum.losses.build(loss)
        require(isinstance(self.energy, Energy), "energy", energy, "an Energy or the spec of one")
        require(isinstance(self.loss, tectum.Loss), "loss", loss, "a loss that is written in ops")
        self.takes_indices = self.loss.target_width(2) == 1
        self.readout = self.takes_indices if readout is None else bool(readout)
        if self.readout and not self.energy.hidden:
            raise SpecError("A read-out needs a hidden layer to read from.")
        clamped = self.energy.clamp(_blank(self.inputs))
        self.widths = clamped.width, *self.energy.hidden, self.outputs
        self.free_widths = self.widths[1 : -1 if self.readout else None]
        """Of the layers that relax."""

    def declare(self) -> dict[str, Declaration]:
        """The parameters that the equations ask for, in order."""
        declared: dict[str, Declaration] = {}

        def fetch(name: str, wanted: Declaration) -> Value:
            if declared.setdefault(name, wanted).shape != wanted.shape:
                raise TraceError(f"The parameter {name!r} is asked for with two shapes.")
            if not 1 <= wanted.layer < len(self.widths):
                raise TraceError(f"{name!r} must belong to a layer past the input.")
            return _blank(wanted.shape)

        layers = tuple(map(_blank, (self.widths[0], *self.free_widths)))
        energy = self.energy.value(Parameters(self.widths[: len(layers)], fetch), layers)
        if not isinstance(energy, Value) or energy.shape.size != 1:
            raise TraceError(f"An energy has width 1, not {energy!r}. Add it up with ops.sum.")
        self._cost(fetch, layers, _blank(self.loss.target_width(self.outputs)))
        return declared

    def value(self, weights: Weights, s: Layers) -> Value:
        return self.energy.value(Parameters(self.widths, _reader(weights)), s)

    def output(self, weights: Weights, s: Layers) -> Value:
        return self._output(Parameters(self.widths, _reader(weights)), s)

    def _output(self, p: Parameters, s: Layers) -> Value:
        last = len(self.widths) - 1
        return s[-1] @ p.weights(last - 1, last) + p.bias(last) if self.readout else s[-1]

    def cost(self, weights: Weights, s: Layers, target: Value) -> Value:
        return self._cost(_reader(weights), s, target)

    def _cost(self, fetch: Callable[[str, Declaration], Value], s: Layers, target: Value) -> Value:
        p = Parameters(self.widths, fetch)
        # The registry's losses are means over the target's columns, and EP's costs are sums.
        return target.width * self.loss.value(cast(tectum.Scope, p), self._output(p, s), target)

    def decoded(self, weights: Weights, s: Layers) -> Value:
        p = Parameters(self.widths, _reader(weights))
        return self.loss.decode(cast(tectum.Scope, p), self._output(p, s))

    def error(self, weights: Weights, s: Layers, target: Value) -> Value:
        """1 where the largest output is not the target's class."""
        label = target if self.takes_indices else _argmax(target)
        return _argmax(self.output(weights, s)) != label

    def encode(self, y: Any, count: int) -> Array:
        """Targets as the loss takes them, from a vector of classes or a row for each example."""
        y = np.asarray(y)
        if are_classes(y) or self.takes_indices:
            if y.shape != (count,) or not np.isin(y, range(self.outputs)).all():
                raise DataError(f"y must hold {count} classes, each from 0 to {self.outputs - 1}.")
            return y[:, None] if self.takes_indices else y[:, None] == np.arange(self.outputs)
        if y.shape != (count, self.outputs) or not np.isfinite(y).all():
            raise DataError(
                f"y must be {count} whole-numbered classes, or finite targets of shape "
                f"{count, self.outputs}. It has shape {y.shape}."
            )
        return y


def are_classes(y: Array) -> bool:
    return y.ndim == 1 and y.dtype.kind in "biu"


def _argmax(x: Value) -> Value:
    """Ties go to the lowest index."""
    return x.width - ops.max((x == ops.max(x)) * np.arange(x.width, 0, -1))


def _blank(shape: int | tuple[int, ...]) -> Value:
    """Zeros that take no memory, however large a shape is asked for."""
    sizes = shape if isinstance(shape, tuple) else (shape,)
    return ops.reshape(ops.zeros_like(ops.constant(0), math.prod(sizes)), math.prod(sizes[:-1]))


def _reader(weights: Weights) -> Callable[[str, Declaration], Value]:
    return lambda name, _: weights[name]
