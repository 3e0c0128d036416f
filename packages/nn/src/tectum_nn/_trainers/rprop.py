from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from tectum import Array, Value, ops
from tectum.settings import (
    NonNegative,
    Positive,
    Size,
    number,
)
from tectum_nn._trainers.descent import GradientTrainer, Values


@dataclass(frozen=True)
class RProp(GradientTrainer):
    """RProp-, which follows the gradient's sign with a step size for each weight.

    After Igel and Hüsken (2003), in PyBrain's order: a weight moves first, and then its step size
    grows if the sign held and shrinks if it flipped. ``lr`` is the first step size.
    """

    lr: Positive = 0.1
    _: KW_ONLY
    batch_size: Size | None = None
    grow: Positive = 1.2
    shrink: Annotated[float, number("a factor above 0 and below 1", lambda n: 0 < n < 1)] = 0.5
    min_step: Positive = 1e-6
    max_step: Positive = 5.0
    weight_decay: NonNegative = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.grow > 1, "grow", "a factor above 1")
        self.require(self.min_step <= self.lr <= self.max_step, "lr", "from min_step to max_step")

    def initial_state(self, size: int) -> tuple[Array, ...]:
        return np.full(size, self.lr), np.zeros(size)

    def rates(self) -> tuple[float, ...]:
        return self.grow, self.shrink, self.min_step, self.max_step, self.weight_decay

    def step(
        self, weights: Value, gradient: Value, state: Values, rates: Values
    ) -> tuple[Value, Values]:
        (size, last_sign), (grow, shrink, min_step, max_step, weight_decay) = state, rates
        sign = ops.sign(gradient + weight_decay * weights)
        held, flipped = sign * last_sign > 0, sign * last_sign < 0
        factor = ops.where(held, grow, ops.where(flipped, shrink, 1))
        next_size = ops.clip(size * factor, min_step, max_step)
        return weights - sign * size, (next_size, ops.where(flipped, 0, sign))
