"""One compiled call for each batch, over buffers that stay on the backend."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tectum import Array, UpdateRule, Value, ops, require_memory
from tectum_eqprop._dynamics import Contrast, Dynamics
from tectum_eqprop._energy import Layers
from tectum_eqprop._network import EnergyNetwork
from tectum_eqprop._problem import EnergyProblem

_MEASURES = 5


class Learner:
    """Holds the weights, the rule's state, the particles and an epoch's sums.

    Particles cannot be updated in place, so two sets of them take turns after each epoch.
    """

    def __init__(
        self,
        problem: EnergyProblem,
        estimator: str,
        rule: UpdateRule | None,
        rule_state: Sequence[Array] | None,
        particles: Sequence[Array] | None,
    ) -> None:
        self._problem, self._rule = problem, rule
        self._network = network = problem.network
        named = network.named_parameters
        # The buffers and an epoch's copy of them; then the fit loop's own copies.
        copies = 6 * (1 + sum(len(one) > 1 for one in (rule.initial_state(2) if rule else ())))
        job = f"Training {network.parameters.size:,} parameters"
        require_memory(copies * network.parameters.nbytes, job, "Use fewer units.")
        if rule_state is None:
            rule_state = () if rule is None else rule.initial_state(network.parameters.size)
        self._weights, self._spare = (self._copy(*named.values()) for _ in range(2))
        self._kept = self._copy(np.zeros(_MEASURES), *rule_state)
        particles = problem.particles_from(particles, len(problem.x))
        self._particles, self._next_particles = (self._copy(*particles) for _ in range(2))
        self._data = network.upload(problem.x, problem.targets)
        self._matrices = {name: i for i, name in enumerate(named) if named[name].ndim == 2}
        self._update = network.compile(functools.partial(_traced_update, network, estimator, rule))
        self._change = network.compile(_relative_changes)

    def _copy(self, *arrays: Array) -> tuple[Any, ...]:
        return self._network.upload(*map(np.copy, arrays))

    def begin_epoch(self, rates: Array) -> None:
        self._rates, self._controls = rates, self._copy(*self._network.relaxation.controls())
        self._calls: dict[object, Callable[[Array], None]] = {}
        self._changes: list[Any] = []
        self._network.backend.write(self._kept[0], 0)

    def update(self, rows: Array, beta: float) -> None:
        self._update_into(self._weights, rows, beta)

    def _update_into(self, weights: tuple[Any, ...], rows: Array, beta: float) -> None:
        key = len(rows), beta, id(self._weights), id(weights)
        if key not in self._calls:
            settings = () if self._rule is None else self._rule.settings()
            (numbers,) = self._copy(np.r_[beta, 1 / len(rows), self._rates, settings])
            given = self._weights, self._kept, self._particles, self._data, self._controls, numbers
            out = weights, self._kept, self._next_particles
            self._calls[key] = self._update.bind(*given, out=out)
        self._calls[key](rows)

    def measured_update(self, rows: Array, beta: float) -> None:
        """Update into the spare weights, so as to note how far that moves each matrix."""
        old, new = self._weights, self._spare
        self._update_into(new, rows, beta)
        self._weights, self._spare = new, old
        if pairs := tuple((old[index], new[index]) for index in self._matrices.values()):
            self._changes.append(self._change(pairs))

    def end_epoch(self) -> tuple[dict[str, float], list[Array]]:
        """Hand the weights to the network, and return the scores and the rule's state."""
        self._particles, self._next_particles = self._next_particles, self._particles
        host = self._network.backend.to_numpy
        self._network.parameters[...] = np.concatenate(list(map(host, self._weights)), axis=None)
        sums, *rule_state = (host(buffer).copy() for buffer in self._kept)
        scores = self._problem.scores(sums, len(self._problem.x), "nudged_residual")
        for index, name in enumerate(self._matrices):
            scores[f"change_{name}"] = float(np.mean([host(one)[index] for one in self._changes]))
        return scores, rule_state

    def particles(self) -> list[Array]:
        """Where each example's last free phase ended. The next epoch may overwrite these."""
        return list(map(self._network.backend.to_numpy, self._particles))


def _traced_update(
    network: EnergyNetwork,
    estimator: str,
    rule: UpdateRule | None,
    weights: Layers,
    kept: Layers,
    particles: Layers,
    data: Layers,
    controls: Layers,
    numbers: Value,
) -> tuple[Layers, Layers, Layers]:
    (x, target), (sums, *rule_state) = data, kept
    beta, share, *rest = ops.split(numbers, numbers.width)
    rates = {name: rest[layer - 1] for name, layer in network.layer_of.items()}
    dynamics = network.dynamics(weights, controls, x)
    equations, named = dynamics.equations, dynamics.weights

    free = dynamics.relax(dynamics.start(particles))
    contrast = dynamics.contrast(free, target, beta, estimator)
    measures = ops.concat(
        equations.cost(named, free, target),
        equations.error(named, free, target),
        equations.value(named, free),
        dynamics.residual(free),
        _nudged_residual(dynamics, contrast),
    )
    if rule is None:
        steps = dynamics.estimate(contrast, lambda name: -rates[name] * share)
    else:
        gradient = _flatten(*dynamics.estimate(contrast, lambda _: share).values())
        before, settings = _flatten(*weights), tuple(rest[len(network.equations.widths) - 1 :])
        after, new_state = rule.update(before, gradient, tuple(rule_state), settings)
        rule_state = list(new_state)
        pieces = ops.split(after - before, [value.shape.size for value in weights])
        steps = {
            name: ops.reshape(rates[name] * piece, value.shape.rows)
            for (name, value), piece in zip(named.items(), pieces, strict=True)
        }
    updated = tuple(equations.energy.project(name, named[name] + steps[name]) for name in named)
    return updated, (sums + ops.sum_rows(measures), *rule_state), free[1:] if particles else ()


def _nudged_residual(dynamics: Dynamics, contrast: Contrast) -> Value:
    first = dynamics.residual(*contrast.first)
    is_centered = contrast.second[1] is not None
    return ops.maximum(first, dynamics.residual(*contrast.second)) if is_centered else first


def _flatten(*values: Value) -> Value:
    return ops.concat(*(ops.reshape(value, 1) for value in values))


def _relative_changes(weights: tuple[Layers, ...]) -> Value:
    """``rms(new - old) / rms(old)`` for each pair. A matrix of zeros counts its plain change."""
    changes = []
    for old, new in weights:
        # Along the rows first, which threads can share out as they did the update.
        size, move = (ops.sum_rows(ops.sum(matrix * matrix)) for matrix in (old, new - old))
        changes.append(ops.sqrt(move / ops.where(size > 0, size, old.shape.size)))
    return ops.concat(*changes)
