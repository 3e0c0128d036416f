from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from tectum import Array, Layer, Scope, Value
from tectum.ops import sigmoid, tanh
from tectum.settings import Checked, Finite, Size, whole


@dataclass(frozen=True)
class JANET(Checked, Layer):
    """An LSTM with a forget gate alone (van der Westhuizen and Lasenby 2018).

    ``beta`` lets the state take in more than it forgets. The gate's biases start so that the
    units remember for up to ``horizon`` steps (chrono initialisation).
    """

    units: Size
    _: KW_ONLY
    beta: Finite = 1.0
    horizon: Annotated[int, whole("a whole number above 1", 2)] = 20

    def step(self, scope: Scope, x: Value) -> Value:
        h = scope.state("h", self.units)
        f, g = scope.dense("gates", x, h, units=self.units, parts=2, bias_init=(self._chrono, 0))
        return scope.update(h, sigmoid(f) * h + sigmoid(self.beta - f) * tanh(g))

    def _chrono(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return np.log(rng.uniform(1, self.horizon - 1, shape))
