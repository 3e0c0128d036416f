"""Relaxation and the estimators of the gradient, derived from an energy."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from tectum import Array, SpecError, Value, ops
from tectum.settings import (
    Checked,
    Positive,
    Size,
    number,
    one_of,
)
from tectum_eqprop._energy import Layers
from tectum_eqprop._equations import Equations, Weights

Beta = Annotated[float, number("a number other than 0", lambda n: 0 < abs(n) < np.inf)]
EstimatorName = Annotated[str, one_of("one_sided", "random_sign", "centered", "coupled")]
_UNSETTLED = 0.05


@dataclass(frozen=True)
class Relaxation(Checked):
    """How a network settles. Only switching an option on or off compiles anything."""

    steps: Size = 30
    """Of a free phase."""
    nudged_steps: Size = 10
    _: KW_ONLY
    step_size: Positive | None = None
    """Of Euler steps, which move all layers at once. None is even/odd updates."""
    tolerance: Positive | None = None
    """An example stops once its residual is this small, and the steps are upper limits."""

    @property
    def form(self) -> tuple[bool, bool]:
        """What is compiled in: whether steps are Euler's, and whether they may stop early."""
        return self.step_size is not None, self.tolerance is not None

    def controls(self) -> tuple[Array, ...]:
        """What is given at run time."""
        sizes = [self.step_size or 1, self.tolerance or 0]
        return np.array(self.steps), np.array(self.nudged_steps), np.array(sizes)

    def complaint(self, residual: float) -> str | None:
        """What to tell a user whose free phases end with this mean residual."""
        limit = self.tolerance or _UNSETTLED
        if not residual > limit:
            return None
        advice = ", or a smaller step_size if it oscillates" if self.step_size else ""
        return (
            f"The network does not settle: after {self.steps} steps its mean residual is "
            f"{residual:.2g}, above {limit:g}. Give it more steps{advice}."
        )


class Nudge(NamedTuple):
    """A pull of the output towards the target."""

    target: Value
    beta: Value
    holds: bool = False
    """Whether the output is held where it is, and not drawn by the cost."""


class Contrast(NamedTuple):
    """The gradient is estimated as that of ``F(first) - F(second)``, divided by ``span``."""

    first: tuple[Layers, Nudge]
    second: tuple[Layers, Nudge | None]
    span: Value


class Dynamics:
    """The phases of one batch, inside a function that is being traced."""

    def __init__(
        self,
        equations: Equations,
        form: tuple[bool, bool],
        weights: Weights,
        controls: Sequence[Value],
        x: Value,
    ) -> None:
        self.equations, self.weights, self._energy = equations, weights, equations.energy
        self._is_euler, self._stops_early = form
        self._steps, self._nudged_steps, sizes = controls
        self._step_size, self._tolerance = ops.split(sizes, 2)
        self._input = self._energy.clamp(x)

    def start(self, given: Layers = ()) -> Layers:
        """All layers, the input first. Those that are not given are zero."""
        cold = (ops.zeros_like(self._input, width) for width in self.equations.free_widths)
        return self._input, *(given or cold)

    def total(self, weights: Weights, s: Layers, nudge: Nudge | None) -> Value:
        """``F = E + beta C``."""
        energy = self.equations.value(weights, s)
        if nudge is None or nudge.holds:
            return energy
        return energy + nudge.beta * self.equations.cost(weights, s, nudge.target)

    def relax(self, s: Layers, nudge: Nudge | None = None) -> Layers:
        def step(state: Any, _: Value) -> tuple[Any, None]:
            old = self._input, *state[0]
            new = self._step(old, nudge)
            return (new[1:], (self._distance(old, new),) if self._stops_early else ()), None

        def has_settled(state: Any) -> Value:
            return state[1][0] <= self._tolerance

        (settled, _), _ = ops.scan(
            step,
            (s[1:], (0,) if self._stops_early else ()),
            steps=self._steps if nudge is None else self._nudged_steps,
            until=has_settled if self._stops_early else None,
        )
        return self._input, *settled

    def residual(self, s: Layers, nudge: Nudge | None = None) -> Value:
        """The furthest that one more step would move any unit, for a step size of 1."""
        return self._distance(s, self._step(s, nudge))

    def _distance(self, old: Layers, new: Layers) -> Value:
        furthest = ops.constant(0)
        for before, after in zip(old[1:], new[1:], strict=True):
            # Relative beyond 1, as voltages run into the hundreds.
            move = ops.max(abs(after - before)) / ops.maximum(1, ops.max(abs(before)))
            furthest = ops.maximum(furthest, move)
        return furthest / self._step_size

    def _step(self, s: Layers, nudge: Nudge | None) -> Layers:
        moving = range(1, len(s) - (nudge is not None and nudge.holds))
        for group in [moving] if self._is_euler else self._energy.groups(len(s)):
            s = self._input, *map(_independent, s[1:])
            total, moved = self.total(self.weights, s, nudge), list(s)
            for k in (k for k in group if k in moving):
                slope = ops.grad(total, s[k])
                reach = self._step_size if self._is_euler else self._reach(s, k, slope)
                moved[k] = self._energy.confine(k, s[k] - reach * slope)
            s = tuple(moved)
        return s

    def _reach(self, s: Layers, k: int, slope: Value) -> Value:
        """Newton's step size. It lands on the minimum if the energy is quadratic in each unit."""
        curvature = ops.grad(ops.grad(self.equations.value(self.weights, s), s[k]), s[k])
        if k > len(self._energy.hidden):
            # A negative nudge may leave no minimum to go to.
            nudged = ops.grad(slope, s[k])
            curvature = ops.where(nudged > 0, nudged, curvature)
        return ops.where(curvature > 0, 1 / curvature, 0)

    def contrast(self, free: Layers, target: Value, beta: Value, estimator: str) -> Contrast:
        """Run the nudged phases from the free state."""
        nudge, start = Nudge(target, beta, holds=estimator == "coupled"), free
        if nudge.holds:
            if self.equations.readout or self.equations.takes_indices:
                raise SpecError(
                    "Coupled learning holds the output layer near the target, so it cannot train "
                    "a read-out or a softmax. Use loss='squared', or another estimator."
                )
            start = *free[:-1], free[-1] + beta * (target - free[-1])
        first = self.relax(start, nudge), nudge
        if estimator != "centered":
            return Contrast(first, (free, None), beta)
        away = Nudge(target, -beta)
        return Contrast(first, (self.relax(free, away), away), 2 * beta)

    def estimate(self, contrast: Contrast, scale: Callable[[str], Value]) -> dict[str, Value]:
        """The gradient, summed over the examples, with each parameter's times ``scale(name)``.

        The scale enters before the products, where it costs a row and not a matrix.
        """
        weights = {name: _independent(value) for name, value in self.weights.items()}
        gap = self.total(weights, *contrast.first) - self.total(weights, *contrast.second)
        return {
            name: ops.grad(gap, value, scale(name) / contrast.span)
            for name, value in weights.items()
        }


def _independent(value: Value) -> Value:
    """A new node, so that a gradient in it is partial: it leaves out how others came from it."""
    return value + 0
