import numpy as np
import pytest
import torch
import torch.nn.functional as functional
from scipy.special import expit

import tectum
import tectum_nn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2, 5, 4))
A, B = X[..., :2], X[..., 2:]
CELL = "feedback(dense(2, tanh), 2)"

SPECS = [
    "dense(3, tanh)",
    "dense(2, 'relu', bias=False)",
    "embedding(5, 2)",
    "dropout(0.3)",
    "layer_norm",
    "stack(elu, gelu, silu, softplus, softsign, sigmoid, leaky_relu(0.1), softmax(blocks=2))",
    "parallel(product, gate, double_gate, switch, identity, slice(1, 3))",
    "parallel(last, mean, ends)",
    "parallel(dense(2), delay(2), merge='concat')",
    "residual(dense(4))",
    f"shared({CELL}, times=2, parts=2)",
    f"bidirectional({CELL}, merge='product')",
    f"bidirectional(stack({CELL}, mean), shared=True)",
    "feedback(stack(dense(3, tanh), dense(2)), 2, steps=2)",
    "mixture(2, targets=2)",
]


def network(*layers, inputs=4):
    return tectum.Network(inputs, list(layers), backend="numpy", dtype="float64")


@pytest.mark.parametrize("spec", SPECS)
def test_layer_keeps_the_contract(spec):
    tectum.testing.check_layer(spec, inputs=4)


def test_every_layer_is_built_again_from_its_saved_spec():
    for spec in SPECS:
        layer = tectum.layers.build(spec)
        assert tectum.layers.build(str(tectum.layers.spec_of(layer))) == layer


@pytest.mark.parametrize(
    ("spec", "function"),
    [
        ("tanh", torch.tanh),
        ("sigmoid", torch.sigmoid),
        ("relu", torch.relu),
        ("elu", functional.elu),
        ("gelu", lambda x: functional.gelu(x, approximate="tanh")),
        ("silu", functional.silu),
        ("softplus", functional.softplus),
        ("softsign", functional.softsign),
        ("leaky_relu(0.2)", lambda x: functional.leaky_relu(x, 0.2)),
        ("softmax", lambda x: x.softmax(-1)),
        ("softmax(blocks=2)", lambda x: x.reshape(2, 5, 2, 2).softmax(-1).reshape(x.shape)),
        ("layer_norm", lambda x: functional.layer_norm(x, (4,))),
    ],
)
def test_layer_agrees_with_torch(spec, function):
    np.testing.assert_allclose(network(spec)(X), function(torch.tensor(X)), atol=1e-12)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("product", A * B),
        ("gate", expit(A) * B),
        ("double_gate", np.dstack([expit(A) * B, expit(-A) * B])),
        ("switch", np.dstack([expit(X), expit(-X)])),
        ("slice(-2)", B),
        ("residual(tanh)", X + np.tanh(X)),
        ("parallel(slice(0, 2), slice(2), merge='mean')", (A + B) / 2),
        ("parallel(slice(0, 2), slice(2), merge='product')", A * B),
        ("delay(3)", np.pad(X, [(0, 0), (3, 0), (0, 0)])[:, :5]),
        ("dropout(0.9)", X),
    ],
)
def test_layer_computes_its_formula(spec, expected):
    np.testing.assert_allclose(network(spec)(X), expected, atol=1e-12)


def test_pooling_respects_each_length():
    ragged = [X[0, :2], X[1]]
    expected = [[*one[-1], *one.mean(0), *one[-1], *one[0]] for one in ragged]
    np.testing.assert_allclose(network("parallel(last, mean, ends)")(ragged), expected)


def test_mean_goes_on_from_a_state():
    pool = network("mean")
    _, state = pool(X[:, :2], return_state=True)
    np.testing.assert_allclose(pool(X[:, 2:], state=state), X.mean(1))


