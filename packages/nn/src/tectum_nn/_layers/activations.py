"""Activations as layers. None has parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from tectum import Layer, Scope, Value, ops
from tectum.settings import (
    Checked,
    NonNegative,
    Size,
)


@dataclass(frozen=True)
class _Pointwise(Layer):
    function: ClassVar[Callable[[Value], Value]]

    def step(self, scope: Scope, x: Value) -> Value:
        return type(self).function(x)


class Tanh(_Pointwise):
    """The hyperbolic tangent."""

    function = ops.tanh


class Sigmoid(_Pointwise):
    """``1 / (1 + exp(-x))``."""

    function = ops.sigmoid


class ReLU(_Pointwise):
    """``max(x, 0)``."""

    function = ops.relu


class ELU(_Pointwise):
    """``x`` above zero, and ``exp(x) - 1`` below."""

    function = ops.elu


class GELU(_Pointwise):
    """The Gaussian error linear unit, in its tanh form."""

    function = ops.gelu


class SiLU(_Pointwise):
    """``x * sigmoid(x)``."""

    function = ops.silu


class Softplus(_Pointwise):
    """``log(1 + exp(x))``."""

    function = ops.softplus


class Softsign(_Pointwise):
    """``x / (1 + abs(x))``."""

    function = ops.softsign


@dataclass(frozen=True)
class Identity(Layer):
    """The input as it is: a branch that skips the others of a ``parallel``."""

    def step(self, scope: Scope, x: Value) -> Value:
        return x


@dataclass(frozen=True)
class LeakyReLU(Checked, Layer):
    """``x`` above zero, and ``slope * x`` below."""

    slope: NonNegative = 0.01

    def step(self, scope: Scope, x: Value) -> Value:
        return ops.leaky_relu(x, self.slope)


@dataclass(frozen=True)
class Softmax(Checked, Layer):
    """``exp(x)``, normalised over the row or over each of its equal ``blocks``."""

    blocks: Size = 1

    def step(self, scope: Scope, x: Value) -> Value:
        return ops.softmax(x, self.blocks)
