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
class Adam(GradientTrainer):
    """Adam (Kingma and Ba 2015), with the decoupled weight decay of Loshchilov and Hutter."""

    lr: Positive = 0.001
    _: KW_ONLY
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Positive = 1e-8
    weight_decay: NonNegative = 0.0

    def initial_state(self, size: int) -> tuple[Array, ...]:
        return np.zeros(size), np.zeros(size), np.zeros(1), np.zeros(1)

    def rates(self) -> tuple[float, ...]:
        return self.lr, 1 - self.beta1, 1 - self.beta2, self.epsilon, self.weight_decay

    def step(
        self, weights: Value, gradient: Value, state: Values, rates: Values
    ) -> tuple[Value, Values]:
        mean, square, mean_correction, square_correction = state
        lr, mean_rate, square_rate, epsilon, weight_decay = rates
        mean += mean_rate * (gradient - mean)
        square += square_rate * (gradient * gradient - square)
        # The bias correction 1 - beta ** t is the same running average, taken of ones.
        mean_correction += mean_rate * (1 - mean_correction)
        square_correction += square_rate * (1 - square_correction)
        spread = ops.sqrt(square * (1 / square_correction)) + epsilon
        weights = (1 - lr * weight_decay) * weights - (lr / mean_correction) * mean / spread
        return weights, (mean, square, mean_correction, square_correction)
