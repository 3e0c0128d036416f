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
class RMSProp(GradientTrainer):
    """The gradient over its running root mean square (Tieleman and Hinton 2012).

    There is no bias correction; ``adam(beta1=0)`` is the same rule with one.
    """

    lr: Positive = 0.001
    _: KW_ONLY
    alpha: Fraction = 0.99
    epsilon: Positive = 1e-8
    weight_decay: NonNegative = 0.0

    def initial_state(self, size: int) -> tuple[Array, ...]:
        return (np.zeros(size),)

    def rates(self) -> tuple[float, ...]:
        return self.lr, 1 - self.alpha, self.epsilon, self.weight_decay

    def step(
        self, weights: Value, gradient: Value, state: Values, rates: Values
    ) -> tuple[Value, Values]:
        (square,), (lr, square_rate, epsilon, weight_decay) = state, rates
        gradient += weight_decay * weights
        square += square_rate * (gradient * gradient - square)
        return weights - lr * gradient / (ops.sqrt(square) + epsilon), (square,)
