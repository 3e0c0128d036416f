"""What is asked of a MuJoCo model, written once for any number of episodes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import mujoco
import numpy as np
from gymnasium.spaces import Box

from tectum import Array
from tectum_rl_mujoco._simulations import Simulations


class Task(ABC):
    """A control task. Every array has a row for each episode, and all episodes start together.

    A step calls ``act``, advances the physics, and calls ``is_over``, ``reward`` and ``observe``.
    Each set of episodes works on a shallow copy of the task, so ``reset`` may keep their state in
    attributes. Rows must not affect each other: those that have ended are still there, frozen.
    """

    frame_skip = 1
    """Steps of the physics for each action."""
    lags = False
    """Whether derived fields, such as ``xpos``, stay a physics step behind, as in Gymnasium."""
    shares_data = False
    """Whether a thread's rows may share an MjData. That is quicker, but such a task must first
    read its derived fields in ``reset``, and only those that a step computes."""
    steps = 0
    """Actions so far: 0 in the first ``act``, and 1 in the first ``reward``."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model = model
        bounds = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, (-1, 1))
        low, high = bounds.astype(np.float32).T
        self.action_space = Box(low, high)

    def reset(self, sims: Simulations, rngs: Sequence[np.random.Generator]) -> None:  # noqa: B027
        """Write the start, over the model's own. Derived fields are not ready until afterwards."""

    def act(self, sims: Simulations, actions: Array) -> None:
        sims.ctrl[:] = actions

    def is_over(self, sims: Simulations) -> Array | None:
        """Which episodes have terminated, or None for none."""
        return None

    @abstractmethod
    def reward(self, sims: Simulations, actions: Array) -> Array:
        """``(rows,)``."""

    @abstractmethod
    def observe(self, sims: Simulations) -> Array:
        """A new ``(rows, observations)`` array."""

    def info(self, sims: Simulations) -> dict[str, Array]:
        """Further ``(rows,)`` facts for a Gymnasium step's ``info``. Rollouts never ask."""
        return {}
