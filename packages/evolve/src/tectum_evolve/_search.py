"""What an optimiser must say, and the ask/tell loop that drives any of them."""

from __future__ import annotations

import copy
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

import tectum
from tectum import Array, BlackBox, DataError, Scores, Spec, SpecError
from tectum.settings import Checked, Flag, Positive, check, whole
from tectum_evolve._bounds import as_box, reflect
from tectum_evolve._evaluate import shared_losses
from tectum_evolve._saved import Saved
from tectum_evolve._shared import default_population, require_room

State = dict[str, Any]
"""Arrays and plain data. Every optimiser finds, and keeps up, these entries:

``x``, its best guess (the start at first, then a distribution's mean or a population's leader);
``generation``, how many it has been told; ``noisy``, whether a loss holds only for its generation;
and ``converged``, which it sets to stop (with ``diverged``, if its steps only grew).
"""
_UNUSED = np.random.default_rng(0)


class FitnessWarning(RuntimeWarning):
    """Some evaluations raised or gave NaN, and were ranked last."""


@dataclass(frozen=True)
class Optimiser(Checked, ABC):
    """The settings and the mathematics of a method. All that changes is in a ``State``."""

    sigma: Positive = 0.5
    """The first step size."""

    solves: ClassVar[str] = "black box"
    probes_centre: ClassVar[bool] = False
    """Whether ``x`` is worth an evaluation of its own, as the samples never close in on it."""
    is_random: ClassVar[bool] = True
    """If not, it is spared a fresh generator for every call, and must leave ``rng`` alone."""
    multi_objective: ClassVar[bool] = False
    """Whether it takes a row of losses for each candidate, and keeps a ``front`` in its state."""

    @abstractmethod
    def start(self, x0: Array) -> State:
        """The method's own entries in the first state."""

    @abstractmethod
    def propose(self, state: State, rng: np.random.Generator) -> Array:
        """A (candidates, n) array to evaluate."""

    @abstractmethod
    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        """Learn from what ``propose`` gave. A failed evaluation has an infinite loss."""

    def candidates(self, n: int) -> int:
        """About how many ``propose`` gives for ``n`` parameters, to tell whether they will fit."""
        return getattr(self, "population", None) or default_population(n)

    def first_state(self, x0: Array, noisy: bool) -> State:
        require_room(self.candidates(x0.size), x0.size)
        return {"x": x0, "generation": 0, "noisy": noisy, "converged": False, **self.start(x0)}

    def train(
        self, problem: BlackBox, state: dict[str, Any], seed: int, epoch: int
    ) -> Iterator[Scores]:
        """Yield after each generation. A problem may offer two more things.

        If it is ``noisy``, the parameters become the optimiser's best guess and not its luckiest
        sample. Its ``solution(candidate, loss)`` is shown each generation's best, and ends the run
        by returning the parameters to keep.
        """
        search = Search(self, problem.parameters, seed=seed, noisy=getattr(problem, "noisy", False))
        state.update(search.state | state)
        search.state = state
        solution = getattr(problem, "solution", lambda candidate, loss: None)
        with shared_losses(problem) as losses_of:
            while not search.converged:
                population = search.ask().astype(problem.parameters.dtype)
                losses = search.tell(losses_of(population, (seed, search.generation)))
                problem.parameters[...] = search.x
                best = losses.argmin()
                if np.isfinite(losses[best]):
                    found = solution(population[best], float(losses[best]))
                    if found is not None:
                        problem.parameters[...] = found
                        state["method"]["converged"] = True
                yield {
                    "loss": search.loss,
                    "best_loss": losses[best],
                    "evaluations": search.evaluations,
                    "failures": search.failures,
                }


