"""What is compiled for one phase, and what comes of it."""

from typing import Any, NamedTuple

import tectum
from tectum import Array, Value
from tectum_eqprop._dynamics import Dynamics, Nudge
from tectum_eqprop._energy import Layers


class Phase(NamedTuple):
    """Where a relaxation ended. Each array has an entry or a row for each example."""

    layers: tuple[Array, ...]
    """The layers that relax, from the first hidden one up."""
    output: Array
    """As the loss reads it: probabilities under ``cross_entropy``."""
    energy: Array
    """Without the nudge."""
    residual: Array
    """The furthest that one more step would move a unit, for a step size of 1."""
    cost: Array | None = None
    error: Array | None = None
    """1 where the largest output is not the target's. Like the cost, it needs a target."""


def run_phase(dynamics: Dynamics, start: Layers, targets: Layers, betas: Layers) -> tuple[Any, ...]:
    """``targets`` and ``betas`` each hold one value, or none."""
    nudge = Nudge(targets[0], betas[0]) if betas else None
    s = dynamics.relax(dynamics.start(start), nudge)
    equations, weights = dynamics.equations, dynamics.weights
    measures = [equations.value(weights, s), dynamics.residual(s, nudge)]
    for target in targets:
        measures += equations.cost(weights, s, target), equations.error(weights, s, target)
    return s[1:], equations.decoded(weights, s), tectum.ops.concat(*measures)


def estimate_gradient(
    dynamics: Dynamics, estimator: str, free: Layers, target: Value, beta: Value, share: Value
) -> Layers:
    contrast = dynamics.contrast(dynamics.start(free), target, beta, estimator)
    return tuple(dynamics.estimate(contrast, lambda _: share).values())
