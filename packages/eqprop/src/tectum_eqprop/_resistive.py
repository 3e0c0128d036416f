from dataclasses import KW_ONLY, dataclass

import numpy as np

from tectum import Value, init, ops
from tectum.settings import (
    Positive,
)
from tectum_eqprop._energy import Energy, Layers, Parameters


@dataclass(frozen=True)
class Resistive(Energy):
    """A deep resistive network: voltages joined by conductances, with a diode on each hidden node.

    ``E = sum_ij c_ij (v_i - v_j)^2 / 2 - sum_j b_j v_j``, less the squares of the input voltages.
    Those move no state and cancel from every update, but would drown the other terms in float32.
    The first half of a hidden layer stays at or above 0, and the second at or below. The input is
    ``gain * (x, -x)``. The energy is stiff, so relax it by even/odd updates.
    """

    _: KW_ONLY
    gain: Positive = 100.0

    def value(self, p: Parameters, s: Layers) -> Value:
        energy = ops.constant(0)
        for k in range(1, len(s)):
            bound = s[k - 1].width ** -0.5
            c = p.weights(k - 1, k, init.uniform(-bound, bound))
            current = s[k - 1] @ c + p.bias(k)
            energy += ops.sum(0.5 * ops.sum_rows(c) * (s[k] * s[k]) - s[k] * current)
            if k > 1:
                energy += ops.sum(0.5 * ops.reshape(ops.sum(c), 1) * (s[k - 1] * s[k - 1]))
        return energy

    def clamp(self, x: Value) -> Value:
        return self.gain * ops.concat(x, -x)

    def confine(self, layer: int, s: Value) -> Value:
        if layer > len(self.hidden):
            return s
        return ops.where(np.arange(s.width) < s.width / 2, ops.maximum(0, s), ops.minimum(0, s))

    def project(self, name: str, parameter: Value) -> Value:
        return ops.maximum(0, parameter) if name.startswith("W") else parameter
