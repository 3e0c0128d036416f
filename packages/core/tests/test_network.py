"""Network, with layers that are defined here, on every installed backend."""

import copy
from dataclasses import dataclass

import numpy as np
import pytest

import tectum
from tectum import ops
from tectum.testing import check_gradient, check_layer


@dataclass(frozen=True)
class Janet(tectum.Layer):
    units: int

    def step(self, scope, x):
        c = scope.state("c", self.units)
        forget, new = scope.dense("gates", x, c, units=self.units, parts=2)
        keep = ops.sigmoid(forget + scope.parameter("peephole", self.units, 0.3) * c)
        return scope.update(c, keep * c + (1 - keep) * ops.tanh(new))


def janet_by_hand(p, x):
    c, ys = np.zeros(len(p["0.peephole"])), []
    for x_t in x:
        drive = x_t @ p["0.gates.weight0"] + c @ p["0.gates.weight1"] + p["0.gates.bias"]
        forget, new = np.split(drive, 2)
        keep = 1 / (1 + np.exp(-forget - p["0.peephole"] * c))
        c = keep * c + (1 - keep) * np.tanh(new)
        ys.append(c)
    return np.array(ys)


class Step(tectum.Layer):
    def __init__(self, function):
        self.function = function

    def step(self, scope, x):
        return self.function(scope, x)


@pytest.fixture
def net(backend):
    return tectum.Network(3, [Janet(5)], backend=backend, dtype="float64")


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(4, 6, 3))


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-13)


def test_a_cell_computes_its_equations(net, x):
    ragged = [x[0, :2], x[1], x[2, :1]]
    for ours, sequence in zip([*net(x), *net(ragged)], [*x, *ragged], strict=True):
        close(ours, janet_by_hand(net.named_parameters, sequence))


def test_a_cell_keeps_the_contract(backend):
    check_layer(Janet(4), backend=backend)


def test_the_gradient_check_notices_a_wrong_gradient(x):
    def wrong(scope, x):
        return ops.stop_gradient(x) * scope.parameter("gain", 3, 1.0)

    with pytest.raises(AssertionError, match=r"gradient of x\[0\]"):
        check_gradient(tectum.Network(3, [Step(wrong)], backend="numpy", dtype="float64"), x)


def test_every_call_sees_the_current_parameters(net, x):
    net(x)
    net.named_parameters["0.gates.weight1"][...] *= 2
    close(net(x)[0], janet_by_hand(net.named_parameters, x[0]))


def test_a_pullback_may_be_called_late_and_twice(net, x):
    dy = np.ones((4, 6, 5))
    expected = net.vjp(x, wrt=("parameters", "x"))[1](dy)
    y, pullback = net.vjp(x, wrt=("parameters", "x"))
    for array in x, y, net.parameters:
        array += 1
    net.vjp(x, wrt=("parameters", "x"))[1](dy)
    for scale in 1, 2:
        for ours, theirs in zip(pullback(scale * dy), expected, strict=True):
            close(ours, scale * theirs)


def test_a_state_carries_a_sequence_and_its_gradient_across_calls(net, x):
    (head, state), pull_head = net.vjp(x[:, :2], return_state=True)
    tail, pull_tail = net.vjp(x[:, 2:], state=state, wrt=("parameters", "state"))
    whole, pull_whole = net.vjp(x)
    close(np.concatenate([head, tail], 1), whole)
    from_tail, dstate = pull_tail(tail)
    close(pull_head(head, dstate) + from_tail, pull_whole(whole))


def test_a_stream_gives_the_steps_of_a_sequence(net, x):
    stream = net.stream()
    close(np.stack([stream(step) for step in x.swapaxes(0, 1)], 1), net(x))
    net.parameters *= 2
    stream.reset()
    close([stream(step) for step in x[0]], net(x)[0])


def test_a_stream_refuses_a_bad_step_and_keeps_its_state(net, x):
    stream = net.stream()
    for step in x[0, :3]:
        stream(step)
    with pytest.raises(tectum.DataError, match=r"x\[1\] is NaN"):
        stream([0, np.nan, 0])
    with pytest.raises(tectum.DataError, match="reset"):
        stream(x[0])
    close(stream(x[0, 3]), net(x)[0, 3])


def test_each_row_of_a_stream_may_have_its_own_weights_and_retire(net, x):
    population = np.random.default_rng(1).normal(size=(4, net.parameters.size))
    stream, ys = net.stream(parameters=population), []
    for t in range(6):
        ys.append(stream(x[:, t]))
        stream.retire([1] if t == 2 else [])
    expected = np.array(
        [janet_by_hand(net.name_parameters(p), row) for p, row in zip(population, x, strict=True)]
    )
    expected[1, 3:] = 0
    close(np.stack(ys, 1), expected)


