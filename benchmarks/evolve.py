"""How many evaluations our cmaes and pycma need on the BBOB functions. Nothing is timed."""

import statistics
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.timing import table

DIMENSION = 5
INSTANCES = range(1, 8)
SIGMA = 2.0
PRECISION = 1e-8
BUDGET = 2000 * DIMENSION
RESTARTS = 9
TARGET = 1.2

Function = Callable[[np.ndarray], float]


def _ours(f: Function, x0: np.ndarray, target: float, seed: int) -> tuple[int, bool]:
    from tectum_evolve import CMAES, minimize

    trainer = CMAES(SIGMA, restarts=RESTARTS)
    result = minimize(f, x0, trainer, target=target, max_evaluations=BUDGET, seed=seed)
    return result.nfev, result.success


def _pycma(f: Function, x0: np.ndarray, target: float, seed: int) -> tuple[int, bool]:
    import cma

    spent, options = 0, {"verbose": -9}
    for restart in range(RESTARTS + 1):
        strategy = cma.CMAEvolutionStrategy(x0, SIGMA, options | {"seed": 100 * seed + restart})
        while not strategy.stop():
            if spent + strategy.popsize > BUDGET:
                return spent, False
            population = strategy.ask()
            losses = [f(x) for x in population]
            spent += len(losses)
            if min(losses) <= target:
                return spent, True
            strategy.tell(population, losses)
        options["popsize"] = 2 * strategy.popsize
    return spent, False


def _rows() -> Iterator[list[object]]:
    import cocoex

    ratios, solved = [], np.zeros(2, int)
    for number in range(1, 25):
        runs = []
        for instance in INSTANCES:
            f = cocoex.BareProblem("bbob", number, DIMENSION, instance)
            x0 = np.random.default_rng([number, instance]).uniform(-4, 4, DIMENSION)
            runs.append(
                [run(f, x0, f.best_value() + PRECISION, instance) for run in (_ours, _pycma)]
            )
        spent, successes = np.sum(runs, axis=0).T
        solved += successes
        cells = [
            f"{total / count:,.0f} ({count})" if count else "none"
            for total, count in zip(spent, successes, strict=True)
        ]
        # A ratio from a success or two is mostly luck.
        if is_comparable := min(successes) > len(INSTANCES) / 2:
            ratios.append(np.divide(*(spent / successes)))
        yield [f"f{number}", *cells, f"{ratios[-1]:.2f}" if is_comparable else ""]
    mean = statistics.geometric_mean(ratios)
    verdict = f"{mean:.2f} (at most {TARGET}{'' if mean <= TARGET else ', missed'})"
    yield ["all", *(f"({count})" for count in solved), verdict]


def bbob() -> None:
    table(
        f"Evaluations for each success on BBOB in {DIMENSION} dimensions (runs solved)",
        ["function", "cmaes", "pycma", "ratio"],
        _rows(),
    )
