"""Rollouts and training on Gymnasium's MuJoCo tasks."""

import contextlib
import math
import statistics
import time
import warnings

import gymnasium
import mujoco
import numpy as np
from mujoco.batch import Batch

import tectum
from benchmarks.timing import race, ratio, table
from tectum_rl import Policy, rollout

ROWS, STEPS = 32, 300
EPOCHS_TO_STAND = {
    "InvertedPendulum-v5": 40,
    "InvertedDoublePendulum-v5": 40,
    "Swimmer-v5": 0,
    "Hopper-v5": 15,
    "HalfCheetah-v5": 0,
    "Walker2d-v5": 30,
    "Ant-v5": 0,
}
"""Most of a search is spent on policies that last, so those that would fall are first trained."""
PAPER = {"Swimmer-v5": (325, 427), "HalfCheetah-v5": (3430, 1707), "Hopper-v5": (3120, 1973)}
"""Thresholds, and the mean episodes to reach them, from Mania, Guy & Recht (2018)."""
MOST_SECONDS = 240
"""For one run."""
SEEDS = range(5)
SCORED_EPISODES = 40


def _population(task):
    """A linear policy, and rows around it as ARS would draw them."""
    settings = {"max_steps": STEPS, "survival_bonus": 0, "target": math.inf, "random_state": 100}
    policy = Policy(
        [], epochs=EPOCHS_TO_STAND[task], trainer="cmaes(sigma=0.2, population=16)", **settings
    )
    centre = policy.fit(task).network_.parameters
    return policy, centre + 0.025 * np.random.default_rng(0).standard_normal((ROWS, centre.size))


def _vector_loop(vector, policy, rows):
    """Gymnasium restarts finished episodes, so all its steps count. The policy is plain NumPy."""
    space = vector.single_action_space
    inputs, outputs = policy.network_.inputs, policy.network_.outputs
    weights = rows[:, : inputs * outputs].reshape(ROWS, inputs, outputs)
    biases = rows[:, inputs * outputs :] if rows.shape[1] > inputs * outputs else 0
    mean, scale = policy.normaliser_.mean, policy.normaliser_.scale

    def play():
        seen, _ = vector.reset(seed=0)
        for _ in range(STEPS):
            chosen = np.einsum("ri,rio->ro", (seen - mean) * scale, weights) + biases
            seen, *_ = vector.step((space.high * chosen.clip(-1, 1)).astype(space.dtype))

    return play


def _bare_replay(task, policy, rows):
    """The very physics of our rollout, from recorded controls: no policy, reward or reset."""
    starts, controls = [], np.zeros((STEPS, ROWS, policy.network_.outputs))
    is_live, centre = np.zeros((STEPS, ROWS), bool), policy.network_.parameters.copy()
    environment = gymnasium.make(task)
    simulation = environment.unwrapped
    for row, parameters in enumerate(rows):
        policy.network_.parameters[...] = parameters
        act, (seen, _) = policy.actor(environment), environment.reset(seed=row)
        starts.append((simulation.data.qpos.copy(), simulation.data.qvel.copy()))
        for step in range(STEPS):
            controls[step, row], is_live[step, row] = (action := act(seen)), True
            seen, _, terminated, *_ = environment.step(action)
            if terminated:
                break
    policy.network_.parameters[...] = centre
    ids = [None if live.all() else np.int32(np.flatnonzero(live)) for live in is_live if live.any()]
    batch = Batch(simulation.model, ROWS, tectum.thread_limit())
    ctrl, (qpos, qvel) = batch.ctrl, map(np.array, zip(*starts, strict=True))

    def play():
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        batch.qpos, batch.qvel = qpos, qvel
        for control, live in zip(controls, ids, strict=False):
            ctrl[:] = control
            batch.step(live, simulation.frame_skip)

    return play, int(is_live.sum())


