from dataclasses import KW_ONLY, dataclass

import numpy as np

from tectum import Array, Value, ops
from tectum_nn._settings import require_number
from tectum_nn._trainers.descent import GradientTrainer, Values


@dataclass(frozen=True)
class RMSProp(GradientTrainer):
    """The gradient over its running root mean square (Tieleman and Hinton 2012).

    There is no bias correction; ``adam(beta1=0)`` is the same rule with one.
    """

    lr: float = 0.001
    _: KW_ONLY
    alpha: float = 0.99
    epsilon: float = 1e-8
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number(self, "lr", "epsilon")
        require_number(self, "alpha", zero=True, below=1)
        require_number(self, "weight_decay", zero=True)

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
