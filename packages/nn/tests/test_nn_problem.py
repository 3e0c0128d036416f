import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest

import tectum
from tectum import ops
from tectum_nn import Examples, SupervisedProblem

RNG = np.random.default_rng(0)
LENGTHS = [7, 2, 5, 3]
X = [RNG.normal(size=(length, 2)) for length in LENGTHS]
STEP_Y = [RNG.normal(size=length) for length in LENGTHS]
STEP_WEIGHTS = [RNG.random(length) for length in LENGTHS]
Y, WEIGHTS, ALL = RNG.normal(size=4), RNG.random(4), np.arange(4)


@dataclass(frozen=True)
class Cell(tectum.Layer):
    """Its initial state is trained, so windows must not replace that with zeros."""

    def step(self, scope, x):
        h = scope.state("h", 3, scope.parameter("start", 3, 0.5))
        return scope.update(h, ops.tanh(scope.dense("next", x, h, units=3)))


class ShiftedSquares(tectum.HostLoss):
    def parameter_shapes(self, outputs):
        return {"shift": (1,)}

    def value_and_gradient(self, parameters, output, target):
        error = output + parameters["shift"] - target
        return np.sum(error**2), 2 * error, {"shift": 2 * error.sum()}

    def decode(self, parameters, outputs):
        return [output + parameters["shift"] for output in outputs]


def network(*pooling, loss="squared", **options):
    return tectum.Network(2, [Cell(), *pooling, "dense(1)"], loss=loss, dtype="float64", **options)


def gradients(problem, rows=ALL, truncate=None):
    fixed = problem.parameters.copy()
    pairs = problem.gradients(lambda: fixed, rows, (0,), truncate)
    return [(loss.item(), gradient.copy()) for loss, gradient in pairs]


def assert_is_loss_and_gradient(problem, loss):
    ((value, gradient),) = gradients(problem)
    assert value == pytest.approx(loss())
    expected = tectum.testing.finite_differences(loss, problem.parameters)
    np.testing.assert_allclose(gradient, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("weights", "of_steps"),
    [
        (None, None),
        (WEIGHTS, np.repeat(WEIGHTS, LENGTHS)),
        (STEP_WEIGHTS, np.concatenate(STEP_WEIGHTS)),
    ],
)
def test_loss_is_the_weighted_mean_over_steps(weights, of_steps):
    net = network()

    def loss():
        errors = np.concatenate(net(X))[:, 0] - np.concatenate(STEP_Y)
        return np.average(errors**2, weights=of_steps)

    assert_is_loss_and_gradient(SupervisedProblem(net, (X, STEP_Y, weights)), loss)


def test_pooled_loss_is_the_weighted_mean_over_examples():
    net = network("mean")
    assert_is_loss_and_gradient(
        SupervisedProblem(net, (X, Y, WEIGHTS)),
        lambda: np.average((net(X)[:, 0] - Y) ** 2, weights=WEIGHTS),
    )


@pytest.mark.parametrize(("pooling", "y"), [((), STEP_Y), (("last",), Y)])
def test_host_loss_trains_the_network_and_its_own_parameters(pooling, y):
    net = network(*pooling, loss=ShiftedSquares())
    shift = net.named_parameters["loss.shift"]

    def loss():
        sums = [np.sum((a[..., 0] + shift - b) ** 2) for a, b in zip(net(X), y, strict=True)]
        return np.average(sums, weights=WEIGHTS)

    problem = SupervisedProblem(net, (X, y, WEIGHTS))
    assert_is_loss_and_gradient(problem, loss)
    before = loss()
    tectum.fit(problem, "adam(0.05, batch_size=3)", epochs=20)
    assert loss() < before / 2


def test_a_batch_is_the_problem_of_its_rows():
    net = network()
    ((loss, gradient),) = gradients(SupervisedProblem(net, (X, STEP_Y)), np.array([2, 1]))
    ((alone, expected),) = gradients(SupervisedProblem(net, (X[1:3], STEP_Y[1:3])), np.arange(2))
    assert loss == pytest.approx(alone)
    np.testing.assert_allclose(gradient, expected)


def test_truncation_carries_the_state_and_stops_the_gradient():
    net = network()
    windows = gradients(SupervisedProblem(net, (X, STEP_Y, STEP_WEIGHTS)), truncate=3)
    expected = np.zeros((3, net.parameters.size))
    for x, y, weights in zip(X, STEP_Y, STEP_WEIGHTS, strict=True):
        state = None
        for index, start in enumerate(range(0, len(x), 3)):
            steps = slice(start, start + 3)
            (output, state), pullback = net.vjp(x[None, steps], state=state, return_state=True)
            expected[index] += pullback(2 * weights[steps] * (output[..., 0] - y[steps]))
    expected *= 3 / np.concatenate(STEP_WEIGHTS).sum()
    np.testing.assert_allclose([gradient for _, gradient in windows], expected, atol=1e-12)


