"""What each class of PyBrain module makes of the sum of its inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tectum_nn as nn
from tectum import Layer, Scope, SpecError, Value, ops
from tectum_layers_lstm import lstm_equations, mdlstm_equations

MAX_DIMENSIONS = 16


class _Function(NamedTuple):
    """A module without state or parameters, with its inputs and outputs in blocks of ``dim``."""

    apply: Callable[[Scope, Value], Value]
    blocks_in: int = 1
    blocks_out: int = 1


_FUNCTIONS = {
    "LinearLayer": _Function(nn.Identity().step),
    "SigmoidLayer": _Function(nn.Sigmoid().step),
    "TanhLayer": _Function(nn.Tanh().step),
    "ReluLayer": _Function(nn.ReLU().step),
    "SoftSignLayer": _Function(nn.Softsign().step),
    # PyBrain clips exponents, so all inputs above 500 come out alike.
    "SoftmaxLayer": _Function(lambda scope, x: ops.softmax(ops.clip(x, -500, 500))),
    "MultiplicationLayer": _Function(nn.Product().step, 2),
    "GateLayer": _Function(nn.Gate().step, 2),
    "DoubleGateLayer": _Function(nn.DoubleGate().step, 2, 2),
    "SwitchLayer": _Function(nn.Switch().step, 1, 2),
    "BiasUnit": _Function(lambda scope, x: ops.constant(1), 0),
}
MODULES = (*_FUNCTIONS, "LSTMLayer", "MDLSTMLayer")


@dataclass(frozen=True)
class Module(Layer):
    """A PyBrain module. Its weights are in the connections; only peepholes are its own."""

    kind: str
    dim: int = 1
    peepholes: bool = False
    dimensions: int = 1
    remembers: bool = True
    """Whether an LSTM's cells last from step to step. A feed-forward network resets them."""

    def __post_init__(self) -> None:
        if self.kind not in MODULES:
            raise SpecError(f"{self.kind!r} is none of the modules {', '.join(MODULES)}")
        if self.dim < 1:
            raise SpecError(f"the dim of a {self.kind} must be above 0, not {self.dim}")
        if not 1 <= self.dimensions <= MAX_DIMENSIONS:
            raise SpecError(f"dimensions must be from 1 to {MAX_DIMENSIONS}, not {self.dimensions}")

    @property
    def _blocks(self) -> tuple[int, int]:
        if self.kind in _FUNCTIONS:
            return _FUNCTIONS[self.kind][1:]
        return (4, 1) if self.kind == "LSTMLayer" else (3 + 2 * self.dimensions, 2)

    @property
    def indim(self) -> int:
        return self._blocks[0] * self.dim

    @property
    def outdim(self) -> int:
        return self._blocks[1] * self.dim

    @property
    def peephole_names(self) -> list[str]:
        """The module's parameters, each of width ``dim``, in the order in which files hold them."""
        forgets = ["f"] if self.kind == "LSTMLayer" else [f"f{d}" for d in range(self.dimensions)]
        return [f"peephole_{gate}" for gate in ("i", *forgets, "o") if self.peepholes]

    def step(self, scope: Scope, x: Value) -> Value:
        if self.kind in _FUNCTIONS:
            return _FUNCTIONS[self.kind].apply(scope, x)
        blocks = ops.split(x, self._blocks[0])
        if self.kind == "MDLSTMLayer":
            drives, cs = blocks[: -self.dimensions], blocks[-self.dimensions :]
            return ops.concat(*mdlstm_equations(scope, drives, cs, self.peepholes))
        c = scope.state("c", self.dim) if self.remembers else ops.zeros_like(x, self.dim)
        hidden, cell = lstm_equations(scope, blocks, c, self.peepholes)
        if self.remembers:
            scope.update(c, cell)
        return hidden
