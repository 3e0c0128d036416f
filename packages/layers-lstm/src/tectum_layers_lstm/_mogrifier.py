from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from tectum import Layer, Scope, Value
from tectum.ops import sigmoid
from tectum.settings import (
    Checked,
    Flag,
    Size,
    whole,
)
from tectum_layers_lstm._lstm import lstm_step


@dataclass(frozen=True)
class MogrifierLSTM(Checked, Layer):
    """An LSTM whose input and state first gate each other in turns (Melis et al. 2020).

    Each round has a matrix of full rank, where the paper also tries factored ones.
    """

    units: Size
    rounds: Annotated[int, whole("a whole number from 0 to 100", 0, 100)] = 5
    _: KW_ONLY
    peepholes: Flag = False

    def step(self, scope: Scope, x: Value) -> Value:
        def mogrify(turn: int, v: Value, by: Value) -> Value:
            return 2 * sigmoid(scope.dense(f"round{turn}", by, units=v.width, bias=False)) * v

        h, c = scope.state("h", self.units), scope.state("c", self.units)
        context = h
        for turn in range(1, self.rounds + 1):
            if turn % 2:
                x = mogrify(turn, x, by=context)
            else:
                context = mogrify(turn, context, by=x)
        hidden, cell = lstm_step(scope, x, context, c, self.peepholes)
        scope.update(c, cell)
        return scope.update(h, hidden)
