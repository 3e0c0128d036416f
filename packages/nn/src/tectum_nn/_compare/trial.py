"""One model on one seed: what a worker does."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from tectum import Dataset, DivergenceError, Run


class Trial(NamedTuple):
    score: float
    """NaN if the run diverged."""
    seconds: float


def run_trial(model: Any, train: Dataset, test: Dataset, seed: int, metric: str) -> Trial:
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
