"""It is chosen unasked, and its machine code gives what the reference gives."""

from dataclasses import dataclass

import numpy as np

import tectum


@dataclass(frozen=True)
class Elman(tectum.Layer):
    def step(self, scope, x):
        h = scope.state("h", 5)
        return scope.update(h, tectum.ops.tanh(scope.dense("drive", x, h, units=5)))


compiled, reference = (tectum.Network(3, [Elman()], backend=name) for name in ("auto", "numpy"))
x = np.random.default_rng(0).normal(size=(4, 6, 3))
assert compiled.backend.name == "cpu"
np.testing.assert_allclose(compiled(x), reference(x), atol=1e-5)
