"""Connections from one step to a later one."""

from dataclasses import dataclass

from tectum import Layer, Scope, TraceError, Value, ops
from tectum.settings import (
    Checked,
    Size,
)
from tectum_nn._layers.nested import build_layer


class _DelayLine:
    """The last few values of a signal, oldest first, in one state."""

    def __init__(self, scope: Scope, width: int, steps: int) -> None:
        self._scope, self._past = scope, scope.state("past", width * steps)
        self.oldest = self._past[:width]

    def push(self, new: Value) -> None:
        kept = [self._past[new.width :]] if self._past.width > new.width else []
        self._scope.update(self._past, ops.concat(*kept, new))


@dataclass(frozen=True)
class Delay(Checked, Layer):
    """The input of ``steps`` ago, and zeros before there is one.

    >>> import numpy as np, tectum
    >>> x = np.arange(1.0, 5.0).reshape(1, 4, 1)
    >>> tectum.Network(1, [Delay(2)], backend="numpy")(x).ravel().tolist()
    [0.0, 0.0, 1.0, 2.0]
    """

    steps: Size = 1

    def step(self, scope: Scope, x: Value) -> Value:
        line = _DelayLine(scope, x.width, self.steps)
        line.push(x)
        return line.oldest


@dataclass(frozen=True)
class Feedback(Checked, Layer):
    """A layer that reads its input beside its own output of ``steps`` ago, which is ``units`` wide.

    Around a ``stack``, this connects a later layer to an earlier one, as in Jordan's network:
    ``feedback(stack(dense(8, tanh), dense(2)), 2)``.
    """

    layer: Layer | str
    units: Size
    steps: Size = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        build_layer(self, "layer")

    def step(self, scope: Scope, x: Value) -> Value:
        line = _DelayLine(scope, self.units, self.steps)
        y = scope.apply("layer", self.layer, ops.concat(x, line.oldest))
        if y.width != self.units:
            raise TraceError(f"Feedback has units={self.units}, and its layer gives {y.width}.")
        if y.axis is not x.axis:
            raise TraceError("Feedback needs an output at every step, so its layer cannot pool.")
        line.push(y)
        return y
