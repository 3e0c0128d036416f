"""SciPy's Nelder-Mead, turned inside out so that it can be asked, told and saved."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from tectum import Array
from tectum.settings import Flag, NonNegative
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import require_small


class _UnknownLossError(Exception):
    """SciPy wants the loss at the point in ``args``."""


@dataclass(frozen=True)
class NelderMead(Optimiser):
    """The downhill simplex (Nelder & Mead 1965), from edges of length ``sigma``.

    ``adaptive`` suits its coefficients to the dimension (Gao & Han 2012).
    """

    _: KW_ONLY
    tol: NonNegative = 1e-8
    adaptive: Flag = False

    def start(self, x0: Array) -> State:
        require_small(x0.size, "nelder_mead")
        simplex = np.vstack([x0, x0 + self.sigma * np.eye(x0.size)])
        return {"simplex": simplex, "wanted": simplex, "losses": np.empty(0)}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        return state["wanted"]

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        state["losses"] = np.concatenate([state["losses"], losses])
        try:
            while not state["converged"]:
                self._iterate(state)
        except _UnknownLossError as unknown:
            state["wanted"] = np.array(unknown.args)

    def _iterate(self, state: State) -> None:
        """Run one iteration from its beginning, on the losses that it has asked for so far."""
        from scipy.optimize import minimize

        answers = iter(state["losses"])

        def recall(point: Array) -> float:
            for answer in answers:
                return answer
            raise _UnknownLossError(point)

        options = {"initial_simplex": state["simplex"], "maxiter": 2, "adaptive": self.adaptive}
        with np.errstate(invalid="ignore"):  # its test of convergence subtracts infinite losses
            result = minimize(
                recall, state["x"], method="Nelder-Mead", tol=self.tol, options=options
            )
        state["simplex"], state["losses"] = result.final_simplex
        state["x"], state["converged"] = result.x, bool(result.success)
