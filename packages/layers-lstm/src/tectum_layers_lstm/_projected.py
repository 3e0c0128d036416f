from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value
from tectum.settings import (
    Checked,
    Flag,
    Size,
)
from tectum_layers_lstm._lstm import lstm_step


@dataclass(frozen=True)
class ProjectedLSTM(Checked, Layer):
    """An LSTM that puts out and feeds back a linear map of its output (Sak et al. 2014)."""

    units: Size
    projection: Size
    _: KW_ONLY
    peepholes: Flag = False

    def step(self, scope: Scope, x: Value) -> Value:
        h, c = scope.state("h", self.projection), scope.state("c", self.units)
        hidden, cell = lstm_step(scope, x, h, c, self.peepholes)
        scope.update(c, cell)
        return scope.update(h, scope.dense("projection", hidden, units=self.projection, bias=False))