def test_pooling_inside_bidirectional_follows_each_direction():
    np.testing.assert_allclose(network("bidirectional(last)")(X), np.hstack([X[:, -1], X[:, 0]]))
    np.testing.assert_allclose(network("bidirectional(mean)")(X), np.tile(X.mean(1), 2))


def test_bidirectional_feedback_is_a_bidirectional_torch_rnn():
    ours, theirs = network(f"bidirectional({CELL})"), torch.nn.RNN(4, 2, bidirectional=True)
    theirs = theirs.double().requires_grad_(False)
    named = ours.named_parameters
    for direction, suffix in ("forward", "l0"), ("backward", "l0_reverse"):
        w_ih, w_hh, b_ih, b_hh = (
            getattr(theirs, f"{name}_{suffix}")
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        named[f"0.{direction}.layer.linear.weight0"][...] = torch.hstack([w_ih, w_hh]).T
        named[f"0.{direction}.layer.linear.bias"][...] = b_ih + b_hh
    ragged = [X[0, :3], X[1]]
    for sequence, output in zip(ragged, ours(ragged), strict=True):
        np.testing.assert_allclose(output, theirs(torch.tensor(sequence))[0], atol=1e-12)


def test_feedback_reads_its_output_of_some_steps_ago():
    add = network("feedback(parallel(slice(0, 1), slice(1), merge='sum'), 1, steps=2)", inputs=1)
    assert add(np.ones((1, 5, 1))).ravel().tolist() == [1, 1, 2, 2, 3]


def test_shared_uses_one_matrix_everywhere():
    shared = network("shared(dense(2, bias=False), times=2, parts=2)")
    w = shared.parameters.reshape(2, 2)
    np.testing.assert_allclose(shared(X), np.dstack([A @ w @ w, B @ w @ w]))


def test_wiring_streams_as_it_runs_whole():
    wired = network(f"stack(residual(delay(2)), parallel({CELL}, dense(1)))")
    stream = wired.stream()
    steps = [np.array(stream(X[:, t])) for t in range(5)]
    np.testing.assert_allclose(np.stack(steps, 1), wired(X), atol=1e-12)


def test_embedding_looks_up_each_column_and_refuses_other_indices():
    embed = network("embedding(5, 3)", inputs=2)
    table = embed.named_parameters["0.table"]
    np.testing.assert_array_equal(embed([[4, 0]]), [[*table[4], *table[0]]])
    with pytest.raises(tectum.DataError, match="from 0 to 4"):
        embed([[5, 0]])


def test_dropout_keeps_the_mean_in_training():
    dropped = network("dropout(0.25)")(np.ones((5000, 4)), training=True)
    np.testing.assert_allclose(np.unique(dropped), [0, 4 / 3])
    assert dropped.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("dense(0)", "units must be a whole number above 0"),
        ("dense(2.5)", "units must be a whole number above 0"),
        ("dense(2, 'tan')", "Did you mean 'tanh'"),
        ("dense(2, 3)", "takes a layer"),
        ("dense(2, bias='no')", "bias must be True or False"),
        ("dropout(1)", "rate must be .* below 1"),
        ("embedding(100000000, 2)", "at most 16777216"),
        ("stack()", "one layer or more"),
        ("parallel(tanh, merge='max')", "merge must be 'concat'"),
        ("parallel(last, tanh)", "pooled"),
        ("residual(dense(1))", r"equal widths for a sum, and has \[4, 1\]"),
        ("shared(dense(4))", "times= or parts="),
        ("slice(2, 5)", "has 4 columns"),
        ("feedback(dense(3), 2)", "its layer gives 3"),
        ("feedback(stack(dense(2), last), 2)", "cannot pool"),
    ],
)
def test_bad_layer_is_refused_with_the_cause(spec, message):
    with pytest.raises(tectum.TectumError, match=message):
        network(spec)


def test_objects_and_specs_name_the_same_layers():
    stack = tectum_nn.Stack(tectum_nn.Dense(3, "tanh"), "last")
    assert stack == tectum.layers.build("stack(dense(3, tanh), last)")
