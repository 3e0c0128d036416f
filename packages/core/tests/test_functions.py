"""Functions of ops on every installed backend, against NumPy and finite differences."""

import numpy as np
import pytest

import tectum
from tectum import ops
from tectum.testing import finite_differences


@pytest.fixture
def compiled(backend):
    def compile_for_host(function, **options):
        inner = tectum.compile(function, backend, dtype="float64", **options)

        def to_host(result):
            if isinstance(result, tuple | list):
                return type(result)(map(to_host, result))
            return inner.backend.to_numpy(result)

        return lambda *args, **kwargs: to_host(inner(*args, **kwargs))

    return compile_for_host


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def close(actual, expected, tolerance=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)


def test_operators_mean_what_they_do_in_numpy(compiled, rng):
    def formulas(a, b):
        arithmetic = a + b, 2 - a, a * b, 3 / b, a % b, -a, abs(a), a**3, a**-2, abs(a) ** 0.3, 2**a
        return (*arithmetic, a < b, a <= a, a > 0.5, a >= b, a == a, a != b, np.arange(7.0) * a)

    a, b = rng.normal(size=(2, 5, 7))
    for ours, theirs in zip(compiled(formulas)(a, b), formulas(a, b), strict=True):
        close(ours, theirs.astype(float))


@pytest.mark.parametrize(("blocks", "size"), [(1, 37), (19, 2), (3, 5), (2, 40), (6, 1)])
def test_block_operations_match_reshaped_numpy(compiled, rng, blocks, size):
    def blockwise(x):
        peaks = ops.max(x, blocks)
        return ops.sum(x, blocks), peaks, ops.repeat(peaks, size), ops.softmax(x, blocks)

    x = rng.normal(size=(4, blocks, size)) - 5
    sums, peaks, repeated, softmax = compiled(blockwise)(x.reshape(4, -1))
    close(sums, x.sum(2))
    close(peaks, x.max(2))
    close(repeated, x.max(2).repeat(size, 1))
    close(softmax, (np.exp(x) / np.exp(x).sum(2, keepdims=True)).reshape(4, -1))


def test_matrices_can_be_computed_with(compiled, rng):
    def algebra(a, b, v):
        flat = ops.reshape(a * a, 1)
        return a @ b.T, v @ b.T, ops.sum_rows(a), ops.sum(a * v), ops.concat(a, a)[3:20], flat

    a, b, v = rng.normal(size=(6, 19)), rng.normal(size=(5, 19)), rng.normal(size=19)
    expected = (
        a @ b.T,
        v @ b.T,
        a.sum(0),
        (a @ v)[:, None],
        np.hstack([a, a])[:, 3:20],
        a.ravel() ** 2,
    )
    for ours, theirs in zip(compiled(algebra, matrices=["a", "b"])(a, b, v), expected, strict=True):
        close(ours, theirs)


def test_a_constant_may_be_a_transposed_array(compiled, rng):
    x, w = rng.normal(size=(4, 2)), rng.normal(size=(3, 2))
    close(compiled(lambda x: x @ w.T)(x), x @ w.T)


def test_large_shared_values_come_out_whole(compiled, rng):
    def step(w, g, m):
        return w - g / ops.sqrt(ops.sum(g * g)), ops.tanh(m) @ m.T, ops.sum(m * m)

    w, g, m = rng.normal(size=300_001), rng.normal(size=300_001), rng.normal(size=(301, 203))
    new, product, squares = compiled(step, matrices="m")(w, g, m)
    close(new, w - g / np.linalg.norm(g))
    close(product, np.tanh(m) @ m.T)
    close(squares, (m * m).sum(1, keepdims=True))


def test_each_example_may_have_a_matrix_of_its_own(compiled, rng):
    def products(flat, x, index):
        matrix = ops.reshape(flat, 3)
        return x @ matrix, (x @ matrix) @ matrix.T, ops.lookup(matrix, index)

    w, x, index = rng.normal(size=(4, 3, 11)), rng.normal(size=(4, 3)), np.array([2, 0, 1, 2])
    forward, back, row = compiled(products)(w.reshape(4, -1), x, index[:, None])
    close(forward, np.einsum("bi,bij->bj", x, w))
    close(back, np.einsum("bj,bij->bi", forward, w))
    close(row, w[np.arange(4), index])


