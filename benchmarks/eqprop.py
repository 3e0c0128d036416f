"""The 2017 networks against a hand-tuned PyTorch loop, on dense random inputs."""

import itertools

import numpy as np
import torch

import tectum
from benchmarks.timing import Contenders, on_host, race, ratio, require_same, table
from tectum_eqprop import EnergyNetwork, EnergyProblem, Relaxation

EXAMPLES = {"net1": 10_000, "net2": 400, "net3": 100}
"""How many a contender trains on in one call."""


class TorchLoop:
    """Hand-derived and in place: the input's drive once a batch, and one update for each matrix."""

    def __init__(self, network, trainer, x, y):
        named = network.named_parameters
        layers = range(1, len(trainer.rates) + 1)
        self.weights, self.biases = ([torch.tensor(named[f"{n}{k}"]) for k in layers] for n in "Wb")
        self.relaxation, self.trainer = network.relaxation, trainer
        self.x, self.y = torch.tensor(x), torch.eye(network.outputs)[y]
        self.particles = [torch.zeros(len(x), len(bias)) for bias in self.biases]
        self.free, self.nudged, self.spare = (
            [torch.empty(trainer.batch_size, len(bias)) for bias in self.biases] for _ in range(3)
        )

    def relax(self, state, start, constants, steps, pull=0.0):
        """``constants`` is the part of each layer's drive that stays the same in a phase."""
        epsilon, old, new = self.relaxation.step_size, state, self.spare
        for layer, value in zip(state, start, strict=True):
            layer.copy_(value)
        for _ in range(steps):  # an even number, so the end lies in `state`
            for k, drive in enumerate(new):
                if k == 0:
                    torch.addmm(constants[0], old[1], self.weights[1].T, out=drive)
                else:
                    torch.addmm(constants[k], old[k - 1], self.weights[k], out=drive)
                    if k + 1 < len(new):
                        drive.addmm_(old[k + 1], self.weights[k + 1].T)
                    elif pull:
                        drive.sub_(old[k], alpha=pull)
                drive.lerp_(old[k], 1 - epsilon).clamp_(0, 1)
            old, new = new, old

    @torch.inference_mode()
    def epoch(self, signs):
        size, free, nudged = self.trainer.batch_size, self.free, self.nudged
        for start, sign in zip(range(0, len(self.x), size), signs, strict=False):
            rows, beta = slice(start, start + size), sign * self.trainer.beta
            x, particles = self.x[rows], [layer[rows] for layer in self.particles]
            constants = [torch.addmm(self.biases[0], x, self.weights[0]), *self.biases[1:]]
            self.relax(free, particles, constants, self.relaxation.steps)
            for particle, layer in zip(particles, free, strict=True):
                particle.copy_(layer)
            constants[-1] = torch.add(constants[-1], self.y[rows], alpha=2 * beta)
            self.relax(nudged, free, constants, self.relaxation.nudged_steps, 2 * beta)
            for k, rate in enumerate(self.trainer.rates):
                scale, move = rate / (beta * size), nudged[k] - free[k]
                self.biases[k].add_(move.sum(0), alpha=scale)
                if k == 0:
                    self.weights[0].addmm_(x.T, move, alpha=scale)
                else:
                    below = torch.cat([nudged[k - 1], -free[k - 1]])
                    self.weights[k].addmm_(below.T, torch.cat([nudged[k], free[k]]), alpha=scale)


def _row(name: str, target: float) -> tuple[object, ...]:
    ours, theirs = race(contenders(name)).values()
    rates = (f"{EXAMPLES[name] / seconds:,.0f}" for seconds in (ours, theirs))
    return name, *rates, ratio(theirs / ours, target)


def eqprop() -> None:
    header = "network", "tectum, examples/s", "PyTorch, examples/s", "over PyTorch"
    table("Equilibrium propagation", header, map(_row, EXAMPLES, (4, 3, 3)))


def contenders(name: str, backend: str = "cpu") -> Contenders:
    """Each call is an epoch over ``EXAMPLES[name]`` examples. ``name`` is net1, net2 or net3."""
    _require_same_update(name, backend)
    problem, trainer, loop = _both(f"eqprop_{name}", EXAMPLES[name], backend)
    epochs = trainer.train(problem, {}, 0, 0)
    signs = itertools.cycle([1, -1, -1, 1])
    return {"tectum": lambda: next(epochs), "pytorch": lambda: loop.epoch(signs)}


def _both(spec: str, count: int, backend: str):
    preset = tectum.models.build(spec)
    relaxation = Relaxation(preset.steps, preset.nudged_steps, step_size=preset.step_size)
    network = EnergyNetwork(784, preset.energy, 10, relaxation=relaxation, backend=backend)
    rng = np.random.default_rng(0)
    # No pixel is zero, and their mean square is MNIST's, for which the rates were chosen.
    x, y = rng.uniform(0.01, 0.58, (count, 784)).astype(np.float32), rng.integers(10, size=count)
    problem = EnergyProblem(network, (x, y), persistent=True)
    return problem, preset.trainer, TorchLoop(network, preset.trainer, x, y)


def _require_same_update(name: str, backend: str) -> None:
    problem, trainer, loop = _both(f"eqprop_{name}(estimator='one_sided')", 20, backend)
    before = {key: array.copy() for key, array in problem.network.named_parameters.items()}
    tectum.fit(problem, trainer, epochs=1)
    loop.epoch([1])
    after = problem.network.named_parameters
    for k, pair in enumerate(zip(loop.weights, loop.biases, strict=True), 1):
        for key, theirs in zip((f"W{k}", f"b{k}"), pair, strict=True):
            require_same(after[key] - before[key], on_host(theirs) - before[key], tolerance=1e-2)
