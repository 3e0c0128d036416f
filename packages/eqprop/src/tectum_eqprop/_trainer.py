"""The trainer: its settings, and the loop over batches."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

import tectum
from tectum import Array, Scores
from tectum.settings import (
    Checked,
    NonNegative,
    Size,
    check,
    number,
)
from tectum_eqprop._dynamics import Beta, EstimatorName
from tectum_eqprop._learner import Learner
from tectum_eqprop._problem import EnergyProblem
from tectum_eqprop._watch import Watch


@dataclass(frozen=True, kw_only=True)
class EqProp(Checked):
    """Equilibrium propagation (Scellier and Bengio 2017), and its later estimators.

    Each batch has a free phase and one or two nudged ones. The gradient is estimated from how
    the energy's slope in the weights differs between them.
    """

    solves: ClassVar[str] = "energy"

    beta: Beta = 0.1
    """The strength of the nudge."""
    estimator: EstimatorName = "centered"
    """Or "one_sided", "random_sign" (drawn for each batch) or "coupled"."""
    rates: Any = None
    """One rate, or one for each layer from the input side. They multiply the step of a ``rule``.
    None is 0.05, or 1 with a rule."""
    rule: Any = None
    """An update rule such as ``adam(lr=0.01)``. None is plain gradient descent."""
    decay: Annotated[float, number("in (0, 1]", lambda n: 0 < n <= 1)] = 1.0
    """The rates are multiplied by this after each epoch."""
    batch_size: Size | None = None
    """None is the rule's own, or 20 without one."""
    shuffle: bool = True
    log_every: Size = 16
    """The matrices' relative change is measured on every so many batches."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rates is not None:
            for rate in np.ravel(self.rates).tolist():
                check(NonNegative, rates=rate)
        rule = tectum.trainers.build(self.rule)
        is_rule = rule is None or hasattr(rule, "initial_state")
        self.require(is_rule, "rule", "an update rule, such as sgd or adam")
        object.__setattr__(self, "rule", rule)

    def train(
        self, problem: EnergyProblem, state: dict[str, Any], seed: int, epoch: int
    ) -> Iterator[Scores]:
        rates = self._rates(len(problem.network.equations.widths) - 1)
        rule_name = type(self.rule).__name__
        learner = Learner(
            problem, self.estimator, self.rule, state.get(rule_name), state.get("particles")
        )
        held = problem.start_validation(state.get("validation_particles"))
        count, watch = len(problem.x), Watch(problem)
        size = self.batch_size or getattr(self.rule, "batch_size", 20) or count
        starts = range(0, count, size)
        for done in itertools.count(epoch):
            rng = np.random.default_rng((seed, done))
            order = rng.permutation(count) if self.shuffle else np.arange(count)
            signs = rng.choice([-1, 1] if self.estimator == "random_sign" else [1], len(starts))
            learner.begin_epoch(rates * self.decay**done)
            for index, (start, beta) in enumerate(zip(starts, self.beta * signs, strict=True)):
                update = learner.update if index % self.log_every else learner.measured_update
                update(order[start : start + size], beta)
            state.clear()  # another rule's state is stale from here on
            scores, state[rule_name] = learner.end_epoch()
            # Not copies: the loop takes its own, after validation has moved the second lot.
            state.update(particles=learner.particles(), validation_particles=held)
            watch.see(scores, done + 1)
            yield scores

    def _rates(self, layers: int) -> Array:
        default = 0.05 if self.rule is None else 1.0
        rates = np.ravel(default if self.rates is None else self.rates)
        self.require(len(rates) in (1, layers), "rates", f"one number or {layers}")
        return np.broadcast_to(rates, layers)
