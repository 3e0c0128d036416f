"""The trainer of restricted Boltzmann machines."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tectum import Array, Scores
from tectum.settings import Checked, Flag, Fraction, NonNegative, Positive, Size
from tectum_classic._machine import Machine, coin_flips

_WATCHED_ROWS = 1000


@dataclass(frozen=True)
class ContrastiveDivergence(Checked):
    """Contrastive divergence (Hinton 2002), or with ``persistent`` chains Tieleman's (2008).

    Each update takes ``steps`` steps of Gibbs sampling. Left out, ``lr`` suits the visible units.
    The loss that it reports is the squared error of reconstructing up to 1,000 training rows.
    """

    lr: Positive | None = None
    momentum: Fraction = 0.5
    weight_decay: NonNegative = 0.0002
    batch_size: Size = 32
    steps: Size = 1
    persistent: Flag = False

    solves: ClassVar[str] = "contrastive"

    def train(
        self, problem: Machine, state: dict[str, Any], seed: int, epoch: int
    ) -> Iterator[Scores]:
        data = problem.data
        watched = data[:: -(-len(data) // _WATCHED_ROWS)]
        state.setdefault("velocity", np.zeros_like(problem.parameters))
        if len(state.get("chains", ())) != self.batch_size:
            state.pop("chains", None)
        for number in itertools.count(epoch):
            rng = np.random.default_rng([seed, number])
            # Equal batches, as a short last one would give its few rows a whole step.
            batches = np.array_split(rng.permutation(len(data)), -(-len(data) // self.batch_size))
            with np.errstate(over="ignore", invalid="ignore"):  # the fit loop reports divergence
                for rows in batches:
                    self._update(problem, data[rows], state, rng)
                loss = problem.reconstruction_error(watched)
            yield {"loss": loss}

    def _update(
        self, machine: Machine, visible: Array, state: dict[str, Any], rng: np.random.Generator
    ) -> None:
        dreamt_hidden: Any
        hidden = dreamt_hidden = machine.hidden_means(visible)
        if self.persistent and (dreamt_hidden := state.get("chains")) is None:
            dreamt_hidden = hidden[np.arange(self.batch_size) % len(hidden)]
        for _ in range(self.steps):
            dreamt = machine.draw(machine.visible_means(coin_flips(dreamt_hidden, rng)), rng)
            dreamt_hidden = machine.hidden_means(dreamt)
        if self.persistent:
            state["chains"] = dreamt_hidden

        # Both phases in one product: data count for the weights, and dreams against them.
        lr = float(self.lr or machine.usual_lr)
        counts = len(visible), len(dreamt)
        shares = np.array([lr / counts[0], -lr / counts[1]], visible.dtype).repeat(counts)
        all_visible, all_hidden = map(np.concatenate, ([visible, dreamt], [hidden, dreamt_hidden]))
        step = np.empty_like(machine.parameters)
        weight_step, hidden_step, visible_step = machine.parts(step)
        np.matmul(all_visible.T, shares[:, None] * all_hidden, out=weight_step)
        hidden_step[:], visible_step[:] = shares @ all_hidden, shares @ all_visible
        if self.momentum:
            state["velocity"] *= self.momentum
            state["velocity"] += step
            step = state["velocity"]
        if self.weight_decay:
            machine.parts()[0][:] *= 1 - lr * self.weight_decay / (1 - self.momentum)
        machine.parameters[:] += step
