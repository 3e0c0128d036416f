from dataclasses import dataclass
from typing import Annotated

from tectum import Layer, Scope, Value, ops
from tectum.settings import (
    Checked,
    Size,
    one_of,
)


@dataclass(frozen=True)
class RNN(Checked, Layer):
    """The simple recurrent network (Elman 1990). There is one bias where PyTorch has two."""

    units: Size
    activation: Annotated[str, one_of("tanh", "relu")] = "tanh"

    def step(self, scope: Scope, x: Value) -> Value:
        h = scope.state("h", self.units)
        drive = scope.dense("hidden", x, h, units=self.units)
        return scope.update(h, ops.tanh(drive) if self.activation == "tanh" else ops.relu(drive))
