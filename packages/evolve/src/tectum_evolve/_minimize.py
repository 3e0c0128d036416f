"""Minimise a plain function, as SciPy would."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from tectum import Array, Spec, SpecError
from tectum.settings import Finite, Size, check
from tectum_evolve._evaluate import Evaluator
from tectum_evolve._search import Optimiser, Search

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

_MESSAGES = {
    "target": "The target was reached.",
    "converged": "The optimiser can make no more progress.",
    "diverged": "The steps kept growing. Is f bounded below, and sigma of the right scale?",
    "evaluations": "Another generation would pass max_evaluations.",
    "callback": "The callback asked to stop.",
}


def minimize(
    f: Callable[[Array], Any],
    x0: ArrayLike | Search,
    trainer: Optimiser | Spec | str | None = None,
    *,
    target: float | None = None,
    max_evaluations: int | None = None,
    seed: int | None = None,
    bounds: Any = None,
    noisy: bool | None = None,
    vectorized: bool = False,
    n_jobs: int | None = None,
    callback: Callable[[Search], bool | None] | None = None,
) -> OptimizeResult:
    """Search from ``x0`` until ``f`` is down to ``target``, or the trainer (cmaes) has converged.

    ``f`` takes an (n,) array or, if ``vectorized``, a whole (candidates, n) one. It is evaluated at
    most ``max_evaluations`` times, by default 2000 n. A ``Search`` in place of ``x0`` goes on, and
    its evaluations count. ``callback`` sees the search after each generation; True stops it.

    The result has ``x``, ``fun``, ``nfev``, ``nit``, ``success``, ``message``, ``failures`` and the
    ``search``. With several objectives, ``x`` and ``fun`` have a row for each point of the front.

    >>> result = minimize(lambda x: ((x - 3) ** 2).sum(), [0, 0], target=1e-9)
    >>> result.x.round(3).tolist(), result.success
    ([3.0, 3.0], True)
    """
    check(Finite | None, target=target)
    check(Size | None, max_evaluations=max_evaluations)
    if not isinstance(x0, Search):
        search = Search(trainer or "cmaes", x0, seed=seed or 0, bounds=bounds, noisy=noisy or False)
    elif all(setting is None for setting in (trainer, seed, bounds, noisy)):
        search = x0
    else:
        raise SpecError("A search goes on with its own trainer, seed, bounds and noisy.")
    budget, evaluate = max_evaluations or 2000 * search.x.size, Evaluator(f, vectorized, n_jobs)
    with contextlib.closing(evaluate):
        while not (reason := _reason_to_stop(search, target, budget)):
            search.tell(evaluate(search.ask()), cause=evaluate.first_error)
            if callback and callback(search):
                reason = _reason_to_stop(search, target, budget) or "callback"
                break
    if not search.evaluations:
        raise SpecError(
            f"max_evaluations={budget} is less than a generation, which has {len(search.ask())}."
        )
    if search.failures == search.evaluations:
        raise evaluate.nothing_worked()
    return _result(search, reason, target)


def _reason_to_stop(search: Search, target: float | None, budget: int) -> str:
    if target is not None and search.loss <= target:
        return "target"
    if search.converged:
        return "diverged" if search.state["method"].get("diverged") else "converged"
    return "evaluations" if search.evaluations + len(search.ask()) > budget else ""


def _result(search: Search, reason: str, target: float | None) -> OptimizeResult:
    from scipy.optimize import OptimizeResult

    has_front, is_feasible = search.optimiser.multi_objective, math.isfinite(search.loss)
    x, fun = search.front() if has_front else (search.x, search.loss)
    is_done = reason == "target" or (target is None and (has_front or reason == "converged"))
    return OptimizeResult(
        x=x,
        fun=fun,
        nfev=search.evaluations,
        nit=search.generation,
        success=is_done and is_feasible,
        message=_MESSAGES[reason] + ("" if is_feasible else " No feasible point was found."),
        failures=search.failures,
        search=search,
    )