class Search(Saved):
    """One run of an optimiser, which you drive: ``ask`` for candidates, ``tell`` their losses.

    >>> search = Search("cmaes(sigma=1)", [0.0, 0.0], seed=0)
    >>> while not search.converged:
    ...     _ = search.tell(((search.ask() - [1, 2]) ** 2).sum(axis=1))
    >>> search.x.round(3).tolist()
    [1.0, 2.0]
    """

    def __init__(
        self,
        trainer: Optimiser | Spec | str,
        x0: ArrayLike,
        *,
        seed: int = 0,
        bounds: Any = None,
        noisy: bool = False,
    ) -> None:
        check(whole("a whole number of at least 0", 0), seed=seed)
        check(Flag, noisy=noisy)
        self.optimiser, start = as_optimiser(trainer), _as_start(x0)
        self.state: dict[str, Any] = {
            "seed": int(seed),
            "box": None if bounds is None else as_box(bounds, start),
            "method": self.optimiser.first_state(start.copy(), bool(noisy)),
            "asked": None,
            "best": start,
            "loss": math.inf,
            "evaluations": 0,
            "failures": 0,
        }

    @property
    def x(self) -> Array:
        """The best candidate so far or, if the losses are noisy, the optimiser's best guess."""
        method = self.state["method"]
        return self._within_bounds(method["x"] if method["noisy"] else self.state["best"])

    @property
    def loss(self) -> float:
        """The lowest so far or, if the losses are noisy, the mean of the last generation."""
        return self.state["loss"]

    @property
    def generation(self) -> int:
        return self.state["method"]["generation"]

    @property
    def evaluations(self) -> int:
        return self.state["evaluations"]

    @property
    def failures(self) -> int:
        return self.state["failures"]

    @property
    def converged(self) -> bool:
        return self.state["method"]["converged"]

    def ask(self) -> Array:
        """The next (candidates, n) array. It stays the same until ``tell``."""
        method = self.state["method"]
        if self.state["asked"] is None:
            asked = self.optimiser.propose(method, self._rng(0))
            self.state["asked"] = np.vstack([asked, method["x"]]) if self._probes else asked
        return self._within_bounds(self.state["asked"])

    def tell(self, losses: ArrayLike, *, cause: str = "") -> Array:
        """Learn a loss for each candidate, and return each one's first, infinite if it failed.

        NaN, None and minus infinity are failures. Plus infinity just rules a candidate out.
        The first failure gives a warning, which quotes ``cause``.
        """
        state, method = self.state, self.state["method"]
        asked = state["asked"]
        told, failed = self._checked(losses)
        own = slice(-1 if self._probes else None)
        self.optimiser.update(method, asked[own], told[own], self._rng(1))
        method["generation"] += 1
        first = told if told.ndim == 1 else told[:, 0]
        if self.optimiser.multi_objective:
            front = method["front"]
            state["best"] = front["x"][0]
            state["loss"] = math.inf if front["violation"] else float(front["losses"][0, 0])
        elif method["noisy"] and np.isfinite(first).any():
            state["loss"] = float(first[np.isfinite(first)].mean())
        elif (least := first.item(best := first.argmin())) < state["loss"]:
            state["best"], state["loss"] = asked[best].copy(), least
        state["asked"] = None
        state["evaluations"] += len(asked)
        state["failures"] += failed
        if failed and failed == state["failures"]:
            warnings.warn(
                f"{failed} of the {len(asked)} evaluations in generation {self.generation} failed. "
                f"Failures rank last, and later ones are only counted.\n{cause}".strip(),
                FitnessWarning,
                stacklevel=2,
            )
        return first

    def front(self) -> tuple[Array, Array]:
        """The points that no other dominates, and their objectives, sorted by the first."""
        front = self.state["method"].get("front")
        if front is None:
            raise DataError("There is a front only with nsga2, and after a tell.")
        return self._within_bounds(front["x"]), front["losses"].copy()

    def _within_bounds(self, points: Array) -> Array:
        """A copy of points in the optimiser's own space, as the function sees them."""
        return points.copy() if self.state["box"] is None else reflect(points, self.state["box"])

    def export(self) -> dict[str, Any]:
        spec = tectum.trainers.spec_of(self.optimiser)
        return {"trainer": str(spec), "state": copy.deepcopy(self.state)}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        search = cls(saved["trainer"], saved["state"]["best"])
        search.state = copy.deepcopy(saved["state"])
        return search

    @property
    def _probes(self) -> bool:
        return self.optimiser.probes_centre and not self.state["method"]["noisy"]

    def _rng(self, phase: int) -> np.random.Generator:
        if not self.optimiser.is_random:
            return _UNUSED
        # The last number keeps these draws apart from a problem's, seeded by (seed, generation).
        return np.random.default_rng((self.state["seed"], self.generation, 1 + phase, 1))

    def _checked(self, losses: ArrayLike) -> tuple[Array, int]:
        if self.state["asked"] is None:
            raise DataError("Call ask before each tell.")
        told, count = np.array(losses, dtype=float), len(self.state["asked"])
        if told.shape == (count, 1):
            told = told[:, 0]
        if (
            told.shape[:1] != (count,)
            or told.ndim > 1 + self.optimiser.multi_objective
            or not told.size
        ):
            raise DataError(
                f"Expected one loss for each of {count} candidates, not an array of shape "
                f"{told.shape}. Several objectives need nsga2."
            )
        if told.item(told.argmin()) > -math.inf:  # argmin finds NaN too, and is quick
            return told, 0
        failed = ~(told > -np.inf).reshape(count, -1).all(axis=1)
        told[failed] = np.inf
        return told, int(failed.sum())


def as_optimiser(trainer: Optimiser | Spec | str) -> Optimiser:
    optimiser = tectum.trainers.build(trainer)
    if not isinstance(optimiser, Optimiser):
        raise SpecError(f"{trainer} is no black-box optimiser. Try cmaes, snes, ars or pso.")
    return optimiser


def _as_start(x0: ArrayLike) -> Array:
    start = np.array(x0, dtype=float, ndmin=1)
    if start.ndim != 1 or not start.size or not np.isfinite(start).all():
        raise DataError(f"x0 must be a flat array of one or more finite numbers, not {x0!r}.")
    return start
