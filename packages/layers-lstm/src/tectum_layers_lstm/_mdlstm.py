import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from tectum import Array, Layer, Scope, Value, ops
from tectum.settings import (
    Checked,
    Flag,
    Size,
    whole,
)
from tectum_layers_lstm._gates import gate


def mdlstm_equations(
    scope: Scope, drives: Sequence[Value], cs: Sequence[Value], peepholes: bool
) -> tuple[Value, Value]:
    """``h`` and ``c`` at one place, given the ``c`` of its neighbour along each axis.

    ``drives`` are the summed inputs of i, one f for each axis, g and o.
    """
    i, *forgets, g, o = drives
    cell = gate(scope, "i", i, sum(cs[1:], cs[0]), peepholes) * ops.tanh(g)
    for axis, (f, c) in enumerate(zip(forgets, cs, strict=True)):
        cell += gate(scope, f"f{axis}", f, c, peepholes) * c
    return gate(scope, "o", o, cell, peepholes) * ops.tanh(cell), cell


@dataclass(frozen=True)
class MDLSTM(Checked, Layer):
    """Multi-dimensional LSTM: the sum of a sweep from each corner of a grid (Graves et al. 2007).

    As in PyBrain, and unlike the paper, the sweeps share their input weights, and by default one
    recurrent matrix serves every axis and both directions along it.
    """

    units: Size
    dimensions: Annotated[int, whole("from 1 to 8, as each doubles the sweeps", 1, 8)] = 2
    _: KW_ONLY
    peepholes: Flag = False
    bias: Flag = True
    share_axes: Flag = True
    share_directions: Flag = True

    def sequence(self, scope: Scope, xs: Value) -> Value:
        sweeps = []
        for corner in itertools.product((False, True), repeat=self.dimensions):
            mirrored = [axis for axis, backward in enumerate(corner) if backward]
            hs = self._sweep(scope, functools.reduce(ops.flip, mirrored, xs), corner)
            sweeps.append(functools.reduce(ops.flip, mirrored, hs))
        return sum(sweeps[1:], sweeps[0])

    def _sweep(self, scope: Scope, x: Value, corner: tuple[bool, ...]) -> Value:
        hs, cs = (scope.neighbours(name, self.units, self.dimensions) for name in "hc")
        by_matrix: dict[str, Value] = {}
        for axis, (backward, h) in enumerate(zip(corner, hs, strict=True)):
            name = "recurrent" if self.share_axes else f"recurrent{axis}"
            if not self.share_directions:
                name += "_backward" if backward else "_forward"
            by_matrix[name] = by_matrix[name] + h if name in by_matrix else h

        parts = self.dimensions + 3
        width = parts * self.units
        drive = scope.dense("input", x, units=width, bias=self.bias, bias_init=self._biases)
        for name, h in by_matrix.items():
            drive += scope.dense(name, h, units=width, bias=False)
        hidden, cell = mdlstm_equations(scope, ops.split(drive, parts), cs, self.peepholes)
        scope.update(cs, cell)
        return scope.update(hs, hidden)

    def _biases(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        # The forget gates start with the sum sigmoid(1). Above 1, cells would grow exponentially.
        forget = -math.log(self.dimensions * (1 + 1 / math.e) - 1)
        return np.repeat([0, *[forget] * self.dimensions, 0, 0], self.units)
