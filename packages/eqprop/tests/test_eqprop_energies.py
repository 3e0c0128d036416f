import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest

import tectum
from tectum import ops
from tectum_eqprop import (
    Agreement,
    Energy,
    EnergyNetwork,
    EnergyProblem,
    EqProp,
    Relaxation,
    compare_with_backprop,
)

X, Y = np.random.default_rng(0).random((5, 4)), np.array([0, 1, 2, 1, 0])


@dataclass(frozen=True)
class Smooth(Energy):
    def value(self, p, s):
        energy = 0
        for k in range(1, len(s)):
            drive = ops.tanh(s[k - 1]) @ p.weights(k - 1, k) + p.bias(k)
            energy += ops.sum(s[k] ** 2 - ops.tanh(s[k]) * drive)
        return energy


def network(energy, steps=200, step_size=None, tolerance=None, **options):
    relaxation = Relaxation(steps, steps, step_size=step_size, tolerance=tolerance)
    options = {"backend": "numpy", "dtype": "float64"} | options
    return EnergyNetwork(4, energy, 3, relaxation=relaxation, **options)


NETWORKS = {
    "hopfield": lambda **o: network("hopfield([6, 5])", step_size=0.5, steps=400, **o),
    "skips": lambda **o: network("hopfield([6, 5], skips=[(0, 2), (1, 3)])", seed=1, **o),
    "softmax": lambda **o: network("hopfield([6, 5])", loss="cross_entropy", **o),
    "resistive": lambda **o: network("resistive([6, 6], gain=3)", **o),
    "custom": lambda **o: network(Smooth([6, 5]), step_size=0.4, **o),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_the_error_falls_as_beta_one_sided_and_as_its_square_centered(name):
    net = NETWORKS[name](backend="auto")
    for estimator, order in ("one_sided", 1), ("centered", 2):
        coarse, fine = (
            compare_with_backprop(net, X, Y, beta=beta, estimator=estimator)
            for beta in (1e-3, 1e-4)
        )
        assert coarse.error() / fine.error() == pytest.approx(10**order, rel=0.15)
        assert fine.cosine("W1") > 0.999


def test_the_diagnostics_backprop_matches_finite_differences():
    net = NETWORKS["custom"]()
    found = compare_with_backprop(net, X, Y, beta=0.1).backprop["W1"][1, 2]
    costs = []
    for shift in 1e-6, -2e-6:
        net.named_parameters["W1"][1, 2] += shift
        costs.append(net.relax(X, target=Y).cost.mean())
    assert found == pytest.approx((costs[0] - costs[1]) / 2e-6, rel=1e-5)


def test_even_odd_updates_set_the_odd_layers_and_then_the_even_to_their_minima():
    net = network("hopfield(6, linear_output=True)")
    w, start = net.named_parameters, (np.full((5, 6), 0.3), np.full((5, 3), 0.2))
    hidden = np.clip(X @ w["W1"] + start[1] @ w["W2"].T, 0, 1)
    output = (hidden @ w["W2"] + 0.4 * np.eye(3)[Y]) / 1.4
    phase = net.relax(X, start, target=Y, beta=0.2, steps=1)
    np.testing.assert_allclose(np.hstack(phase.layers), np.hstack([hidden, output]), atol=1e-12)


@pytest.mark.parametrize("name", ["skips", "resistive"])
def test_exact_updates_never_raise_the_energy(name):
    net = NETWORKS[name]()
    energies = np.array([net.relax(X, steps=steps).energy for steps in range(1, 8)])
    assert np.diff(energies, axis=0).max() < 1e-12
    assert energies[-1].sum() < energies[0].sum()


def test_a_resistive_network_obeys_kirchhoff_and_learns_from_voltage_drops():
    net = network("resistive(6, gain=3)")
    c, free, inputs = net.named_parameters, net.relax(X), 3 * np.hstack([X, -X])
    hidden, output = free.layers
    balance = (inputs @ c["W1"] + output @ c["W2"].T) / (c["W1"].sum(0) + c["W2"].sum(1))
    diodes = np.hstack([balance[:, :3].clip(min=0), balance[:, 3:].clip(max=0)])
    np.testing.assert_allclose(hidden, diodes, atol=1e-10)
    np.testing.assert_allclose(output * c["W2"].sum(0), hidden @ c["W2"], atol=1e-10)
    nudged = net.relax(X, free, target=Y, beta=0.1).layers[0]
    drops = [((inputs[:, :, None] - v[:, None]) ** 2).mean(0) / 2 for v in (nudged, hidden)]
    estimate = net.estimate(X, Y, free, beta=0.1, estimator="one_sided")
    np.testing.assert_allclose(estimate["W1"], (drops[0] - drops[1]) / 0.1, atol=1e-10)
    tectum.fit(EnergyProblem(net, (X, Y)), "eqprop(rates=0.5)", epochs=1)
    assert c["W1"].min() == c["W2"].min() == 0


def test_coupled_learning_holds_the_output_between_itself_and_the_target():
    net = network("hopfield(6)")
    w, free = net.named_parameters, net.relax(X)
    held = free.output + 0.25 * (np.eye(3)[Y] - free.output)
    hidden = np.clip(X @ w["W1"] + held @ w["W2"].T, 0, 1)
    expected = (free.layers[0].T @ free.output - hidden.T @ held) / (0.25 * 5)
    estimate = net.estimate(X, Y, free, beta=0.25, estimator="coupled")
    np.testing.assert_allclose(estimate["W2"], expected, atol=1e-12)
    with pytest.raises(tectum.SpecError, match="read-out"):
        compare_with_backprop(NETWORKS["softmax"](), X, Y, beta=0.25, estimator="coupled")


@pytest.mark.parametrize("backend", ["numpy", "auto"])
def test_a_tolerance_stops_each_example_once_it_has_settled(backend):
    net = network("hopfield([6, 5])", 10_000, 0.5, 1e-4, backend=backend)
    phase = net.relax(X)
    assert 1e-6 < phase.residual.max() < 1e-4
    np.testing.assert_allclose(net(X[3:4]), phase.output[3:4], atol=1e-12)


@pytest.mark.parametrize("backend", ["numpy", "auto"])
def test_a_rule_steps_on_the_estimate_and_the_rates_scale_its_step(backend):
    net = network("hopfield(6)", 30, backend=backend)
    before = {name: array.copy() for name, array in net.named_parameters.items()}
    gradient = net.estimate(X, Y, net.relax(X), beta=0.1)
    tectum.fit(EnergyProblem(net, (X, Y)), "eqprop(rule=adam(lr=0.01), rates=(1, 0.5))", epochs=1)
    for name, g in gradient.items():
        step = 0.01 / int(name[1]) * g / (abs(g) + 1e-8)
        np.testing.assert_allclose(net.named_parameters[name], before[name] - step, atol=1e-9)


@pytest.mark.parametrize("backend", ["numpy", "auto"])
def test_memory_does_not_grow_with_the_relaxation_steps(backend):
    net = network("hopfield(200)", 20, backend=backend)
    problem, peaks = EnergyProblem(net, (X, Y)), []
    for steps in 20, 20, 600:
        net.relaxation = Relaxation(steps, 5)
        tracemalloc.start()
        tectum.fit(problem, EqProp(estimator="one_sided"), epochs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1e6  # keeping the hidden states alone would take 4.8e6


def test_a_custom_energy_is_saved_and_an_edit_to_it_is_noticed(tmp_path, monkeypatch):
    net, path = NETWORKS["custom"](), tmp_path / "net.safetensors"
    net.save(path)
    np.testing.assert_allclose(tectum.load(path, models=[Smooth])(X), net(X), atol=1e-10)
    with pytest.raises(tectum.UnknownNameError, match=r"models=\[Smooth\]"):
        tectum.load(path)
    original = Smooth.value
    monkeypatch.setattr(Smooth, "value", lambda *args: 2 * original(*args))
    with pytest.raises(tectum.ModelFileError, match="changed"):
        tectum.load(path, models=[Smooth])


def test_a_network_that_does_not_settle_says_so():
    net = network("hopfield(6)", 20, step_size=2.5)
    with pytest.warns(tectum.ConvergenceWarning, match="does not settle"):
        net(X)
    with pytest.warns(tectum.ConvergenceWarning, match="does not settle"):
        tectum.fit(EnergyProblem(net, (X, Y)), "eqprop(rates=0.001)", epochs=3)


def test_a_network_that_diverges_says_so_and_keeps_its_weights():
    net = network(Smooth(6), 2000, step_size=3.0, backend="auto")
    before = net.parameters.copy()
    with pytest.raises(tectum.DivergenceError):
        net(X)
    with pytest.raises(tectum.DivergenceError):
        tectum.fit(EnergyProblem(net, (X, Y)), "eqprop", epochs=1)
    np.testing.assert_array_equal(net.parameters, before)


def test_weights_that_stop_moving_at_chance_say_so():
    net = network("hopfield(6)", 10, weights={"b1": np.full(6, -50)})
    with pytest.warns(tectum.ConvergenceWarning, match="W1, W2 have stopped moving"):
        tectum.fit(EnergyProblem(net, (X, Y)), "eqprop", epochs=1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: network("hopfield(0)"), "hidden"),
        (lambda: network("hopfield(4, skips=[(0, 5)])"), "layers are 0 to 2"),
        (lambda: network("hopfield(4, skips=True)"), "pairs"),
        (lambda: network("hopfield(4)", weights=[np.ones((4, 4))]), "W1, W2"),
        (lambda: network("hopfield(4)", weights={"W2": np.ones((3, 4))}), "shapes are"),
        (lambda: network("hopfield(4)").relax(X, target=Y + 1), "from 0 to 2"),
        (lambda: network("hopfield(4)").relax(X, beta=1), "without a target"),
        (lambda: network("hopfield(4)").relax(X, [X]), "A state is"),
        (lambda: network("hopfield(4)")(X * np.nan), "NaN"),
        (lambda: EqProp(beta=0), "other than 0"),
        (lambda: EqProp(estimator="centred"), "centered"),
        (lambda: EqProp(rule="eqprop"), "update rule"),
        (lambda: Relaxation(0), "steps"),
    ],
)
def test_mistakes_with_energy_networks_are_named(mistake, message):
    with pytest.raises(tectum.TectumError, match=message):
        mistake()


def test_agreement_is_defined_where_the_true_gradient_is_zero():
    agreement = Agreement({"W": np.zeros(2), "b": np.ones(2)}, {"W": np.zeros(2), "b": np.zeros(2)})
    assert (agreement.error("W"), agreement.error("b")) == (0, np.inf)
    assert np.isnan(agreement.cosine())
