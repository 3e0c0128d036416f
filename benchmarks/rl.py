"""Whether the default policy and trainer solve Gymnasium's classic control tasks."""

import statistics
import time

import gymnasium
from joblib import Parallel, delayed

from benchmarks.timing import table
from tectum_rl import Policy

TASKS = "CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"
SEEDS = range(10)


def _train(task, seed):
    began = time.perf_counter()
    policy = Policy(random_state=seed).fit(task)
    seconds = time.perf_counter() - began
    return policy.evaluate(task)["return"], policy.run_.history[-1]["evaluations"], seconds


def _row(task, runs):
    returns, episodes, seconds = zip(*runs, strict=True)
    threshold = gymnasium.spec(task).reward_threshold
    solved = sum(mean >= threshold for mean in returns)
    return (
        task,
        f"{threshold:g}",
        f"{solved} of {len(runs)} (9{'' if solved >= 9 else ', missed'})",
        f"{statistics.median(returns):.1f}, {min(returns):.1f}",
        f"{statistics.median(episodes):.0f}",
        f"{statistics.median(seconds):.1f}, {max(seconds):.1f}",
    )


def classic_control():
    """A run has one core. Its seconds hold compiling and validation, and not the final scoring."""
    with Parallel(n_jobs=-1) as parallel:
        table(
            "Classic control with defaults, each seed scored on 100 new episodes",
            (
                "task",
                "threshold",
                "seeds that reach it",
                "return: median, worst",
                "search episodes: median",
                "seconds: median, worst",
            ),
            (_row(task, parallel(delayed(_train)(task, seed) for seed in SEEDS)) for task in TASKS),
        )
