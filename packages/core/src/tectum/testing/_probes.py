"""Small layers and a problem, which stand in for the plugins that core may not name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tectum import ops
from tectum._backend import Backend
from tectum._compile import compile
from tectum._graph.value import Array, Value
from tectum._layer import Layer
from tectum._plugins.spec import Spec
from tectum._scope import Scope
from tectum._training import Scores


@dataclass(frozen=True)
class Shift(Layer):
    """It starts as the identity."""

    def step(self, scope: Scope, x: Value) -> Value:
        return x + scope.parameter("shift", x.width)


@dataclass(frozen=True)
class Cell(Layer):
    """Two matrix stages on the state's cycle, and a random mask."""

    units: int

    def step(self, scope: Scope, x: Value) -> Value:
        h = scope.state("h", self.units)
        gate = ops.sigmoid(scope.dense("gate", x, h, units=self.units))
        new = ops.tanh(scope.dense("new", x, gate * h, units=self.units))
        return scope.update(h, h + gate * (new - h) * ops.bernoulli(new, 0.8))


class LeastSquares:
    """A linear fit that is validated on its own examples, so that any descent shows."""

    kinds = "differentiable", "black box"
    examples = 24

    def __init__(self, backend: Backend | Spec | str) -> None:
        self._step = compile(_loss_and_gradient, backend, dtype="float64")
        self.backend, self.parameters = self._step.backend, np.zeros(3)
        self._x = np.random.default_rng(0).normal(size=(self.examples, 3))
        self._y = self._x @ [[1.0], [-0.5], [0.25]]

    def gradients(
        self, weights: Callable[[], Any], rows: Array, seed: tuple[int, ...], truncate: int | None
    ) -> Iterator[tuple[Any, Any]]:
        yield self._step(weights(), self._x[rows], self._y[rows], np.array([1 / len(rows)]))

    def losses(self, population: Array, seed: tuple[int, ...]) -> Array:
        return np.mean((self._x @ population.T - self._y) ** 2, axis=0)

    def validate(self) -> Scores:
        return {"loss": self.losses(self.parameters[None], ()).item()}


def _loss_and_gradient(weights: Value, x: Value, y: Value, share: Value) -> tuple[Value, Value]:
    loss = share * ops.sum_rows((ops.sum(x * weights) - y) ** 2)
    return loss, ops.grad(loss, weights)