def test_a_statistic_of_the_batch_can_feed_the_examples_again(compiled, rng):
    def centred_running_sum(xs):
        count = ops.sum_rows(ops.zeros_like(xs, 1) + 1)
        running = ops.scan(lambda s, x: (s + x, s + x), ops.zeros_like(ops.last(xs)), xs)[1]
        return running - ops.sum_rows(running) / count

    xs = [rng.normal(size=(n, 3)) for n in rng.integers(1, 9, 150)]
    running = np.concatenate([x.cumsum(0) for x in xs])
    close(np.concatenate(compiled(centred_running_sum)(xs)), running - running.mean(0))


def test_a_reversed_scan_starts_at_each_sequences_own_end(compiled, rng):
    def discounted(xs):
        return ops.scan(lambda s, x: (0.5 * s + x, 0.5 * s + x), 0.0, xs, reverse=True)

    xs = [rng.normal(size=(n, 1)) for n in (3, 1, 200, 4)]
    final, ys = compiled(discounted)(xs)
    for x, y, first in zip(xs, ys, final, strict=True):
        close(y[:, 0], np.array([x[t:, 0] @ 0.5 ** np.arange(len(x) - t) for t in range(len(x))]))
        close(first, y[0])


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_of_a_grid_reads_one_place_back_along_each_axis(compiled, rng, reverse):
    def paths(xs):
        def step(neighbours, x):
            total = x + neighbours[0] + neighbours[1]
            return total, total

        ys = ops.scan(step, 0.0, ops.flip(xs, 1), grid=2, reverse=reverse)[1]
        return ops.flip(ys, 1)

    xs = rng.normal(size=(60, 4, 5, 1))
    order = np.s_[:, ::-1, :] if reverse else np.s_[:, :, ::-1]
    expected = np.pad(xs[order], [(0, 0), (1, 0), (1, 0), (0, 0)])
    for i, j in np.ndindex(4, 5):
        expected[:, i + 1, j + 1] += expected[:, i, j + 1] + expected[:, i + 1, j]
    close(compiled(paths)(xs), expected[:, 1:, 1:][order])


def collatz(n, limit, keep_path=False):
    def step(state, _):
        n, count = state
        n = ops.where(n % 2, 3 * n + 1, n / 2)
        return (n, count + 1), n

    (_, count), path = ops.scan(step, (n, 0.0), steps=limit, until=lambda state: state[0] == 1)
    return path if keep_path else count


def test_a_scan_stops_each_example_when_its_condition_holds(compiled):
    starts = np.array([[2.0], [6.0], [27.0]])
    assert compiled(collatz)(starts, 50_000).ravel().tolist() == [1, 8, 111]
    assert compiled(collatz)(starts, 20).ravel().tolist() == [1, 8, 20]
    path = compiled(lambda n: collatz(n, 10, keep_path=True))(starts)
    assert path[1].ravel().tolist() == [3, 10, 5, 16, 8, 4, 2, 1, 0, 0]


def test_a_gradient_passes_through_a_scan_whose_step_takes_a_gradient(compiled, rng):
    def cost(w, u, x, steps):
        def descend(s, _):
            energy = ops.sum(s * s / 2 - ops.tanh(s) * (x @ w + ops.tanh(s) @ u))
            return s - 0.3 * ops.grad(energy, s), None

        settled, _ = ops.scan(descend, ops.zeros_like(x, 4), steps=steps)
        total = ops.sum_rows(ops.sum(settled**2))
        return total, ops.grad(total, (w, u, x))

    arrays = rng.normal(size=(3, 4)), 0.2 * rng.normal(size=(4, 4)), rng.normal(size=(5, 3))
    function = compiled(cost, matrices=["w", "u"])
    for array, gradient in zip(arrays, function(*arrays, 6)[1], strict=True):
        close(gradient, finite_differences(lambda: function(*arrays, 6)[0].item(), array), 1e-7)


