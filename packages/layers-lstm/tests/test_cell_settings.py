"""Identities between cells, published parameter counts, first values and refused settings."""

import numpy as np
import pytest

import tectum
from tectum_layers_lstm import LSTM, MDLSTM


def count(inputs, layer):
    return tectum.Network(inputs, [layer], backend="numpy").parameters.size


@pytest.mark.parametrize("peepholes", [False, True])
@pytest.mark.parametrize(
    "spec",
    ["zoneout_lstm(4, cell_rate=0, hidden_rate=0)", "mogrifier_lstm(4, 0)", "multicell_lstm(4, 4)"],
)
def test_cell_at_its_limit_is_the_lstm(spec, peepholes, shaken, rng):
    net = shaken(tectum.layers.build(spec, peepholes=peepholes))
    lstm, x = shaken(LSTM(4, peepholes=peepholes)), rng.normal(size=(2, 7, 3))
    assert list(net.named_parameters) == list(lstm.named_parameters)
    for training in False, True:
        np.testing.assert_allclose(net(x, training=training), lstm(x), atol=1e-13)


@pytest.mark.parametrize(
    ("channels", "cells", "blocks", "published"),
    [(3, 3, 3, 93), (3, 3, 1, 51), (5, 5, 5, 245), (5, 9, 1, 225), (5, 8, 2, 236), (5, 6, 1, 138)],
)
def test_recall_networks_have_the_published_sizes(channels, cells, blocks, published):
    readout = cells * channels
    assert count(channels, f"multicell_lstm({cells}, {blocks})") + readout == published


def test_small_lstm_has_76_parameters_and_40_without_its_self_connection():
    net, readout = tectum.Network(2, ["lstm(3)"], backend="numpy"), 3 + 1
    assert net.parameters.size + readout == 76
    assert net.parameters.size - net.named_parameters["0.gates.weight1"].size + readout == 40


def test_two_unit_mdlstm_has_the_published_32_parameters():
    assert count(1, "mdlstm(2, bias=False)") + 2 == 32


@pytest.mark.parametrize(
    ("spec", "gates", "more"),
    [
        ("lstm(6, peepholes=True)", 4, 3 * 6),
        ("lstm(6, forget_gate=False, peepholes=True)", 3, 2 * 6),
        ("coupled_lstm(6, peepholes=True)", 3, 2 * 6),
        ("zoneout_lstm(6)", 4, 0),
        ("projected_lstm(6, 2)", 4, 48 - 144 + 2 * 6),
        ("layernorm_lstm(6)", 4, 10 * 6),
        ("mogrifier_lstm(6, 3)", 4, 3 * 5 * 6),
        ("phased_lstm(6)", 4, 2 * 6),
        ("gru(6)", 3, 0),
        ("gru(6, reset_after=True)", 3, 3 * 6),
        ("mgu(6)", 2, 0),
        ("janet(6)", 2, 0),
        ("rnn(6)", 1, 0),
    ],
)
def test_parameter_count_follows_the_formula(spec, gates, more):
    assert count(5, spec) == gates * 6 * (5 + 6 + 1) + more


def test_janet_and_phased_lstm_start_with_the_time_scales_asked_for():
    layers = ["janet(200, horizon=51)", "phased_lstm(200, min_period=2, max_period=50)"]
    first = tectum.Network(1, layers, backend="numpy").named_parameters
    for logs, low in (first["0.gates.bias"][:200], 1), (first["1.log_period"], 2):
        assert low <= np.exp(logs.min()) < low + 1
        assert 45 < np.exp(logs.max()) <= 50


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lstm(0)", "units must be a whole number above 0, not 0"),
        ("gru(2.5)", "units must be a whole number"),
        ("mgu(True)", "units must be a whole number"),
        ("coupled_lstm(4, peepholes='no')", "peepholes must be True or False"),
        ("multicell_lstm(5, 2)", "blocks must be a divisor of cells=5"),
        ("multicell_lstm(4, 0)", "blocks must be a whole number"),
        ("zoneout_lstm(4, cell_rate=1.5)", "cell_rate must be a number from 0 to 1"),
        ("zoneout_lstm(4, hidden_rate=nan)", "hidden_rate must be"),
        ("projected_lstm(4, -1)", "projection must be"),
        ("layernorm_lstm(4, epsilon=0)", "epsilon must be"),
        ("layernorm_lstm(4, peepholes=True)", "peepholes"),
        ("mogrifier_lstm(4, -1)", "rounds must be"),
        ("phased_lstm(4, open_ratio=0)", "open_ratio must be above 0"),
        ("phased_lstm(4, min_period=500)", "at most max_period"),
        ("janet(4, horizon=1)", "horizon must be"),
        ("janet(4, beta=inf)", "beta must be a finite number"),
        ("rnn(4, 'sigmoid')", "'tanh' or 'relu'"),
        ("mdlstm(4, 40)", "dimensions must be from 1 to 8"),
    ],
)
def test_bad_setting_is_named(spec, message):
    with pytest.raises(tectum.SpecError, match=message):
        tectum.layers.build(spec)


def test_numpy_scalars_serve_as_settings():
    assert count(1, MDLSTM(np.int64(2), bias=np.False_)) == 30
