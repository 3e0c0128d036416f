"""How far EP's estimate is from the gradient."""

from typing import Any, NamedTuple

import numpy as np

from tectum import Array, Value, ops
from tectum_eqprop._dynamics import Dynamics
from tectum_eqprop._energy import Layers
from tectum_eqprop._network import EnergyNetwork


class Agreement(NamedTuple):
    """Two gradients of the mean cost, each by parameter name."""

    estimate: dict[str, Array]
    backprop: dict[str, Array]

    def error(self, *names: str) -> float:
        """The norm of the difference over that of backprop's, for these parameters or all.

        Where backprop's gradient is zero, it is 0 if the estimate is zero too, and else infinite.
        """
        estimate, backprop = self._vectors(names)
        difference, size = np.linalg.norm(estimate - backprop), np.linalg.norm(backprop)
        with np.errstate(divide="ignore"):
            return float(difference / size) if difference else 0.0

    def cosine(self, *names: str) -> float:
        """Of the angle between the two, for these parameters or all. NaN if either is zero."""
        estimate, backprop = self._vectors(names)
        with np.errstate(invalid="ignore"):
            return float(estimate @ backprop / np.linalg.norm(estimate) / np.linalg.norm(backprop))

    def _vectors(self, names: tuple[str, ...]) -> list[Array]:
        return [np.concatenate([side[n] for n in names or side], axis=None) for side in self]


def compare_with_backprop(
    network: EnergyNetwork, x: Any, y: Any, *, beta: float, estimator: str = "centered"
) -> Agreement:
    """EP's estimate beside backpropagation through a free phase that starts from zero.

    Their difference falls as ``beta`` for a one-sided estimate and as its square for a centered
    one, given float64, settled phases, and no unit that the nudge moves onto or off a bound.
    Unlike training, backpropagation keeps every step, so give it one batch.
    """
    x = network.read_inputs(x)
    estimate = network.estimate(x, y, network.relax(x), beta=beta, estimator=estimator)
    target = network.equations.encode(y, len(x))
    return Agreement(estimate, network.gradient(_backpropagate, x, target, 1 / len(x)))


def _backpropagate(dynamics: Dynamics, target: Value, share: Value) -> Layers:
    cost = dynamics.equations.cost(dynamics.weights, dynamics.relax(dynamics.start()), target)
    return ops.grad(cost, list(dynamics.weights.values()), share)
