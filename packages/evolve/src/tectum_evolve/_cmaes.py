"""CMA-ES. The cmaes library adapts the distribution; its fields are kept here as plain data."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np

from tectum import Array
from tectum.settings import NonNegative, whole
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import (
    DIVERGED,
    Count,
    default_population,
    finite,
    require_room,
    require_small,
)

_PLATEAU = 10
"""So many generations with one best loss are worth a restart; the library would wait far longer."""

_FIELDS = {
    "mean": "_mean",
    "step": "_sigma",
    "covariance": "_C",
    "axes": "_B",
    "lengths": "_D",
    "step_path": "_p_sigma",
    "covariance_path": "_pc",
    "age": "_g",
    "recent_losses": "_funhist_values",
}


@dataclass(frozen=True)
class CMAES(Optimiser):
    """Covariance matrix adaptation (Hansen & Ostermeier 2001), with negative weights.

    Each of the ``restarts`` goes back to the start with twice the population (Auger & Hansen
    2005). ``min_sigma`` is a floor under the deviation along every axis (Igel 2003).
    """

    _: KW_ONLY
    population: Annotated[int, whole("a whole number of at least 4", 4)] | None = None
    restarts: Count = 0
    min_sigma: NonNegative = 0.0

    def start(self, x0: Array) -> State:
        require_small(x0.size, "cmaes")
        return {"origin": x0.copy(), "restarts": 0, **self._fresh(x0.size, 0)}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        # The library draws one candidate at a time, each at the cost of a matrix product.
        noise = rng.standard_normal((state["population"], state["x"].size))
        state["drawn"] = (
            state["mean"] + state["step"] * (noise * state["lengths"]) @ state["axes"].T
        )
        return state["origin"] + state["unit"] * state["drawn"]

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        strategy = _strategy(state["x"].size, state["population"])
        vars(strategy).update({theirs: state[ours] for ours, theirs in _FIELDS.items()})
        strategy.tell(list(zip(state.pop("drawn"), finite(losses), strict=True)))
        has_stalled = strategy.should_stop()  # which also finds the new axes
        state.update(_fields(strategy))
        state["axes"] = state["axes"].copy()  # in a file's order, so that products round alike
        if self.min_sigma and not has_stalled:
            floor = self.min_sigma / state["unit"] / state["lengths"].min()
            state["step"] = max(state["step"], floor)
        state["x"] = state["origin"] + state["unit"] * state["mean"]
        state["bests"] = [*state["bests"][1 - _PLATEAU :], float(losses.min())]
        is_on_plateau = not state["noisy"] and state["bests"].count(losses.min()) == _PLATEAU
        if (has_stalled or is_on_plateau) and state["restarts"] < self.restarts:
            state["restarts"] += 1
            state.update(self._fresh(state["x"].size, state["restarts"]))
        else:
            state["converged"] = bool(has_stalled)
            state["diverged"] = bool(state["step"] * state["lengths"].max() > DIVERGED)

    def _fresh(self, n: int, restarts: int) -> State:
        population = (self.population or default_population(n)) * 2**restarts
        require_room(population, n)
        state = _fields(_strategy(n, population))
        state["recent_losses"][:] = 0
        # The library's limits on the step are absolute, so it works in units of the first one.
        return state | {
            "axes": np.eye(n),
            "lengths": np.ones(n),
            "bests": [],
            "population": population,
            "unit": self.sigma,
        }


def _strategy(n: int, population: int) -> Any:
    import cmaes  # type: ignore[import-untyped]

    strategy = cmaes.CMA(np.zeros(n), 1.0, seed=0, population_size=population)
    strategy._tolxup = 1e20  # or it gives up on a minimum that is 10,000 sigmas away
    return strategy


def _fields(strategy: Any) -> State:
    return {ours: getattr(strategy, theirs) for ours, theirs in _FIELDS.items()}
