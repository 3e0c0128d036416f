"""Each model on each seed: what the workers do."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from tectum import Dataset, DivergenceError, Run, Workers
from tectum_nn._compare.draws import Draws


class Trial(NamedTuple):
    score: float
    """NaN if the run diverged."""
    seconds: float


def run_trials(
    models: list[Any], draws: Draws, seeds: list[int], metric: str, jobs: int | None
) -> Iterator[Trial]:
    """Seed by seed, and within a seed in the order of the models."""
    places = range(len(models))

    def draw_and_run(task: tuple[int, int]) -> list[Trial]:
        seed, place = task
        return [_run(models[place], *draws.split(seed), seed, metric)]

    def run_all(task: tuple[int, tuple[Dataset, Dataset]]) -> list[Trial]:
        seed, split = task
        return [_run(model, *split, seed, metric) for model in models]

    work: Callable[[Any], list[Trial]]
    tasks: Iterable[Any]
    if draws.travels:
        work, tasks = draw_and_run, ((seed, place) for seed in seeds for place in places)
    else:  # a task is then a whole seed, so that its data are sent once
        work, tasks = run_all, ((seed, draws.split(seed)) for seed in seeds)
    with Workers(lambda: work, jobs) as workers:
        for trials in workers.map(tasks):
            yield from trials


def _run(model: Any, train: Dataset, test: Dataset, seed: int, metric: str) -> Trial:
    model = copy.copy(model)
    model.set_params(random_state=seed)
    # Overflow is reported as divergence. One thread sums in one order, in any worker.
    with np.errstate(over="ignore", invalid="ignore"), threadpool_limits(1):
        try:
            model.learn(train)
        except DivergenceError:
            return Trial(math.nan, math.nan)
        score = model.evaluate(test)[metric]
    return Trial(score if math.isfinite(score) else math.nan, _seconds(model.run_))


def _seconds(run: Run) -> float:
    """The first epoch compiles, so it counts as the mean of the others."""
    if run.epoch < 2:
        return math.nan
    return (run.seconds - run.history[0]["seconds"]) * run.epoch / (run.epoch - 1)
