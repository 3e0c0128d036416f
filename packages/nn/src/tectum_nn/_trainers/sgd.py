import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from tectum import Array, Value, ops
from tectum.settings import (
    Fraction,
    NonNegative,
    Positive,
)
from tectum_nn._trainers.descent import GradientTrainer, Values


@dataclass(frozen=True)
class SGD(GradientTrainer):
    """Gradient descent with momentum (Rumelhart et al. 1986).

    The rate is multiplied by ``decay`` after each update. Weight decay applies to biases too.
    """

    lr: Positive = 0.01
    _: KW_ONLY
    momentum: Fraction = 0.0
    decay: Positive = 1.0
    weight_decay: NonNegative = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.decay <= 1, "decay", "a factor of at most 1")

    def initial_state(self, size: int) -> tuple[Array, ...]:
        return np.zeros(size), np.zeros(1)

    def rates(self) -> tuple[float, ...]:
        # float32 would round a factor so near to 1, and keeps the digits of its logarithm.
        return self.lr, self.momentum, math.log(self.decay), self.weight_decay

    def step(
        self, weights: Value, gradient: Value, state: Values, rates: Values
    ) -> tuple[Value, Values]:
        (velocity, updates), (lr, momentum, log_decay, weight_decay) = state, rates
        rate = lr * ops.exp(updates * log_decay)
        velocity = momentum * velocity - rate * (gradient + weight_decay * weights)
        return weights + velocity, (velocity, updates + 1)
