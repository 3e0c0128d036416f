from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value
from tectum.ops import normalize, sigmoid, tanh
from tectum.settings import (
    Checked,
    Positive,
    Size,
)


@dataclass(frozen=True)
class LayerNormLSTM(Checked, Layer):
    """An LSTM that normalises each gate's input, and the cell that it puts out (Ba et al. 2016).

    The paper normalises the input and recurrent terms apart; this normalises their sum.
    """

    units: Size
    _: KW_ONLY
    epsilon: Positive = 1e-5

    def step(self, scope: Scope, x: Value) -> Value:
        def norm(name: str, v: Value, first_shift: float = 0) -> Value:
            gain = scope.parameter(f"gain_{name}", self.units, init=1)
            shift = scope.parameter(f"shift_{name}", self.units, init=first_shift)
            return gain * normalize(v, epsilon=self.epsilon) + shift

        h, c = scope.state("h", self.units), scope.state("c", self.units)
        i, f, g, o = scope.dense("gates", x, h, units=self.units, parts=4)
        # The norm would take a forget bias of 1 away again, so the shift carries it.
        write, keep = sigmoid(norm("i", i)), sigmoid(norm("f", f, first_shift=1))
        cell = scope.update(c, write * tanh(norm("g", g)) + keep * c)
        return scope.update(h, sigmoid(norm("o", o)) * tanh(norm("c", cell)))
