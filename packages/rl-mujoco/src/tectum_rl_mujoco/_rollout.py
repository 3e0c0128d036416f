"""The fast path: a whole population steps on MuJoCo's own threads."""

from __future__ import annotations

import functools

import numpy as np

import tectum
from tectum_rl import Actions, Batch, Players, Rollout
from tectum_rl_mujoco._episodes import Episodes
from tectum_rl_mujoco._simulations import Simulations
from tectum_rl_mujoco._task import Task

MOST_SIMULATIONS = 256
"""A larger population plays in shifts, as each simulation has an MjData."""


def roll_out(task: Task, batch: Batch) -> Rollout:
    return batch.in_shifts(MOST_SIMULATIONS, functools.partial(_play, task))


def _play(task: Task, batch: Batch) -> Rollout:
    rows = len(batch.seeds)
    threads = min(rows, tectum.thread_limit())
    sims = Simulations(task.model, rows, threads, share_data=task.shares_data)
    episodes = Episodes(task, sims, [np.random.default_rng(seed) for seed in batch.seeds.tolist()])
    players, actions = Players(batch), Actions(task.action_space)
    earned, returns = np.zeros(rows), np.zeros(rows)
    is_live, live = np.ones(rows, bool), None
    for _ in range(batch.max_steps):
        rewards, over = episodes.step(actions(players(episodes.observe())), live)
        earned += rewards
        if over is not None and np.count_nonzero(ended := over & is_live):
            returns[ended], is_live[ended] = earned[ended], False
            live = players.retire(ended)
            if not live.size:
                break
    returns[is_live] = earned[is_live]
    return Rollout(returns, players.steps, ~is_live, players.moments(), episodes.unstable)
