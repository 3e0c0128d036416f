"""What the linear forecast gets wrong, as a problem for a network."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

import tectum
from tectum import Array, Network, Scores, SpecError, Value, ops
from tectum_nn._forecast.gauge import Gauge
from tectum_nn._forecast.linear import Linear
from tectum_nn._forecast.windows import Windows

_Bound = tuple[list[Any], Callable[..., None]]

_SAMPLE = 4096
"""The most windows that validation, or a black-box trainer's candidate, is scored on."""
_MOST_KEPT = 2**19
"""Windows of so few values in all are scaled once, and not again for every batch."""
_DOUBT = 2
"""The relative gain, summed over horizons that do not overlap, that earns half the trust."""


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
        backward = functools.partial(_traced_backward, network)
        self._backward = tectum.compile(backward, self.backend, dtype=network.dtype)
        self._out = tuple(
            self.backend.empty((size,), network.dtype) for size in (1, network.parameters.size)
        )
        # An epoch's last batch may be short.
        self._bound: deque[tuple[Any, int, _Bound]] = deque(maxlen=2)
        self.size = self._worth = 1.0
        self._sample = train.thinned(_SAMPLE)
        batches = self._batches(self._sample)
        sums = [(np.vdot(w * errors, errors), w.sum(), w.size) for _, errors, w in batches]
        squares, total, count = np.sum(sums, axis=0)
        self.size, self._worth = float(np.sqrt(squares / total)) or 1.0, total / count
        self._kept = self._send(self._batch(train, train.origins)) if _is_small(train) else None
        held = self.validation
        self._kept_validation = list(self._batches(held)) if held and _is_small(held) else None

    def _batch(self, windows: Windows, origins: Array) -> tuple[Array, Array, Array]:
        past, future, weights = self._gauge.batch(windows, origins)
        residuals = (future - self._linear(past)) / self.size
        return past[:, -windows.reach.window :], residuals, weights / self._worth

    def gradients(
        self, weights: Callable[[], Any], rows: Array, seed: tuple[int, ...], truncate: int | None
    ) -> Iterator[tuple[Any, Any]]:
        if truncate is not None:
            raise SpecError("A forecaster's window limits its gradients. Leave truncate out.")
        if self._kept is not None:
            self._bound_to(weights(), len(rows), lambda: self._kept)[1](rows, seed)
        else:
            batch = self._batch(self._train, self._train.origins[rows])
            buffers, call = self._bound_to(weights(), len(rows), lambda: self._send(batch))
            for buffer, values in zip(buffers, batch, strict=True):
                self.backend.write(buffer, self.backend.asarray(values, self._network.dtype))
            call(seed=seed)
        yield self._out

    def _send(self, batch: tuple[Array, ...]) -> list[Any]:
        return [self.backend.asarray(values, self._network.dtype) for values in batch]

    def _bound_to(self, weights: Any, count: int, make_buffers: Callable[[], Any]) -> _Bound:
        """Buffers for batches of ``count`` windows, and a call that checks them only once."""
        for known, known_count, bound in self._bound:
            if known is weights and known_count == count:
                return bound
        buffers = make_buffers()
        bound = buffers, self._backward.bind(weights, *buffers, 1 / count, out=self._out)
        if self.backend.asarray(weights, self._network.dtype) is weights:
            self._bound.append((weights, count, bound))
        return bound

    def _batches(self, windows: Windows) -> Iterator[tuple[Array, Array, Array]]:
        return (self._batch(windows, origins) for origins in windows.chunks())

    @functools.cached_property
    def _candidate(self) -> Network:
        return self._network.astype(self._network.dtype)

    def losses(self, population: Array, seed: tuple[int, ...]) -> Array:
        products = []
        for parameters in population:
            self._candidate.parameters = parameters
            products.append(_products(self._candidate, self._batches(self._sample)))
        return np.array(products) @ [1, -2, 1]

    def _judged(self, validation: Windows) -> tuple[float, float, float]:
        """The best share of the network's output, from 0 to 1, and the loss with and without it."""
        batches = self._kept_validation or self._batches(validation)
        missed, agreed, said = _products(self._network, batches).tolist()
        share = min(max(agreed / said, 0), 1) if said else 0.0
        return share, missed - 2 * share * agreed + share**2 * said, missed

    def validate(self) -> Scores:
        return {"loss": self._judged(self.validation)[1]} if self.validation else {}

    def trust(self) -> float:
        """The best share, shrunk as far as its gain on so short a period could be luck."""
        if not self.validation:
            return 1.0
        share, loss, missed = self._judged(self.validation)
        evidence = (missed - loss) * (len(self.validation) / self.validation.reach.horizon + 1)
        return share * evidence / (evidence + _DOUBT * loss) if evidence > 0 else 0.0


def _products(network: Network, batches: Iterable[tuple[Array, ...]]) -> Array:
    """The mean of residual², of residual times output, and of output²."""
    sums = np.zeros(4)
    for x, residuals, weights in batches:
        output = network(x)
        pairs = (residuals, residuals), (residuals, output), (output, output)
        sums += [*(np.vdot(weights * a, b) for a, b in pairs), weights.sum()]
    return sums[:3] / sums[3]


def _is_small(windows: Windows) -> bool:
    first = windows.origins[:1]
    return len(windows) * (windows.past(first).size + 2 * windows.future(first).size) <= _MOST_KEPT


def _traced_backward(
    network: Network, parameters: Value, x: Value, residuals: Value, weights: Value, share: Value
) -> tuple[Value, Value]:
    output = network.trace(parameters, x, training=True).output
    losses = ops.mean(weights * (output - residuals) ** 2)
    return ops.sum_rows(losses) * share, ops.grad(losses, parameters) * share
