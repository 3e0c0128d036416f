from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value, ops
from tectum.settings import (
    Checked,
    Flag,
    Rate,
    Size,
)
from tectum_layers_lstm._gates import blend
from tectum_layers_lstm._lstm import lstm_step


@dataclass(frozen=True)
class ZoneoutLSTM(Checked, Layer):
    """An LSTM whose units keep their last values at random in training (Krueger et al. 2017).

    Prediction uses the rates in place of masks. The output sees the cell before it is masked.
    """

    units: Size
    _: KW_ONLY
    cell_rate: Rate = 0.5
    hidden_rate: Rate = 0.05
    peepholes: Flag = False

    def step(self, scope: Scope, x: Value) -> Value:
        def zone_out(old: Value, new: Value, rate: float) -> Value:
            return blend(ops.bernoulli(old, rate) if scope.training else rate, old, new)

        h, c = scope.state("h", self.units), scope.state("c", self.units)
        hidden, cell = lstm_step(scope, x, h, c, self.peepholes)
        scope.update(c, zone_out(c, cell, self.cell_rate))
        return scope.update(h, zone_out(h, hidden, self.hidden_rate))
