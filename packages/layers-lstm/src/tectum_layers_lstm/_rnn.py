from dataclasses import dataclass
from typing import Annotated

from tectum import Scope, Value, ops
from tectum_layers_lstm._settings import Cell, Rule, Size


@dataclass(frozen=True)
class RNN(Cell):
    """The simple recurrent network (Elman 1990). There is one bias where PyTorch has two."""

    units: Size
    activation: Annotated[str, Rule("'tanh' or 'relu'", ("tanh", "relu").__contains__)] = "tanh"

    def step(self, scope: Scope, x: Value) -> Value:
        h = scope.state("h", self.units)
        drive = scope.dense("hidden", x, h, units=self.units)
        return scope.update(h, ops.tanh(drive) if self.activation == "tanh" else ops.relu(drive))
