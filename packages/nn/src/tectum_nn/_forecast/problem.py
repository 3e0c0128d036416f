"""What the linear forecast gets wrong, as a problem for a network."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tectum
from tectum import Array, Network, Scores, SpecError, Value, ops
from tectum_nn._forecast.gauge import Gauge
from tectum_nn._forecast.linear import Linear
from tectum_nn._forecast.windows import Windows

_SAMPLE = 4096
"""The most windows that validation, or a black-box trainer's candidate, is scored on."""


class ResidualProblem:
    """A ``tectum.Differentiable`` and a ``tectum.BlackBox``, whose examples are windows.

    The residuals are divided by their own size, so the linear forecast alone has a loss of 1.
    """

    kinds = "differentiable", "black box"

    def __init__(
        self,
        network: Network,
        gauge: Gauge,
        linear: Linear,
        train: Windows,
        validation: Windows | None,
    ) -> None:
        self.backend, self.parameters, self.examples = (
            network.backend,
            network.parameters,
            len(train),
        )
        self.replicate = functools.partial(ResidualProblem, network, gauge, linear, train, None)
        self.validation = validation.thinned(_SAMPLE) if validation else None
        self._network, self._gauge, self._linear, self._train = network, gauge, linear, train
        self._forward, self._backward = (
            tectum.compile(function, self.backend, dtype=network.dtype)
            for function in (self._traced_forward, self._traced_backward)
        )
        self._out = tuple(
            self.backend.empty((size,), network.dtype) for size in (1, network.parameters.size)
        )
        self._size = self._worth = 1.0
        self._sample = train.thinned(_SAMPLE)
        batches = (self._batch(train, origins) for origins in self._sample.chunks())
        sums = [(np.vdot(w * errors, errors), w.sum(), w.size) for _, errors, w in batches]
        squares, total, count = np.sum(sums, axis=0)
        self._size, self._worth = float(np.sqrt(squares / total)) or 1.0, total / count

    def _batch(self, windows: Windows, origins: Array) -> tuple[Array, Array, Array]:
        past, future, weights = self._gauge.batch(windows, origins)
        residuals = (future - self._linear(past)) / self._size
        return past[:, -windows.reach.window :], residuals, weights / self._worth

    def _traced_forward(self, parameters: Value, x: Value) -> Value:
        return self._network.trace(parameters, x).output

    def _traced_backward(
        self, parameters: Value, x: Value, residuals: Value, weights: Value, share: Value
    ) -> tuple[Value, Value]:
        output = self._network.trace(parameters, x, training=True).output
        losses = ops.mean(weights * (output - residuals) ** 2)
        return ops.sum_rows(losses) * share, ops.grad(losses, parameters) * share

    def gradients(
        self, weights: Callable[[], Any], rows: Array, seed: tuple[int, ...], truncate: int | None
    ) -> Iterator[tuple[Any, Any]]:
        if truncate is not None:
            raise SpecError("A forecaster's window limits its gradients. Leave truncate out.")
        batch = self._batch(self._train, self._train.origins[rows])
        self._backward(weights(), *batch, 1 / len(rows), seed=seed, out=self._out)
        yield self._out

    def _products(self, parameters: Array, windows: Windows) -> Array:
        """The mean of residual², of residual times output, and of output²."""
        sums = np.zeros(4)
        for origins in windows.chunks():
            x, residuals, weights = self._batch(windows, origins)
            output = self.backend.to_numpy(self._forward(parameters, x))
            pairs = (residuals, residuals), (residuals, output), (output, output)
            sums += [*(np.vdot(weights * a, b) for a, b in pairs), weights.sum()]
        return sums[:3] / sums[3]

    def losses(self, population: Array, seed: tuple[int, ...]) -> Array:
        return np.array([self._products(one, self._sample) @ [1, -2, 1] for one in population])

    def _judged(self, validation: Windows) -> tuple[float, float]:
        """The share of the network's output, from 0 to 1, with the least loss; and that loss."""
        missed, agreed, said = self._products(self.parameters, validation)
        trust = np.clip(agreed / said, 0, 1) if said else 0
        return float(trust), float(missed - 2 * trust * agreed + trust**2 * said)

    def validate(self) -> Scores:
        return {"loss": self._judged(self.validation)[1]} if self.validation else {}

    def trust_and_size(self) -> tuple[float, float]:
        """The two factors by which the network's output corrects the linear forecast."""
        return self._judged(self.validation)[0] if self.validation else 1.0, self._size
