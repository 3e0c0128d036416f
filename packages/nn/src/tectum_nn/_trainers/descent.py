"""The loop over batches that every gradient trainer shares."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import tectum
from tectum import Array, Differentiable, Scores, UpdateRule, Value, ops
from tectum.settings import (
    Checked,
    Positive,
    Size,
)

Values = tuple[Value, ...]


@dataclass(frozen=True, kw_only=True)
class GradientTrainer(Checked, ABC):
    """A ``tectum.Trainer`` and ``tectum.UpdateRule``. A subclass writes the rule in ``ops``."""

    solves: ClassVar[str] = "differentiable"

    batch_size: Size | None = 32
    """The examples in an update, or None for all."""
    clip: Positive | None = None
    """A gradient with a larger norm, taken over all parameters, is scaled down to this."""
    truncate: Size | None = None
    """The steps that a gradient flows back through, or None for whole sequences."""

    @abstractmethod
    def initial_state(self, size: int) -> tuple[Array, ...]:
        """The vectors that the rule keeps between updates, for ``size`` parameters."""

    @abstractmethod
    def rates(self) -> tuple[float, ...]:
        """The numbers that ``step`` is given at run time."""

    @abstractmethod
    def step(
        self, weights: Value, gradient: Value, state: Values, rates: Values
    ) -> tuple[Value, Values]:
        """The new weights and state, for a gradient that is already clipped."""

    def settings(self) -> tuple[float, ...]:
        return self.clip or 0.0, *self.rates()

    def update(
        self, weights: Value, gradient: Value, state: Values, settings: Values
    ) -> tuple[Value, Values]:
        limit, *rates = settings
        if self.clip is not None:
            gradient *= limit / ops.maximum(ops.sqrt(ops.sum(gradient * gradient)), limit)
        return self.step(weights, gradient, state, tuple(rates))

    def train(
        self, problem: Differentiable, state: dict[str, Any], seed: int, epoch: int
    ) -> Iterator[Scores]:
        descent = _Descent(self, problem, state.get("rule"))
        count, size = problem.examples, self.batch_size or problem.examples
        for number in itertools.count(epoch):
            rng = np.random.default_rng((seed, number))
            order = rng.permutation(count) if size < count else np.arange(count)
            for start in range(0, count, size):
                rows, noise = order[start : start + size], (seed, number, start)
                for result in problem.gradients(descent.weights, rows, noise, self.truncate):
                    descent.update(*result, examples=len(rows))
            mean_loss, problem.parameters[...], state["rule"] = descent.end_epoch()
            yield {"loss": mean_loss}


class _Descent:
    """Weights, the rule's state and the epoch's loss, which stay on the backend between updates."""

    def __init__(
        self, rule: UpdateRule, problem: Differentiable, state: list[Array] | None
    ) -> None:
        self._rule, self._backend = rule, problem.backend
        self._dtype = problem.parameters.dtype
        update = functools.partial(_traced_update, rule)
        self._update = tectum.compile(update, self._backend, dtype=self._dtype)
        parameters = problem.parameters
        # The buffers here; then the fit loop's own copies.
        copies = 4 * (1 + sum(len(one) > 1 for one in rule.initial_state(2)))
        job = f"Training {parameters.size:,} parameters with {type(rule).__name__}"
        tectum.require_memory(copies * parameters.nbytes, job, "Use a smaller model.")
        start = [np.zeros(1), parameters, *(state or rule.initial_state(parameters.size))]
        self._kept = tuple(map(self._buffer, start))
        self._calls: dict[int, tuple[Any, Any, Callable[[], None]]] = {}
        self._seen = 0

    def _buffer(self, data: Any) -> Any:
        return self._backend.asarray(np.array(data, self._dtype), self._dtype)

    def weights(self) -> Any:
        return self._kept[1]

    def update(self, loss: Any, gradient: Any, *, examples: int) -> None:
        self._bound_to(loss, gradient, examples)()
        self._seen += examples

    def _bound_to(self, loss: Any, gradient: Any, examples: int) -> Callable[[], None]:
        """Most problems fill the same buffers for every batch, which need checking only once."""
        if (known := self._calls.get(examples)) and known[0] is loss and known[1] is gradient:
            return known[2]
        numbers = self._buffer([examples, *self._rule.settings()])
        call = self._update.bind(self._kept, loss, gradient, numbers, out=self._kept)
        if all(self._backend.asarray(one, self._dtype) is one for one in (loss, gradient)):
            self._calls[examples] = loss, gradient, call
        return call

    def end_epoch(self) -> tuple[float, Array, list[Array]]:
        """The mean loss since the last call, and the weights and state until the next update."""
        total, weights, *state = map(self._backend.to_numpy, self._kept)
        mean_loss = total.item() / self._seen
        self._backend.write(self._kept[0], 0)
        self._seen = 0
        return mean_loss, weights, state


def _traced_update(
    rule: UpdateRule, kept: Values, loss: Value, gradient: Value, numbers: Value
) -> Values:
    total, weights, *state = kept
    examples, *settings = ops.split(numbers, numbers.width)
    weights, new_state = rule.update(weights, gradient, tuple(state), tuple(settings))
    return total + examples * loss, weights, *new_state
