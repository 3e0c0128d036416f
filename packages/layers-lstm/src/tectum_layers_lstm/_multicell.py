from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value
from tectum.settings import (
    Checked,
    Flag,
    Size,
)
from tectum_layers_lstm._lstm import GATE_BIASES, lstm_equations


@dataclass(frozen=True)
class MultiCellLSTM(Checked, Layer):
    """An LSTM whose cells share gates in equal blocks (Hochreiter and Schmidhuber 1997).

    ``cells`` counts the cells of all blocks. Unlike the paper's, a block has a forget gate.
    """

    cells: Size
    blocks: Size = 1
    _: KW_ONLY
    peepholes: Flag = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.cells % self.blocks == 0, "blocks", f"a divisor of cells={self.cells}")

    def step(self, scope: Scope, x: Value) -> Value:
        h, c = scope.state("h", self.cells), scope.state("c", self.cells)
        widths = self.blocks, self.blocks, self.cells, self.blocks  # i, f, g, o
        drives = scope.dense("gates", x, h, units=widths, bias_init=GATE_BIASES)
        hidden, cell = lstm_equations(scope, drives, c, self.peepholes)
        scope.update(c, cell)
        return scope.update(h, hidden)
