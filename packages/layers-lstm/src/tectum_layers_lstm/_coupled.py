from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value
from tectum.ops import tanh
from tectum.settings import (
    Checked,
    Flag,
    Size,
)
from tectum_layers_lstm._gates import blend, gate


@dataclass(frozen=True)
class CoupledLSTM(Checked, Layer):
    """An LSTM that forgets as much as it takes in: f = 1 - i (Greff et al. 2017).

    The input gate's bias starts at -1, which is a forget bias of 1.
    """

    units: Size
    _: KW_ONLY
    peepholes: Flag = False

    def step(self, scope: Scope, x: Value) -> Value:
        h, c = scope.state("h", self.units), scope.state("c", self.units)
        i, g, o = scope.dense("gates", x, h, units=self.units, parts=3, bias_init=(-1, 0, 0))
        cell = scope.update(c, blend(gate(scope, "i", i, c, self.peepholes), tanh(g), c))
        return scope.update(h, gate(scope, "o", o, cell, self.peepholes) * tanh(cell))
