"""CMA-ES, with the equations and the default rates of Hansen's tutorial (2016)."""

import functools
import math
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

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
"""So many generations with one best loss are worth a restart."""
_TINY, _VAST, _FLATTEST = 1e-12, 1e20, 1e14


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
        state["noise"] = rng.standard_normal((state["population"], state["x"].size))
        drawn = state["mean"] + state["step"] * _shaped(state, state["noise"])
        return state["origin"] + state["unit"] * drawn

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        ranked, recent = np.argsort(known := finite(losses), kind="stable"), state["recent_losses"]
        _adapt(state, state.pop("noise")[ranked])
        recent.reshape(-1, 2)[state["age"] % (len(recent) // 2)] = known[ranked[[0, -1]]]
        has_stalled = _has_stalled(state)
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
        # It works in units of the first step, so that its limits suit any scale.
        return {
            "unit": self.sigma,
            "population": population,
            "mean": np.zeros(n),
            "step": 1.0,
            "covariance": np.eye(n),
            "axes": np.eye(n),
            "lengths": np.ones(n),
            "step_path": np.zeros(n),
            "covariance_path": np.zeros(n),
            "age": 0,
            "recent_losses": np.zeros(2 * (10 + math.ceil(30 * n / population))),
            "bests": [],
        }


class _Rates:
    """The tutorial's table 1."""

    def __init__(self, n: int, population: int) -> None:
        raw = math.log((population + 1) / 2) - np.log(np.arange(1, population + 1))
        better, worse = np.split(raw, [population // 2])
        mass, negative_mass = (part.sum() ** 2 / (part @ part) for part in (better, worse))
        self.mass = mass
        self.rank_one = one = 2 / ((n + 1.3) ** 2 + mass)
        self.rank_mu = mu = min(1 - one - 1e-8, 2 * (mass - 2 + 1 / mass) / ((n + 2) ** 2 + mass))
        penalty = min(1 + one / mu, 1 + 2 * negative_mass / (mass + 2), (1 - one - mu) / (n * mu))
        self.parents = better / better.sum()
        self.weights = np.r_[self.parents, penalty * worse / -worse.sum()]
        self.step_path = (mass + 2) / (n + mass + 5)
        self.damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1) + self.step_path
        self.covariance_path = (4 + mass / n) / (n + 4 + 2 * mass / n)
        self.usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))
        self.refresh = max(1, int(0.5 / (n * (one + mu))))
        """Generations that old axes serve for, in which no variance can lose more than half."""


_rates = functools.lru_cache(maxsize=32)(_Rates)


def _shaped(state: State, noise: Array) -> Array:
    return (noise * state["lengths"]) @ state["axes"].T


def _followed(path: Array, rate: float, mass: float, move: Array | float) -> Array:
    return (1 - rate) * path + math.sqrt(rate * (2 - rate) * mass) * move


def _adapt(state: State, noise: Array) -> None:
    """One generation, from the noise of its candidates with the best first."""
    n, steps = noise.shape[1], _shaped(state, noise)
    c, age = _rates(n, len(noise)), state["age"] + 1
    move, plain_move = (c.parents @ rows[: len(c.parents)] for rows in (steps, noise))
    step_path = _followed(state["step_path"], c.step_path, c.mass, state["axes"] @ plain_move)
    stretch = math.sqrt(step_path @ step_path) / c.usual_length
    # While the step size has yet to catch up, the covariance must not grow in its place.
    is_steady = stretch / math.sqrt(1 - (1 - c.step_path) ** (2 * age + 2)) < 1.4 + 2 / (n + 1)
    path = _followed(state["covariance_path"], c.covariance_path, c.mass, is_steady * move)
    lost = (not is_steady) * c.covariance_path * (2 - c.covariance_path)
    weights = c.weights * np.where(c.weights < 0, n / np.vecdot(noise, noise), 1)
    directions, shares = np.vstack([path, steps]), np.append(c.rank_one, c.rank_mu * weights)
    state["covariance"] *= 1 - c.rank_one * (1 - lost) - c.rank_mu * c.weights.sum()
    state["covariance"] += (directions.T * shares) @ directions
    state["mean"] = state["mean"] + state["step"] * move
    state["step"] *= math.exp(c.step_path / c.damping * (stretch - 1))
    state.update(step_path=step_path, covariance_path=path, age=age)
    if age % c.refresh == 0:
        variances, axes = np.linalg.eigh(state["covariance"])
        if variances[0] <= 0:  # by rounding
            variances = np.maximum(variances, np.finfo(float).eps * variances[-1])
            state["covariance"] = (axes * variances) @ axes.T
        # In a file's order, so that products round alike after resuming.
        state.update(axes=axes.copy(), lengths=np.sqrt(variances))


def _has_stalled(state: State) -> bool:
    mean, step, lengths, recent = (
        state[key] for key in ("mean", "step", "lengths", "recent_losses")
    )
    spreads, axis = step * np.sqrt(state["covariance"].diagonal()), state["age"] % len(mean)
    return bool(
        (2 * state["age"] > len(recent) and np.ptp(recent) < _TINY)
        or max(spreads.max(), step * abs(state["covariance_path"]).max()) < _TINY
        or step * lengths.max() > _VAST
        or lengths.max() > _FLATTEST * lengths.min()
        or (mean == mean + 0.2 * spreads).any()
        or (mean == mean + 0.1 * step * lengths[axis] * state["axes"][:, axis]).all()
    )
