"""Layers in which one half of the input, ``a``, acts on the other half, ``b``."""

from dataclasses import dataclass

from tectum import Layer, Scope, Value, ops


@dataclass(frozen=True)
class Product(Layer):
    """``a * b``."""

    def step(self, scope: Scope, x: Value) -> Value:
        a, b = ops.split(x, 2)
        return a * b


@dataclass(frozen=True)
class Gate(Layer):
    """``sigmoid(a) * b``."""

    def step(self, scope: Scope, x: Value) -> Value:
        a, b = ops.split(x, 2)
        return ops.sigmoid(a) * b


@dataclass(frozen=True)
class DoubleGate(Layer):
    """``sigmoid(a) * b`` beside ``(1 - sigmoid(a)) * b``."""

    def step(self, scope: Scope, x: Value) -> Value:
        a, b = ops.split(x, 2)
        passed = ops.sigmoid(a) * b
        return ops.concat(passed, b - passed)


@dataclass(frozen=True)
class Switch(Layer):
    """``sigmoid(x)`` beside ``1 - sigmoid(x)``: a double gate whose ``b`` is 1."""

    def step(self, scope: Scope, x: Value) -> Value:
        on = ops.sigmoid(x)
        return ops.concat(on, 1 - on)