def _speed_row(task, rounds):
    policy, rows = _population(task)
    environment = gymnasium.make(task)

    def ours():
        options = {"seed": range(ROWS), "max_steps": STEPS, "normaliser": policy.normaliser_}
        return rollout(lambda: environment, policy.network_, rows, **options).steps.sum()

    bare, steps = _bare_replay(task, policy, rows)
    assert abs(ours() - steps) <= 0.02 * steps
    with contextlib.ExitStack() as stack:
        contenders = {"tectum": ours, "bare": bare}
        for mode in "sync", "async":
            vector = stack.enter_context(contextlib.closing(gymnasium.make_vec(task, ROWS, mode)))
            contenders[mode] = _vector_loop(vector, policy, rows)
        seconds = race(contenders, rounds)
    counts = {"tectum": ours(), "sync": ROWS * STEPS, "async": ROWS * STEPS, "bare": steps}
    rate = {name: count / seconds[name] for name, count in counts.items()}
    share = rate["tectum"] / rate["bare"]
    return (
        task,
        f"{steps / ROWS:.0f}",
        *(f"{value:,.0f}" for value in rate.values()),
        ratio(rate["tectum"] / max(rate["sync"], rate["async"]), 2),
        f"{share:.0%} (85%{'' if share >= 0.85 else ', missed'})",
    )


def steps_per_second(tasks=EPOCHS_TO_STAND, rounds=3):
    """Each contender's environments are made beforehand. tectum's time holds all else."""
    table(
        f"Steps per second, {ROWS} linear policies for up to {STEPS} steps",
        (
            "task",
            "mean length",
            "tectum",
            "Gymnasium, sync",
            "Gymnasium, async",
            "bare mujoco.batch",
            "against Gymnasium",
            "of bare",
        ),
        (_speed_row(task, rounds) for task in tasks),
    )


class _StopError(Exception):
    pass


class _Deadline:
    def __init__(self, seconds):
        self._seconds = seconds

    @tectum.hookimpl
    def tectum_run_progress(self, run):
        if run.seconds >= self._seconds:
            raise _StopError


def _train(task, seed, cap):
    policy, began = Policy(target=PAPER[task][0], random_state=seed), time.perf_counter()
    with tectum.plugged_in(_Deadline(cap)), contextlib.suppress(_StopError):
        policy.fit(task)
    seconds, run = time.perf_counter() - began, policy.run_
    episodes, is_short = run.history[-1]["evaluations"], run.stopped != "converged"
    return _own_return(task, policy), episodes, seconds, is_short


def _own_return(task, policy):
    """In Gymnasium's own environment, on seeds that training never draws."""
    environment, total = gymnasium.make(task), 0.0
    for episode in range(SCORED_EPISODES):
        act, (seen, _) = policy.actor(environment), environment.reset(seed=2**31 + episode)
        is_over = False
        while not is_over:
            seen, reward, terminated, truncated, _ = environment.step(act(seen))
            total, is_over = total + reward, terminated or truncated
    return total / SCORED_EPISODES


def _training_row(task, results):
    returns, episodes, seconds, is_short = zip(*results, strict=True)
    marks = ["*" * short for short in is_short]
    threshold, papers_episodes = PAPER[task]
    return (
        task,
        threshold,
        f"{sum(mean >= threshold for mean in returns)} of {len(returns)}",
        ", ".join(f"{mean:.0f}" for mean in returns),
        ", ".join(f"{count:.0f}{mark}" for count, mark in zip(episodes, marks, strict=True)),
        f"{statistics.mean(episodes):.0f} ({papers_episodes})",
        ", ".join(f"{spent:.0f}" for spent in seconds),
    )


def ars(tasks=PAPER, seeds=SEEDS, seconds=MOST_SECONDS):
    """Seconds hold compiling and validation. A run that meets its cap is scored as it stands."""
    with warnings.catch_warnings(action="ignore", category=tectum.ConvergenceWarning):
        table(
            "The defaults of tectum train, until validation shows the ARS paper's threshold",
            (
                "task",
                "threshold",
                "seeds that reach it",
                "returns in Gymnasium",
                "search episodes (* not proved)",
                "mean (the paper's)",
                "seconds",
            ),
            (_training_row(task, [_train(task, s, seconds) for s in seeds]) for task in tasks),
        )
