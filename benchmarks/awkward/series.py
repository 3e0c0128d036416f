"""Forecasts of made-up series, and rollouts of populations of odd sizes."""

import gymnasium
import numpy as np

import tectum
from benchmarks.awkward.data import normal
from benchmarks.forecasting import fit_torch
from benchmarks.timing import Contenders
from tectum_nn import Forecaster
from tectum_rl import rollout


def fit_forecaster(length, epochs) -> Contenders:
    values = np.sin(np.arange(length) / 3.7) + 0.3 * normal(length)
    model = Forecaster(7, window=23, epochs=epochs, patience=None)
    return {
        "tectum": lambda: model.fit(values),
        "PyTorch": lambda: fit_torch(values, 23, 7, epochs),
    }


def play(task, rows) -> Contenders:
    """One episode for each linear policy, in a task whose episodes all run to their limit.

    tectum makes its environments in each call, and the peer's are made already.
    """
    vector = gymnasium.make_vec(task, rows, "sync")
    (inputs,), space = vector.single_observation_space.shape, vector.single_action_space
    weights = 0.1 * normal(rows, inputs, *space.shape)
    policy = tectum.Network(inputs, [f"dense({space.shape[0]}, bias=False)"])

    def loop():
        seen, _ = vector.reset(seed=0)
        for _ in range(gymnasium.spec(task).max_episode_steps):
            chosen = np.einsum("ri,rio->ro", seen, weights).clip(-1, 1)
            seen, *_ = vector.step((space.high * chosen).astype(space.dtype))

    return {"tectum": lambda: rollout(task, policy, weights.reshape(rows, -1)), "Gymnasium": loop}