def test_a_name_used_again_shares_weights_but_not_state(backend, x):
    def twice(scope, x):
        return scope.apply("cell", Janet(3), scope.apply("cell", Janet(3), x))

    shared, once = (
        tectum.Network(3, [layer], backend=backend) for layer in (Step(twice), Janet(3))
    )
    assert (shared.parameters.size, shared.state_size) == (once.parameters.size, 6)
    np.testing.assert_allclose(shared(x), once(once(x)), atol=1e-6)


def test_a_side_input_reaches_a_deep_layer_and_has_a_gradient(backend, x):
    timed = Step(lambda scope, x: x * scope.input("time"))
    net, times = tectum.Network(3, [Step(lambda _, x: 2 * x), timed], backend=backend), x[..., 0]
    y, pullback = net.vjp(x, side={"time": times}, wrt="time")
    np.testing.assert_allclose(y, 2 * x * times[..., None], rtol=1e-6)
    np.testing.assert_allclose(pullback(np.ones_like(y))[..., 0], 2 * x.sum(2), atol=1e-5)
    np.testing.assert_allclose(net.stream()(x[0, 0], side={"time": 3}), 6 * x[0, 0], rtol=1e-6)
    with pytest.raises(tectum.DataError, match="time"):
        net(x)


def test_masks_are_drawn_only_in_training(backend, x):
    drop = Step(lambda scope, x: x * ops.bernoulli(x, 0.5) if scope.training else x)
    net = tectum.Network(3, [drop], backend=backend, dtype="float64")
    close(net(x), x)
    masked = net(x, training=True, seed=1)
    assert 0.3 < np.mean(masked == 0) < 0.7
    close(net.vjp(x, training=True, seed=1)[0], masked)


def test_strided_read_only_and_integer_arrays_just_work(net, x):
    whole = np.round(3 * x)
    frozen = whole.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + whole.tobytes(), float, offset=1).reshape(x.shape)
    forms = frozen, unaligned, np.asfortranarray(whole), whole.astype(">i2"), whole.tolist()
    for form in *forms, whole.repeat(2, 1)[:, ::2]:
        close(net(form), net(whole))


def test_an_empty_batch_gives_an_empty_result_and_no_gradient(net):
    y, pullback = net.vjp(np.empty((0, 6, 3)))
    assert y.shape == (0, 6, 5)
    assert not pullback(y).any()


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        (np.ones((2, 4, 2)), r"takes 3 inputs.*\(2, 4, 2\)"),
        (np.ones(3), r"takes 3 inputs.*\(3,\)"),
        (np.ones((2, 2, 2, 3)), r"takes 3 inputs.*\(2, 2, 2, 3\)"),
        (np.ones((4, 3)), "rows that form no sequences"),
        ([np.ones((2, 3)), np.ones((2, 4))], r"x\[1\] has shape \(2, 4\)"),
        ([np.ones((2, 3)), np.ones((0, 3))], "Sequence 1 is empty"),
        (
            [np.ones((2, 3)), [[0, 0, 0], [0, 0, np.nan], [0, 0, 0]]],
            "sequence 1, step 1, column 2 is NaN",
        ),
        (np.full((1, 1, 3), -np.inf), "infinite"),
        (np.ones((1, 1, 3), complex), "real numbers"),
        (None, "real numbers"),
    ],
)
def test_bad_inputs_are_refused_with_what_was_expected(net, x, reason):
    with pytest.raises(tectum.DataError, match=reason):
        net(x)


def test_a_pullback_refuses_a_gradient_of_another_shape(net, x):
    y, pullback = net.vjp(x)
    with pytest.raises(tectum.DataError, match=r"dy must be \(4, 6, 5\), not \(6, 4, 5\)"):
        pullback(y.swapaxes(0, 1))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda scope, x: scope.state("h", 3) + x, "never set"),
        (lambda scope, x: scope.update(scope.state("h", 2), x), "width 2"),
        (lambda scope, x: scope.update(x, x), "scope.state returned"),
        (lambda scope, x: scope.dense("d", x, units=0), "above 0"),
        (lambda scope, x: scope.parameter("p", 3) + scope.parameter("p", 1), "now asked for"),
        (lambda scope, x: (x, x), "one traced row"),
    ],
)
def test_mistakes_in_a_layer_are_explained(function, reason):
    with pytest.raises(tectum.TectumError, match=reason):
        tectum.Network(3, [Step(function)], backend="numpy")


def test_a_layer_that_needs_whole_sequences_cannot_be_streamed():
    backwards = Step(lambda scope, x: scope.apply("cell", Janet(2), x, reverse=True))
    with pytest.raises(tectum.TraceError, match="whole sequences"):
        tectum.Network(3, [backwards], backend="numpy").stream()


def test_a_copy_has_weights_of_its_own(backend, x):
    net = tectum.Network(3, [Janet(5)], backend=backend)
    expected, twin = net(x), copy.deepcopy(net)
    net.named_parameters["0.peephole"][...] = 9
    close(twin(x), expected)


def test_the_seed_fixes_the_first_weights():
    a, b, c = (tectum.Network(3, [Janet(2)], seed=seed).parameters for seed in (1, 1, 2))
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)
