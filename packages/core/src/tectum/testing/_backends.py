"""The contract of a backend: to compute what the reference does, for every kind of graph."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tectum import ops
from tectum._backend import Backend
from tectum._compile import compile
from tectum._errors import DataError
from tectum._graph.value import Array, Value
from tectum._network import Network
from tectum.testing._example import Example
from tectum.testing._expect import REFERENCE, expect_close, expect_same, skip_if_reference
from tectum.testing._gradients import check_gradient
from tectum.testing._outcomes import Checks
from tectum.testing._probes import Cell

_WIDTH = 18
"""More than a vector register holds, and no multiple of one."""
_ROWS = 5
_TOLERANCES = {"float64": 1e-9, "float32": 1e-4}


def backend_checks(backend: object, example: Example) -> Checks:
    if not isinstance(backend, Backend):
        return {}
    rng = np.random.default_rng(0)
    a, b, w = (rng.normal(size=(rows, _WIDTH)) for rows in (_ROWS, _ROWS, _WIDTH))
    ragged = [rng.normal(size=(length, _WIDTH)) for length in (2, 5, 1)]
    agree = functools.partial(_agree, backend)
    return {
        "pointwise": lambda: agree(_pointwise, a, b, dtypes=("float64", "float32")),
        "reductions": lambda: agree(_reductions, a),
        "products": lambda: agree(_products, a, w, dtypes=("float64", "float32")),
        "look-ups": lambda: agree(_look_up, np.array([[3.0], [0], [3]]), w),
        "bounds": lambda: _refuses_a_bad_index(backend, w),
        "noise": lambda: agree(lambda x: ops.uniform(x), ragged),
        "scans": lambda: agree(_scans, ragged, w / 4),
        "loops": lambda: agree(_loop, np.abs(a), 6),
        "grids": lambda: agree(_grid, rng.normal(size=(2, 3, 4, 2))),
        "rows": lambda: _works_on_chosen_rows(backend, a),
        "in place": lambda: _updates_in_place(backend, a, w),
        "gradient": lambda: _differentiates_a_cell(backend, [x[:, :2] for x in ragged]),
        "streaming": lambda: _streams_a_population(backend, a[:, :2]),
    }


def _agree(
    backend: Backend,
    function: Callable[..., Value],
    *args: Any,
    dtypes: tuple[str, ...] = ("float64",),
) -> None:
    skip_if_reference(backend)
    matrices = {"w"}.intersection(function.__code__.co_varnames)
    for dtype in dtypes:
        ours, theirs = (
            _on_host(one, compile(function, one, dtype=dtype, matrices=matrices)(*args, seed=7))
            for one in (backend, REFERENCE)
        )
        complaint = f"It disagrees with the reference backend in {dtype}."
        expect_close(ours, theirs, complaint, _TOLERANCES[dtype])


def _on_host(backend: Backend, result: Any) -> list[Array]:
    if isinstance(result, tuple | list):
        return [array for part in result for array in _on_host(backend, part)]
    return [backend.to_numpy(result)]


def _pointwise(a: Value, b: Value) -> Any:
    positive = ops.abs(a) + 0.1
    functions = ops.exp, ops.sin, ops.cos, ops.tanh, ops.sigmoid, ops.softplus, ops.floor
    return (
        (a + b, a - b, a * b, b / positive, -a, ops.sqrt(positive), ops.log(positive)),
        (ops.maximum(a, b), ops.minimum(a, b), ops.where(a < b, a, 2 * b), a <= b),
        tuple(function(a) for function in functions),
    )


def _reductions(a: Value) -> Any:
    left, right = ops.split(a, (7, _WIDTH - 7))
    moved = ops.concat(right, ops.repeat(left, 2))
    return ops.sum(a), ops.sum(a, 3), ops.max(a), ops.max(a, 2), ops.sum_rows(a), moved


def _products(a: Value, w: Value) -> Any:
    return a @ w, ops.grad(ops.sin(a @ w), (a, w))


def _look_up(index: Value, w: Value) -> Any:
    return ops.lookup(w, index), ops.grad(ops.lookup(w, index) ** 2, w)


def _scans(xs: Value, w: Value) -> Any:
    def step(h: Value, x: Value) -> tuple[Value, Value]:
        return (ops.sin(x + h @ w),) * 2

    start = ops.constant(np.zeros(_WIDTH))
    (last, forth), (_, back) = (ops.scan(step, start, xs, reverse=way) for way in (False, True))
    return last, ops.sum_steps(back), ops.grad(forth * back, (xs, w))


def _loop(a: Value, steps: Value) -> Any:
    return ops.scan(lambda h, _: (2 * h, None), a, steps=steps, until=lambda h: h[:1] > 4)[0]


def _grid(xs: Value) -> Any:
    def step(before: tuple[Value, Value], x: Value) -> tuple[Value, Value]:
        return (x + 0.5 * before[0] - 0.25 * before[1],) * 2

    return ops.scan(step, ops.constant(np.zeros(2)), ops.flip(xs, 1), grid=2)[1]


def _refuses_a_bad_index(backend: Backend, table: Array) -> None:
    run = compile(_look_up, backend, dtype="float64", matrices=["w"])
    for index in len(table), -1, 0.5:
        try:
            _on_host(backend, run(np.array([[float(index)]]), table))
        except DataError:
            continue
        raise AssertionError(f"Looking up row {index} must raise tectum.compiler.index_error.")


def _works_on_chosen_rows(backend: Backend, a: Array) -> None:
    out, expected = backend.asarray(np.ones_like(a), a.dtype), np.ones_like(a)
    compile(lambda x: x + x, backend, dtype=a.dtype)(a, rows=[3, 1], out=out)
    expected[[3, 1]] = 2 * a[[3, 1]]
    complaint = "With rows=, it must fill those rows of out=, and leave the others."
    expect_same(backend.to_numpy(out), expected, complaint)


def _updates_in_place(backend: Backend, a: Array, w: Array) -> None:
    def step(w: Value, u: Value, v: Value, count: Value, a: Value) -> Any:
        turned = ops.concat(u[1:], u[:1]) + v
        return w - ops.grad(ops.sin(a @ w), w), turned * count, u, count + 1

    start = w, a[0], a[1], np.full(1, 2.0)
    expected = compile(step, REFERENCE, dtype=a.dtype, matrices=["w"])(*start, a)
    kept = tuple(backend.asarray(one.copy(), a.dtype) for one in start)
    compile(step, backend, dtype=a.dtype, matrices=["w"])(*kept, a, out=kept)
    complaint = "It must read all of an argument before it puts a result there (Program.in_place)."
    expect_close(_on_host(backend, kept), list(expected), complaint)


def _differentiates_a_cell(backend: Backend, x: list[Array]) -> None:
    check_gradient(Network(2, [Cell(3)], backend=backend, dtype="float64"), x, training=True)


def _streams_a_population(backend: Backend, x: Array) -> None:
    skip_if_reference(backend)
    found = []
    for one in backend, REFERENCE:
        network = Network(2, [Cell(3)], backend=one, dtype="float64")
        stream = network.stream(network.parameters * np.linspace(1, 2, len(x))[:, None])
        found.append([stream(x * step).copy() for step in (1, 2, 3)])
    expect_close(found[0], found[1], "A stream disagrees with the reference backend.")
