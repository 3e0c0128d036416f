"""The 2017 algorithm against its energy in torch, differentiated by autograd."""

import numpy as np
import pytest

import tectum
from tectum_eqprop import EnergyNetwork, EnergyProblem, EqProp, Relaxation

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*does not settle")  # few steps, on purpose
RATES = 0.4, 0.1, 0.05


def energy(p, s):
    rho = [layer.clamp(0, 1) for layer in s]
    total = sum((layer**2).sum(1) / 2 for layer in rho)
    for k in range(1, len(s)):
        total = total - rho[k] @ p[f"b{k}"] - ((rho[k - 1] @ p[f"W{k}"]) * rho[k]).sum(1)
    return total


def cost(s, y):
    return ((s[-1] - y) ** 2).sum(1)


def settle(p, s, y, beta, steps):
    for _ in range(steps):
        layers = [layer.detach().requires_grad_() for layer in s[1:]]
        total = energy(p, [s[0], *layers]) + beta * cost(layers, y)
        pairs = zip(layers, torch.autograd.grad(total.sum(), layers), strict=True)
        s = [s[0], *((layer - 0.5 * slope).clamp(0, 1).detach() for layer, slope in pairs)]
    return s


def update(p, s, y, beta):
    p = {name: value.detach().requires_grad_() for name, value in p.items()}
    free = settle(p, s, y, 0, 12)
    gap = (energy(p, settle(p, free, y, beta, 4)) - energy(p, free)).mean() / beta
    slopes = dict(zip(p, torch.autograd.grad(gap, list(p.values())), strict=True))
    return {name: (p[name] - RATES[int(name[1]) - 1] * slopes[name]).detach() for name in p}, free


def setting(backend="numpy"):
    rng = np.random.default_rng(0)
    x, labels = rng.random((6, 9)), rng.integers(3, size=6)
    relaxation = Relaxation(12, 4, step_size=0.5)
    net = EnergyNetwork(
        9, "hopfield([7, 5])", 3, relaxation=relaxation, backend=backend, dtype="float64"
    )
    p = {name: torch.tensor(array) for name, array in net.named_parameters.items()}
    s = [torch.tensor(x), *(torch.zeros(6, width, dtype=torch.float64) for width in (7, 5, 3))]
    problem = EnergyProblem(net, (x, labels), validation=(x, labels), persistent=True)
    return problem, p, s, torch.tensor(np.eye(3)[labels])


@pytest.mark.parametrize("backend", ["numpy", "auto"])
@pytest.mark.parametrize("beta", [0.5, -0.5])
def test_updates_and_measures_match_autograd_with_persistent_particles(backend, beta):
    problem, p, particles, y = setting(backend)
    trainer = EqProp(beta=beta, estimator="one_sided", rates=RATES, batch_size=4, shuffle=False)
    epochs = trainer.train(problem, {}, 0, 0)
    for _ in range(3):
        measures, changes = [], []
        for rows in slice(0, 4), slice(4, 6):
            old = p
            p, free = update(p, [layer[rows] for layer in particles], y[rows], beta)
            for layer, end in zip(particles, free, strict=True):
                layer[rows] = end
            wrong = free[-1].argmax(1) != y[rows].argmax(1)
            measures.append(torch.stack([energy(old, free), cost(free, y[rows]), wrong], 1))
            changes.append((p["W2"] - old["W2"]).norm() / old["W2"].norm())
        scores = next(epochs)
        for name, array in problem.network.named_parameters.items():
            np.testing.assert_allclose(array, p[name].numpy(), rtol=0, atol=1e-10)
        found = [scores[name] for name in ("energy", "loss", "error", "change_W2")]
        expected = [*torch.cat(measures).mean(0).tolist(), changes[0].item()]
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


def test_a_random_sign_enters_both_the_nudge_and_the_update():
    signs = []
    for seed in range(8):
        problem, p, s, y = setting()
        trainer = EqProp(beta=0.5, estimator="random_sign", rates=RATES)
        tectum.fit(problem, trainer, epochs=1, seed=seed)
        found = problem.network.named_parameters["W1"]
        for sign in 1, -1:
            if np.allclose(found, update(p, s, y, 0.5 * sign)[0]["W1"].numpy(), 0, 1e-10):
                signs.append(sign)
    assert len(signs) == 8
    assert set(signs) == {1, -1}


def test_validation_keeps_particles_of_its_own():
    problem, p, s, y = setting()
    for steps in 12, 24:
        expected = energy(p, settle(p, s, y, 0, steps)).mean().item()
        assert problem.validate()["energy"] == pytest.approx(expected, abs=1e-12)


def test_the_public_phases_step_as_autograd_does():
    problem, p, s, y = setting()
    free = problem.network.relax(problem.x)
    nudged = problem.network.relax(problem.x, free, target=y.numpy(), beta=0.5, steps=3)
    expected = settle(p, settle(p, s, y, 0, 12), y, 0.5, 3)
    for layer, theirs in zip(nudged.layers, expected[1:], strict=True):
        np.testing.assert_allclose(layer, theirs.numpy(), atol=1e-12)
    further = zip(settle(p, expected, y, 0.5, 1), expected, strict=True)
    moves = torch.cat([new - old for new, old in further], 1).abs().amax(1)
    np.testing.assert_allclose(nudged.residual, moves.numpy() / 0.5, atol=1e-12)
