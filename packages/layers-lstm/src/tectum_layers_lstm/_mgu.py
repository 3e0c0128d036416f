from dataclasses import dataclass

from tectum import Scope, Value
from tectum.ops import sigmoid, tanh
from tectum_layers_lstm._gates import blend
from tectum_layers_lstm._settings import Cell, Size


@dataclass(frozen=True)
class MGU(Cell):
    """Minimal gated unit: one gate both resets and updates the state (Zhou et al. 2016)."""

    units: Size

    def step(self, scope: Scope, x: Value) -> Value:
        h = scope.state("h", self.units)
        forget = sigmoid(scope.dense("gate", x, h, units=self.units))
        new = tanh(scope.dense("candidate", x, forget * h, units=self.units))
        return scope.update(h, blend(forget, new, h))
