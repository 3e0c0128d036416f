from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value
from tectum.ops import tanh
from tectum.settings import (
    Checked,
    Flag,
    Size,
)
from tectum_layers_lstm._gates import gate

GATE_BIASES = 0, 1, 0, 0
"""The first biases of i, f, g and o: a new cell tends to remember."""


def lstm_equations(
    scope: Scope, drives: Sequence[Value], c: Value, peepholes: bool
) -> tuple[Value, Value]:
    """The next ``h`` and ``c``, from the summed inputs of i, f, g and o, and the last ``c``."""
    i, f, g, o = drives
    cell = gate(scope, "i", i, c, peepholes) * tanh(g) + gate(scope, "f", f, c, peepholes) * c
    return gate(scope, "o", o, cell, peepholes) * tanh(cell), cell


def lstm_step(scope: Scope, x: Value, h: Value, c: Value, peepholes: bool) -> tuple[Value, Value]:
    """The next ``h`` and ``c`` of an ordinary LSTM, for a cell that adds something around one."""
    drives = scope.dense("gates", x, h, units=c.width, parts=4, bias_init=GATE_BIASES)
    return lstm_equations(scope, drives, c, peepholes)


@dataclass(frozen=True)
class LSTM(Checked, Layer):
    """Long short-term memory (Hochreiter and Schmidhuber 1997).

    With the forget gate of Gers et al. (2000), whose bias starts at 1, and optionally the
    peepholes of Gers and Schmidhuber (2000). Gates are stored in PyTorch's order: input, forget,
    candidate, output. There is one bias where PyTorch has two.
    """

    units: Size
    _: KW_ONLY
    peepholes: Flag = False
    forget_gate: Flag = True

    def step(self, scope: Scope, x: Value) -> Value:
        h, c = scope.state("h", self.units), scope.state("c", self.units)
        if self.forget_gate:
            hidden, cell = lstm_step(scope, x, h, c, self.peepholes)
        else:
            i, g, o = scope.dense("gates", x, h, units=self.units, parts=3)
            cell = gate(scope, "i", i, c, self.peepholes) * tanh(g) + c
            hidden = gate(scope, "o", o, cell, self.peepholes) * tanh(cell)
        scope.update(c, cell)
        return scope.update(h, hidden)