def test_a_gradient_of_a_gradient_passes_through_a_scan(compiled, rng):
    def penalty(u, table, xs, tokens):
        def step(h, x):
            return ops.tanh(h @ u + x), None

        h, _ = ops.scan(step, np.zeros(2), xs + ops.lookup(table, tokens))
        slopes = ops.grad(ops.sum(h), (u, table))
        total = sum(ops.sum(ops.sum_rows(slope**2)) for slope in slopes)
        return total, ops.grad(total, (u, table))

    u, table = rng.normal(size=(2, 2)), rng.normal(size=(3, 2))
    data = [rng.normal(size=(n, 2)) for n in (4, 2)], [rng.integers(3, size=(n, 1)) for n in (4, 2)]
    function = compiled(penalty, matrices=["u", "table"])
    for array, gradient in zip((u, table), function(u, table, *data)[1], strict=True):
        close(
            gradient, finite_differences(lambda: function(u, table, *data)[0].item(), array), 1e-6
        )


def test_slopes_at_kinks_are_the_documented_ones(compiled):
    def slopes(x):
        functions = ops.relu(x), ops.clip(x, 0, 1), ops.softplus(x), ops.max(x)
        return tuple(ops.grad(y, x) for y in functions)

    relu, clip, softplus, peak = compiled(slopes)(np.array([0.0, 1.0, 1.0, -1.0]))
    assert (relu.tolist(), clip.tolist()) == ([0, 1, 1, 0], [1, 1, 1, 0])
    assert (softplus[0], peak.tolist()) == (0.5, [0, 0.5, 0.5, 0])


def test_rows_picks_examples_and_keeps_their_noise(compiled, rng):
    function = compiled(lambda xs: (ops.last(xs + ops.uniform(xs)), ops.sum_rows(xs)))
    xs = [rng.normal(size=(n, 2)) for n in (2, 5, 3, 4)]
    (whole, _), (picked, total) = function(xs, seed=(1, 2)), function(xs, seed=(1, 2), rows=[3, 1])
    close(picked, whole * np.array([[0], [1], [0], [1]]))
    close(total, xs[3].sum(0) + xs[1].sum(0))
    assert not np.any(function(xs, seed=(2, 1))[0] == whole)


def test_noise_is_uniform_and_unrelated_along_every_axis(compiled):
    first, second, normal = compiled(lambda x: (ops.uniform(x), ops.uniform(x), ops.normal(x)))(
        np.zeros((40, 40, 40))
    )
    counts = np.histogram(first, 10, (0, 1))[0]
    assert abs(counts - 6400).max() < 4 * 76
    for other in second, *(np.roll(first, 1, axis) for axis in range(3)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.016
    assert abs(normal.mean()) < 0.016
    assert abs(normal.std() - 1) < 0.012


def test_windows_on_one_table_may_overlap(compiled):
    table = np.arange(10.0)[:, None]
    windows = tectum.Sequences(table, tectum.Layout([3, 4, 2], starts=[0, 1, 8], total=10))
    assert compiled(ops.sum_steps)(windows).ravel().tolist() == [3, 10, 17]
    with pytest.raises(tectum.DataError, match="overlap"):
        compiled(ops.tanh)(windows)


@pytest.mark.parametrize("index", [3, -1, 0.5, np.nan, 1e30])
def test_an_index_outside_its_table_is_an_error(compiled, index):
    function = compiled(lambda i: ops.lookup(np.eye(3), i))
    with pytest.raises(tectum.DataError, match="whole number from 0 to 2"):
        function(np.array([[1.0], [index]]))
    assert function(np.array([[2.0]])).tolist() == [[0, 0, 1]]


def test_numbers_and_sizes_are_not_compiled_in():
    traces = []

    def scaled(x, rate, steps):
        traces.append(x)
        return ops.scan(lambda s, _: (rate * s, None), x, steps=steps)[0]

    function = tectum.compile(scaled, "numpy")
    assert function(np.ones((2, 1)), 2.0, 3).tolist() == [[8], [8]]
    assert function(np.ones((1, 1)), 3, 2).tolist() == [[9]]
    assert len(traces) == 1


def test_out_is_filled_unless_it_is_unfit():
    function, x = tectum.compile(lambda x: x + 1, "numpy"), np.zeros(4, np.float32)
    out = np.empty_like(x)
    assert function(x, out=out) is out
    assert out.tolist() == [1] * 4
    for unfit, reason in (x[:], "overlap"), (np.empty(4), "float32"), (out[:3], "shape"):
        with pytest.raises(tectum.DataError, match=reason):
            function(x, out=unfit)


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        ((np.ones((2, 1)), np.ones((3, 1))), {}, "a has 2 and b has 3"),
        (([np.ones((2, 1))], [np.ones((3, 1))]), {}, "differ in length"),
        ((np.ones((2, 1)), 1), {"rows": [2]}, "from 0 to 1"),
        ((np.ones((2, 1)), 1), {"rows": [-1]}, "from 0 to 1"),
        ((np.ones((2, 1)), 1), {"seed": 0.5}, "whole number"),
        ((np.ones((2, 1)), "one"), {}, "real numbers"),
        (([np.ones((0, 1))], 1), {}, "empty"),
        ((np.ones((2, 0, 1)), 1), {}, "empty"),
        ((tectum.Sequences(np.ones((3, 1)), tectum.Layout([5])), 1), {}, "shape"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(compiled, arguments, options, reason):
    with pytest.raises(tectum.DataError, match=reason):
        compiled(lambda a, b: a + b)(*arguments, **options)


def nested_scans(xs):
    def step(s, x):
        return ops.scan(lambda t, _: (t + 1, None), s, steps=2)[0], None

    return ops.scan(step, 0.0, xs)[0]


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x if x > 0 else -x, "ops.where"),
        (lambda x: x if x == 0 else -x, "ops.where"),
        (lambda x: max(x, 0), "ops.maximum"),
        (lambda x: x + x[:2], r"\(batch, time, 3\) and \(batch, time, 2\)"),
        (lambda x: x @ np.ones((2, 2)), "2 rows"),
        (lambda x: ops.split(x, 2), "equal parts"),
        (lambda x: x[3], "no run of columns"),
        (lambda x: ops.last(ops.last(x)), "needs sequences"),
        (nested_scans, "do not nest"),
        (lambda x: ops.scan(lambda s, x: (ops.last(s + x[0]), None), 0.0, x)[0], "later steps"),
        (lambda x: ops.scan(lambda s, x: s, 0.0, x), r"returns \(state, y\)"),
    ],
)
def test_what_has_no_meaning_as_a_graph_is_explained(function, advice):
    with pytest.raises(tectum.TraceError, match=advice):
        tectum.compile(function, "numpy")(np.ones((2, 4, 3)))


