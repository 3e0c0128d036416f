"""Cart-poles: how fast populations play, and how soon CMA-ES balances two poles."""

import functools
import itertools
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import gymnasium
import numpy as np

import tectum
from benchmarks.timing import race, ratio, table
from tectum_evolve import Search
from tectum_rl import make, rollout
from tectum_rl.environments import DoublePole

LINEAR = "dense(1, bias=False)"
BALANCERS = {
    "pole": [3, 0.5, 0.1, 0.2],
    "double_pole(steps=1000)": [-15.8, -6.7, -16.6, -17.7, 7.1, 2.7],
}
LOOP_STEPS = 2000

SEEDS = range(50)  # the settings below were chosen on seeds from 1000 on
BALANCED = 100_000
MOST_EVALUATIONS = 50_000
_SHARES = -0.9, -0.5, 0, 0.5, 0.9
_REACH = 2.16, 1.35, np.radians(3.6), np.radians(8.6)
GRUAU_STARTS = np.array(list(itertools.product(*np.outer(_REACH, _SHARES), [0], [0])))


def pole_rollouts() -> None:
    table(
        "Cart-pole rollouts of linear policies, in millions of steps a second",
        ["task", "population", "mean steps", "tectum (target)", "the task in a Gymnasium loop",
         "CartPole-v1 in a Gymnasium loop", "against the faster loop"],
        (_rollout_row(task, rows) for task in BALANCERS for rows in (16, 256, 4096)),
    )  # fmt: skip


def _rollout_row(task: str, rows: int) -> list[object]:
    """The population is one that has learnt to balance: a controller, with 5% of noise."""
    weights = np.array(BALANCERS[task])
    policy = tectum.Network(len(weights), [LINEAR])
    population = weights * np.random.default_rng(0).normal(1, 0.05, (rows, len(weights)))
    play = functools.partial(rollout, task, policy, population)
    steps = play().steps
    times = race(
        {
            "tectum": play,
            "same": _loop(make(task), lambda seen: (seen @ weights[:, None]).clip(-1, 1)),
            "cartpole": _loop(make("CartPole-v1"), lambda seen: int(seen.dot([0, 0.5, 3, 1]) > 0)),
        }
    )
    ours = steps.sum() / times["tectum"] / 1e6
    loops = [LOOP_STEPS / times[name] / 1e6 for name in ("same", "cartpole")]
    return [
        task, rows, round(steps.mean()), f"{ours:.1f} (3{'' if ours >= 3 else ', missed'})",
        *(f"{loop:.3f}" for loop in loops), ratio(ours / max(loops), 20),
    ]  # fmt: skip


def _loop(environment: gymnasium.Env, policy: Callable) -> Callable[[], None]:
    def play() -> None:
        seen, _ = environment.reset(seed=0)
        for _ in range(LOOP_STEPS):
            seen, _, terminated, truncated, _ = environment.step(policy(seen))
            if terminated or truncated:
                seen, _ = environment.reset()

    return play


@dataclass(frozen=True)
class RecurrentUnits(tectum.Layer):
    """Units without biases that all feed each other. The first of them is also the action."""

    units: int

    def step(self, scope: tectum.Scope, x: tectum.Value) -> tectum.Value:
        h = scope.state("h", self.units)
        drive = scope.dense("drive", x, h, units=self.units, bias=False)
        return scope.update(h, tectum.ops.tanh(drive))[:1]


class Setup(NamedTuple):
    environment: str
    network: str
    layers: list
    trainer: str
    target: int
    published: int


SETUPS = (
    Setup(
        "double_pole()",
        "6 tanh units, a linear output",
        ["dense(6, 'tanh', bias=False)", LINEAR],
        "cmaes(sigma=0.5, restarts=9)",
        target=450,
        published=895,
    ),
    Setup(
        "double_pole(velocities=False)",
        "2 recurrent tanh units, one of them the output",
        [RecurrentUnits(2)],
        "cmaes(sigma=0.5, min_sigma=0.05, restarts=9)",
        target=700,
        published=1249,
    ),
    Setup(
        "double_pole(velocities=False, damping=True)",
        "3 recurrent tanh units, one of them the output",
        [RecurrentUnits(3)],
        "cmaes(sigma=0.3, min_sigma=0.05, restarts=9)",
        target=3416,
        published=3416,
    ),
)


def double_pole() -> None:
    table(
        f"Double pole from 4 degrees, over {len(SEEDS)} seeds; weights start at 0, with no biases",
        ["task", "network", "trainer", "solved", "mean evaluations (target)", "deviation",
         "best published", "mean seconds", "most seconds"],
        map(_search_row, SETUPS),
    )  # fmt: skip


def _search_row(setup: Setup) -> list[object]:
    policy = tectum.Network(make(setup.environment).observation_space.shape[0], setup.layers)
    solve(setup, policy, seed=1000)  # compiles, and imports the optimiser's library
    results, seconds = [], []
    for seed in SEEDS:
        began = time.perf_counter()
        results.append(solve(setup, policy, seed))
        seconds.append(time.perf_counter() - began)
    counts = [count or MOST_EVALUATIONS for count in results]
    mean = statistics.mean(counts)
    return [
        setup.environment, setup.network, setup.trainer, sum(map(bool, results)),
        f"{mean:.0f} ({setup.target}{'' if mean <= setup.target else ', missed'})",
        f"{statistics.stdev(counts):.0f}", setup.published,
        f"{statistics.mean(seconds):.2f}", f"{max(seconds):.2f}",
    ]  # fmt: skip


def solve(setup: Setup, policy: tectum.Network, seed: int) -> int | None:
    """The episodes played up to and including the first solution, if one is found."""
    search = Search(setup.trainer, np.zeros(policy.parameters.size), seed=seed)
    is_damping = "damping" in setup.environment
    while search.evaluations < MOST_EVALUATIONS and not search.converged:
        population = search.ask()
        returns = rollout(setup.environment, policy, population).returns
        best = int(returns.argmax())
        if is_damping:
            policy.parameters = population[best]
            if passes_gruaus_test(policy):
                return search.evaluations + len(population)
        elif returns[best] == BALANCED:
            return search.evaluations + best + 1
        search.tell(-returns)
    return None


def passes_gruaus_test(policy: tectum.Network) -> bool:
    """It lasts 100,000 steps from the usual start, and 1,000 from 200 of 625 others."""
    poles = DoublePole(velocities=False)
    poles.reset()

    def survivors(starts: Iterable, steps: int) -> int:
        return (~poles.rollout_from(starts, policy, max_steps=steps).terminated).sum()

    # The first test follows from the last, and turns most networks away at little cost.
    return bool(
        survivors([poles.state], 2000)
        and survivors(GRUAU_STARTS, 1000) >= 200
        and survivors([poles.state], BALANCED)
    )