@pytest.mark.parametrize("pooling", ["last", "mean"])
def test_truncated_pooling_sees_every_step_and_learns_from_the_last_ones(pooling):
    net = network(pooling)
    problem = SupervisedProblem(net, (X, Y, WEIGHTS))
    losses, parts = zip(*gradients(problem, truncate=3), strict=True)
    expected = 0
    for x, y, weight in zip(X, Y, WEIGHTS / WEIGHTS.sum(), strict=True):
        state = net([x[:-3]], return_state=True)[1] if len(x) > 3 else None
        output, pullback = net.vjp([x[-3:]], state=state)
        expected += pullback(2 * weight * (output - y))
    assert np.mean(losses) == pytest.approx(gradients(problem)[0][0])
    np.testing.assert_allclose(np.mean(parts, axis=0), expected, atol=1e-12)


@pytest.mark.parametrize("pooling", [(), ("mean",)])
def test_truncated_training_takes_no_more_memory_for_longer_sequences(pooling):
    def peak(steps):
        net, x = network(*pooling, backend="numpy"), np.zeros((256, steps, 2))
        problem = SupervisedProblem(net, (x, np.zeros(256) if pooling else x[..., 0]))
        windows = (problem.gradients(net.parameters.copy, np.arange(256), (0,), 10) for _ in "ab")
        assert sum(1 for _ in next(windows))  # compiles
        tracemalloc.start()
        try:
            assert sum(1 for _ in next(windows))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 1.5 * peak(40)


def test_truncation_refuses_a_layer_that_reads_backwards():
    net = tectum.Network(2, ["bidirectional(delay)", "dense(1)"], loss="squared")
    with pytest.raises(tectum.SpecError, match="needs them whole"):
        tectum.fit(SupervisedProblem(net, (X, STEP_Y)), "sgd(truncate=2)", epochs=1)


def test_overlapping_windows_train_as_their_copies_do():
    series, net = RNG.normal(size=(7, 2)), network("last")
    views = tectum.Sequences(series, tectum.Layout([4] * 4, range(4), total=7))
    for truncate in None, 3:
        ours, theirs = (
            gradients(SupervisedProblem(net, (x, Y)), truncate=truncate)[0][1]
            for x in (views, views.unpack())
        )
        np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("loss", ["squared", ShiftedSquares()])
def test_black_box_scores_each_candidate_and_leaves_the_network_alone(loss):
    net = network("last", loss=loss)
    own, population = net.parameters.copy(), RNG.normal(size=(3, net.parameters.size))
    losses = SupervisedProblem(net, (X, Y)).losses(population, (0,))
    np.testing.assert_array_equal(net.parameters, own)
    for candidate, value in zip(population, losses, strict=True):
        net.parameters = candidate
        assert value == pytest.approx(np.mean((np.ravel(net(X, decode=True)) - Y) ** 2))


def test_validation_scores_held_out_data_without_dropout():
    net = network("last", "dropout")
    problem = SupervisedProblem(
        net, (X[:2], Y[:2]), validation=(X[2:], Y[2:]), metrics=lambda y: {"top": y.max()}
    )
    outputs = net(X[2:])[:, 0]
    expected = {"loss": np.mean((outputs - Y[2:]) ** 2), "top": outputs.max()}
    assert problem.validate() == pytest.approx(expected)


def spoiled(sequences, value):
    copies = [one.copy() for one in sequences]
    copies[2][3] = value
    return copies


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (Examples(spoiled(X, np.nan), STEP_Y), "x at sequence 2, step 3, column 0 is NaN"),
        (Examples(X, spoiled(STEP_Y, np.inf)), "y at sequence 2, step 3, column 0 is inf"),
        (Examples(X, STEP_Y, spoiled(STEP_WEIGHTS, -1)), "step 3, column 0 is -1.0"),
        (Examples(X, STEP_Y, np.zeros(4)), "zero everywhere"),
        (Examples(X, STEP_Y, np.ones(3)), r"weights must have shape \(4,\)"),
        (Examples(X, Y), r"y\[0\] must have shape \(7,\)"),
        (Examples(X, STEP_Y[:3]), "y has 3 sequences"),
        (Examples(X, X), "takes y of width 1, not 2"),
        (Examples(X, STEP_Y, side={"time": STEP_Y}), r"side must hold \[\]"),
        (Examples(np.ones((4, 2)), Y), "rows that form no sequences"),
        (Examples(STEP_Y, STEP_Y), "give each a column axis"),
    ],
)
def test_examples_that_do_not_fit_are_refused_with_the_cause(examples, message):
    with pytest.raises(tectum.DataError, match=message):
        SupervisedProblem(network(), examples)


@pytest.mark.parametrize("loss", ["cross_entropy", "binary_cross_entropy"])
@pytest.mark.parametrize("target", [-1, 1.5, 3])
def test_target_outside_the_range_of_its_loss_is_refused(loss, target):
    net = tectum.Network(1, ["dense(3)" if loss == "cross_entropy" else "dense(1)"], loss=loss)
    with pytest.raises(tectum.DataError, match="y at row 1"):
        SupervisedProblem(net, (np.ones((2, 1)), [0, target]))