def test_a_bound_call_sees_its_buffers_change_and_still_checks_rows(backend):
    function = tectum.compile(lambda x: 2 * x, backend)
    x, out = (function.backend.asarray(np.ones((3, 1)), function.dtype) for _ in range(2))
    bound = function.bind(x, out=out)
    bound([0])
    x[...] = 5
    bound([2])
    assert function.backend.to_numpy(out).ravel().tolist() == [2, 1, 10]
    with pytest.raises(tectum.DataError, match="from 0 to 2"):
        bound([3])


def _halves_swapped(a, b, n):
    half = a.width // 2
    return ops.concat(a[half:], a[:half]), b + n, n + 1


def _folded(a, b, n):
    matrix = ops.reshape(a, 2)
    return ops.concat(ops.reshape(matrix * n, 1)[:-1], n), b - ops.sum(a), ops.max(b)


@pytest.mark.parametrize("width", [6, 2**17])
@pytest.mark.parametrize(
    "step",
    [
        lambda a, b, n: (a + b, a * b, n),
        lambda a, b, n: (b, a, n * 2),
        lambda a, b, n: (a * (n + 1), b / ops.sum(b * b), n + 1),
        _halves_swapped,
        _folded,
    ],
)
def test_an_update_in_place_gives_what_fresh_results_would(backend, step, width):
    rng, dtype = np.random.default_rng(0), np.dtype(float)
    expected = tuple(rng.normal(size=size) for size in (width, width, 1))
    ours, oracle = (tectum.compile(step, one, dtype=dtype) for one in (backend, "numpy"))
    kept = tuple(ours.backend.asarray(one.copy(), dtype) for one in expected)
    update = ours.bind(*kept, out=kept)
    for _ in range(2):
        update()
        expected = oracle(*expected)
    for buffer, values in zip(kept, expected, strict=True):
        np.testing.assert_allclose(ours.backend.to_numpy(buffer), values, rtol=1e-9, atol=1e-9)


def test_only_shared_values_are_updated_in_place():
    rows = np.zeros((3, 2), np.float32)
    with pytest.raises(tectum.DataError, match="Only a shared vector or matrix"):
        tectum.compile(lambda x: x + 1, "numpy")(rows, out=rows)
