from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value
from tectum.ops import sigmoid, tanh


@dataclass(frozen=True)
class LSTM(Layer):
    """Long short-term memory (Hochreiter and Schmidhuber 1997).

    With the forget gate of Gers et al. (2000), whose bias starts at 1, and optionally the
    peepholes of Gers and Schmidhuber (2000). Gates are stored in PyTorch's order: input, forget,
    candidate, output. There is one bias where PyTorch has two.
    """

    units: int
    _: KW_ONLY
    peepholes: bool = False
    forget_gate: bool = True

    def step(self, scope: Scope, x: Value) -> Value:
        h, c = scope.state("h", self.units), scope.state("c", self.units)

        def gate(name: str, drive: Value, cell: Value) -> Value:
            if self.peepholes:
                drive += scope.parameter(f"peephole_{name}", self.units) * cell
            return sigmoid(drive)

        if self.forget_gate:
            i, f, g, o = scope.dense(
                "gates", x, h, units=self.units, parts=4, bias_init=(0, 1, 0, 0)
            )
            cell = gate("i", i, c) * tanh(g) + gate("f", f, c) * c
        else:
            i, g, o = scope.dense("gates", x, h, units=self.units, parts=3)
            cell = gate("i", i, c) * tanh(g) + c
        scope.update(c, cell)
        return scope.update(h, gate("o", o, cell) * tanh(cell))
