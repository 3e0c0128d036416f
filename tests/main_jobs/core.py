"""A cell of one's own runs, is differentiated and is saved, with no plugin at all."""

from dataclasses import dataclass

import numpy as np

import tectum


@dataclass(frozen=True)
class RunningSum(tectum.Layer):
    def step(self, scope, x):
        total = scope.state("total", 1)
        return scope.update(total, total + scope.parameter("weight", 1) * x)


network, x = tectum.Network(1, [RunningSum()]), np.ones((1, 3, 1))
network.parameters = [2]
y, pullback = network.vjp(x)
assert y.ravel().tolist() == [2, 4, 6]
assert pullback(np.ones_like(y)).tolist() == [6]
network.save("sum.safetensors")
assert tectum.load("sum.safetensors", layers=[RunningSum])(x).tolist() == y.tolist()
with tectum.Workers(lambda: network, jobs=2) as workers:
    assert [result.sum() for result in workers.map([x, 2 * x])] == [12, 24]
