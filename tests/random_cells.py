"""Random cells at awkward shapes, on which a backend is compared with the reference."""

import random
from dataclasses import dataclass

import numpy as np

import tectum
from tectum import ops

WIDTHS = 1, 2, 3, 5, 8, 12, 16, 17, 33, 70
UNARY = [
    ops.tanh, ops.sigmoid, ops.softplus, ops.relu, ops.sin, ops.cos, ops.softsign, ops.softmax,
    ops.log_softmax, ops.elu, abs, ops.stop_gradient, lambda x: -x, lambda x: 1 - x,
    lambda x: ops.exp(-x * x), lambda x: ops.log(1 + x * x), lambda x: ops.sqrt(1 + x * x),
    lambda x: ops.clip(x, -0.4, 0.7), lambda x: (x + 0.123) % 0.7,
    lambda x: x * ops.bernoulli(x, 0.6),
    lambda x: ops.normalize(x, epsilon=0.1), lambda x: x - ops.max(x), lambda x: ops.grad(x**3, x),
]  # fmt: skip
BINARY = [
    lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a / (2 + b * b),
    ops.maximum, ops.minimum, lambda a, b: ops.where(a > 0.123, a, b),
]  # fmt: skip


class Doodler:
    """Grows a pool of values by random operations."""

    def __init__(self, rng, scope, pool):
        self.rng, self.scope, self.pool = rng, scope, pool
        self.names = (f"p{i}" for i in range(10_000))

    def any(self):
        return self.rng.choice(self.pool[-4:] if self.rng.random() < 0.6 else self.pool)

    def of_width(self, width):
        fitting = [value for value in self.pool if value.width == width]
        if fitting and self.rng.random() < 0.7:
            return self.rng.choice(fitting)
        inputs = [self.any() for _ in range(self.rng.randint(1, 2))]
        return self.scope.dense(
            next(self.names), *inputs, units=width, bias=self.rng.random() < 0.7
        )

    def grow(self):
        rng, scope, x = self.rng, self.scope, self.any()
        blocks = rng.choice([n for n in range(1, x.width + 1) if x.width % n == 0])
        start = rng.randrange(x.width)

        def tied():
            matrix = scope.parameter(next(self.names), (x.width, rng.choice(WIDTHS)))
            return ops.tanh(x @ matrix) @ (matrix * 0.5).T

        def looked_up():
            index = ops.floor(3 * ops.sigmoid(x[0] + 0.123))
            return ops.lookup(scope.parameter(next(self.names), (4, rng.choice(WIDTHS))), index)

        moves = [
            *[lambda: [rng.choice(UNARY)(x)]] * 4,
            *[lambda: [rng.choice(BINARY)(x, self.of_width(rng.choice([x.width] * 3 + [1])))]] * 4,
            lambda: [x * ops.tanh(scope.parameter(next(self.names), x.width, 0.5))],
            lambda: scope.dense(next(self.names), x, self.any(), units=rng.choice(WIDTHS), parts=3),
            lambda: [ops.concat(x, self.any())],
            lambda: [x[start : rng.randint(start + 1, x.width)]],
            lambda: [rng.choice([ops.mean, ops.max])(x, blocks)],
            lambda: [ops.repeat(x[:20], rng.choice([2, 3, 19]))],
            lambda: [tied()],
            lambda: [looked_up()],
        ]
        self.pool += rng.choice(moves)()


@dataclass(frozen=True)
class RandomCell(tectum.Layer):
    seed: int

    def step(self, scope, x):
        rng = random.Random(self.seed)
        states = [scope.state(f"s{i}", rng.choice(WIDTHS)) for i in range(rng.randint(1, 3))]
        doodler = Doodler(rng, scope, [x, *states])
        for _ in range(rng.randint(2, 12)):
            doodler.grow()
        for state in states:
            doodler.pool.append(scope.update(state, ops.tanh(doodler.of_width(state.width))))
        return ops.concat(doodler.any(), doodler.any())


@dataclass(frozen=True)
class RandomWiring(tectum.Layer):
    seed: int

    def sequence(self, scope, xs):
        rng = random.Random(self.seed)
        ys = scope.apply("first", RandomCell(2 * self.seed), xs, reverse=rng.random() < 0.3)
        if rng.random() < 0.5:
            source = rng.choice([xs, ys, ys - ops.last(ys)])
            more = scope.apply(
                "next", RandomCell(2 * self.seed + 1), source, reverse=rng.random() < 0.5
            )
            ys = ops.concat(ys, more)
        return rng.choice([ys, ys, ops.last(ys), ops.last(ys, reverse=True), ops.sum_steps(ys)])


def results(network, x, state):
    options = {"training": True, "seed": 7, "state": state, "return_state": True}
    wrt = ("parameters", "x") if state is None else ("parameters", "x", "state")
    (y, final), pullback = network.vjp(x, wrt=wrt, **options)
    dy = [np.cos(np.arange(one.size)).reshape(one.shape) for one in y]
    everything = *network(x, **options), y, final, *pullback(dy, np.ones_like(final))
    return [np.concatenate([np.ravel(one) for one in part] or [[]]) for part in everything]


def check_random_network(seed, backend):
    rng = np.random.default_rng(seed)
    inputs = int(rng.choice(WIDTHS))
    compiled, reference = (
        tectum.Network(inputs, [RandomWiring(seed)], backend=which, dtype="float64", seed=seed)
        for which in (backend, "numpy")
    )
    count, longest = [(1, 9), (7, 30), (131, 6), (3, 70)][seed // 4 % 4]
    x = [rng.normal(size=(n, inputs)) for n in rng.integers(1, longest + 1, count)]
    state = rng.normal(size=(count, compiled.state_size)) if seed % 5 == 0 else None
    for ours, theirs in zip(results(compiled, x, state), results(reference, x, state), strict=True):
        scale = abs(theirs).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * scale, equal_nan=False)
