"""Values and gradients against PyTorch's own modules, and against equations written apart."""

import functools

import numpy as np
import pytest
import torch

import tectum
from benchmarks.peer_cells import CELLS, run_jax, run_torch

# Each spec, with the settings that the oracle cannot tell from the parameters.
CASES = {
    "lstm(4)": {},
    "lstm(4, peepholes=True)": {},
    "lstm(4, forget_gate=False, peepholes=True)": {"forget_gate": False},
    "multicell_lstm(4, 1, peepholes=True)": {},
    "multicell_lstm(6, 2)": {},
    "multicell_lstm(6, 3, peepholes=True)": {},
    "coupled_lstm(4)": {},
    "coupled_lstm(4, peepholes=True)": {},
    "zoneout_lstm(4, peepholes=True)": {},
    "zoneout_lstm(4, cell_rate=0.1, hidden_rate=0.3)": {"cell_rate": 0.1, "hidden_rate": 0.3},
    "projected_lstm(5, 2, peepholes=True)": {},
    "layernorm_lstm(4)": {},
    "layernorm_lstm(1, epsilon=0.1)": {"epsilon": 0.1},
    "mogrifier_lstm(4)": {},
    "mogrifier_lstm(4, 2, peepholes=True)": {},
    "phased_lstm(4, open_ratio=0.6, max_period=3, peepholes=True)": {"open_ratio": 0.6},
    "gru(4)": {},
    "gru(4, reset_after=True)": {},
    "mgu(4)": {},
    "janet(4)": {},
    "janet(4, beta=-0.5)": {"beta": -0.5},
    "rnn(4)": {},
    "rnn(4, 'relu')": {"activation": "relu"},
}
ONE_OF_EACH = list({tectum.Spec.parse(spec).name: spec for spec in CASES}.values())


def oracle(spec):
    return CELLS[tectum.Spec.parse(spec).name].using(**CASES[spec])


def sample(net, rng, shape=(3, 6)):
    """Inputs, and irregular time stamps if the network reads them."""
    side = {name: rng.exponential(size=(*shape, 1)).cumsum(1) for name in net.side_inputs}
    return rng.normal(size=(*shape, net.inputs)), side


@pytest.mark.parametrize("spec", CASES)
def test_cell_matches_its_equations_under_autograd(spec, shaken, rng, assert_matches_autograd):
    net = shaken(spec)
    assert_matches_autograd(net, functools.partial(run_torch, oracle(spec)), *sample(net, rng))


@pytest.mark.parametrize("spec", ONE_OF_EACH)
def test_cell_keeps_the_layer_contract(spec):
    tectum.testing.check_layer(spec, inputs=2)


@pytest.mark.parametrize("spec", ONE_OF_EACH)
def test_streamed_and_reloaded_cell_gives_the_same_outputs(spec, shaken, rng, tmp_path):
    net = shaken(spec)
    x, side = sample(net, rng)
    net.save(tmp_path / "cell.safetensors")
    stream = tectum.load(tmp_path / "cell.safetensors").stream()
    steps = [stream(x[:, t], side={k: v[:, t] for k, v in side.items()}) for t in range(6)]
    np.testing.assert_allclose(np.stack(steps, 1), net(x, side=side), atol=1e-12)


@pytest.mark.parametrize("spec", ONE_OF_EACH)
def test_peers_agree_in_torch_and_jax_with_products_lifted_or_not(spec, shaken, rng):
    pytest.importorskip("jax")
    net = shaken(spec)
    x, side = sample(net, rng)
    expected = net(x, side=side)
    for run, convert, lift in (run_torch, torch.tensor, False), (run_jax, np.float32, True):
        weights, given = (
            {name: convert(array) for name, array in arrays.items()}
            for arrays in (net.named_parameters, {"x": x, **side})
        )
        actual = run(oracle(spec), weights, lift=lift, **given)
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-4)


def one_bias(name):
    return {
        "weight_ih": f"{name}.weight0",
        "weight_hh": f"{name}.weight1",
        "bias_ih": f"{name}.bias",
    }


TWO_BIASES = {
    "weight_ih": "input.weight0",
    "bias_ih": "input.bias",
    "weight_hh": "recurrent.weight0",
    "bias_hh": "recurrent.bias",
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("spec", "kind", "settings", "names"),
    [
        ("lstm(5)", torch.nn.LSTM, {}, one_bias("gates")),
        ("gru(5, reset_after=True)", torch.nn.GRU, {}, TWO_BIASES),
        ("rnn(5)", torch.nn.RNN, {}, one_bias("hidden")),
        ("rnn(5, 'relu')", torch.nn.RNN, {"nonlinearity": "relu"}, one_bias("hidden")),
        (
            "projected_lstm(5, 2)",
            torch.nn.LSTM,
            {"proj_size": 2},
            {**one_bias("gates"), "weight_hr": "projection.weight0"},
        ),
    ],
)
def test_cell_matches_the_pytorch_module(
    spec, kind, settings, names, seed, shaken, assert_matches_autograd
):
    module = kind(3, 5, batch_first=True, dtype=torch.float64, **settings)

    def run(weights, x):
        theirs = {f"{name}_l0": weights[f"0.{ours}"].t() for name, ours in names.items()}
        theirs.setdefault("bias_hh_l0", torch.zeros_like(module.bias_hh_l0))
        return torch.func.functional_call(module, theirs, (x,))[0]

    x = np.random.default_rng(seed).normal(size=(4, 9, 3))
    assert_matches_autograd(shaken(spec, seed=seed), run, x)


def test_phased_lstm_leaks_in_training(shaken, rng, assert_matches_autograd):
    net = shaken("phased_lstm(8, leak=0.2, max_period=3)")
    run = functools.partial(run_torch, CELLS["phased_lstm"].using(leak=0.2))
    assert_matches_autograd(net, run, *sample(net, rng, (4, 20)), training=True)


def test_zoneout_in_training_keeps_or_replaces_each_unit_at_its_rate(shaken, rng):
    nets = shaken("zoneout_lstm(8, cell_rate=0.6, hidden_rate=0.2)"), shaken("lstm(8)")
    x, state = rng.normal(size=(500, 1, 3)), rng.normal(size=(500, 16))
    old = nets[0].name_states(state)
    zoned, plain = (
        net.name_states(net(x, state=state, return_state=True, training=True)[1]) for net in nets
    )
    kept = {name: np.isclose(zoned[name], old[name], 0, 1e-12) for name in old}
    for name, rate in ("0.c", 0.6), ("0.h", 0.2):
        np.testing.assert_allclose(
            zoned[name], np.where(kept[name], old[name], plain[name]), 0, 1e-12
        )
        assert kept[name].mean() == pytest.approx(rate, abs=0.03)
    assert (kept["0.c"] & kept["0.h"]).mean() == pytest.approx(0.6 * 0.2, abs=0.03)


def test_predicting_never_samples_a_mask(shaken, rng):
    net, x = shaken("zoneout_lstm(4)"), rng.normal(size=(2, 8, 3))
    before = net(x, seed=1)
    assert not np.allclose(net(x, training=True, seed=1), net(x, training=True, seed=2))
    np.testing.assert_array_equal(net(x, seed=2), before)
