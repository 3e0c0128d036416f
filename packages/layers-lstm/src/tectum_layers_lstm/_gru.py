from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value
from tectum.ops import sigmoid, tanh
from tectum.settings import (
    Checked,
    Flag,
    Size,
)
from tectum_layers_lstm._gates import blend


@dataclass(frozen=True)
class GRU(Checked, Layer):
    """Gated recurrent unit (Cho et al. 2014).

    The paper resets the state before its product. ``reset_after`` resets the product instead, and
    gives it a bias of its own, as PyTorch and cuDNN do. Parts are stored in PyTorch's order: reset,
    update, candidate.
    """

    units: Size
    _: KW_ONLY
    reset_after: Flag = False

    def step(self, scope: Scope, x: Value) -> Value:
        h = scope.state("h", self.units)
        if self.reset_after:
            r, z, n = scope.dense("input", x, units=self.units, parts=3)
            r_h, z_h, n_h = scope.dense("recurrent", h, units=self.units, parts=3)
            keep, new = sigmoid(z + z_h), tanh(n + sigmoid(r + r_h) * n_h)
        else:
            r, z = scope.dense("gates", x, h, units=self.units, parts=2)
            keep = sigmoid(z)
            new = tanh(scope.dense("candidate", x, sigmoid(r) * h, units=self.units))
        return scope.update(h, blend(keep, h, new))
