from dataclasses import dataclass

from tectum import Layer, Scope, Value
from tectum.ops import sigmoid, tanh
from tectum.settings import (
    Checked,
    Size,
)
from tectum_layers_lstm._gates import blend


@dataclass(frozen=True)
class MGU(Checked, Layer):
    """Minimal gated unit: one gate both resets and updates the state (Zhou et al. 2016)."""

    units: Size

    def step(self, scope: Scope, x: Value) -> Value:
        h = scope.state("h", self.units)
        forget = sigmoid(scope.dense("gate", x, h, units=self.units))
        new = tanh(scope.dense("candidate", x, forget * h, units=self.units))
        return scope.update(h, blend(forget, new, h))
