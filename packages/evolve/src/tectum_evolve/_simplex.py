"""Nelder-Mead as a machine that can be asked, told and saved between any two evaluations."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from tectum import Array
from tectum.settings import Flag, NonNegative
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import require_small


@dataclass(frozen=True)
class NelderMead(Optimiser):
    """The downhill simplex (Nelder & Mead 1965), from edges of length ``sigma``.

    ``adaptive`` suits its coefficients to the dimension (Gao & Han 2012).
    """

    is_random = False

    _: KW_ONLY
    tol: NonNegative = 1e-8
    adaptive: Flag = False

    def start(self, x0: Array) -> State:
        require_small(x0.size, "nelder_mead")
        simplex = np.vstack([x0, x0 + self.sigma * np.eye(x0.size)])
        return {"simplex": simplex, "wanted": simplex, "move": "start"}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        return state["wanted"]

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        n, move, point, loss = state["x"].size, state["move"], population[0], losses[0]
        expansion, contraction, shrinkage = self._coefficients(n)
        if move == "start":
            state["losses"] = losses.copy()
        elif move == "shrink":
            state["simplex"][1:], state["losses"][1:] = population, losses
        elif move == "reflect":
            state["reflected"] = [point, float(loss)]
            best, worst = state["losses"][0], state["losses"][-1]
            if loss < best:
                return _want(state, "expand", expansion)
            if loss >= state["losses"][-2]:
                side = ("outside", contraction) if loss < worst else ("inside", -contraction)
                return _want(state, *side)
            _replace_worst(state, point, loss)
        elif move == "expand":
            _replace_worst(state, *min(state["reflected"], (point, loss), key=lambda one: one[1]))
        elif loss <= state["reflected"][1] if move == "outside" else loss < state["losses"][-1]:
            _replace_worst(state, point, loss)
        else:
            best, others = state["simplex"][0], state["simplex"][1:]
            return state.update(move="shrink", wanted=best + shrinkage * (others - best))
        return self._begin_iteration(state)

    def _coefficients(self, n: int) -> tuple[float, float, float]:
        return (1 + 2 / n, 0.75 - 1 / (2 * n), 1 - 1 / n) if self.adaptive else (2, 0.5, 0.5)

    def _begin_iteration(self, state: State) -> None:
        order = state["losses"].argsort()
        simplex, losses = state["simplex"].take(order, axis=0), state["losses"][order]
        is_level = float(losses[-1]) - float(losses[0]) <= self.tol
        is_done = is_level and abs(simplex - simplex[0]).max() <= self.tol
        state.update(simplex=simplex, losses=losses, x=simplex[0].copy(), converged=bool(is_done))
        _want(state, "reflect", 1)


def _want(state: State, move: str, reach: float) -> None:
    """Ask for a point on the line from the worst corner through the centre of the others."""
    others, worst = state["simplex"][:-1], state["simplex"][-1:]
    state.update(
        move=move, wanted=(1 + reach) * (np.add.reduce(others) / len(others)) - reach * worst
    )


def _replace_worst(state: State, point: Array, loss: float) -> None:
    state["simplex"][-1], state["losses"][-1] = point, loss
