"""A task as a Gymnasium environment."""

from __future__ import annotations

from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import EzPickle

from tectum import Array, DataError
from tectum.settings import check, one_of
from tectum_rl import Batch, Rollout
from tectum_rl_mujoco._camera import Camera
from tectum_rl_mujoco._episodes import Episodes
from tectum_rl_mujoco._rollout import roll_out
from tectum_rl_mujoco._simulations import Simulations
from tectum_rl_mujoco._task import Task


class TaskEnv(gymnasium.Env[Array, Array], EzPickle):
    """One episode of a task at a time. It has no time limit of its own, as is Gymnasium's custom.

    A simulation that breaks down terminates its episode, with ``info["unstable"]`` set. Edits
    to ``model`` count from the next reset.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(self, task: Task, render_mode: str | None = None) -> None:
        check(one_of(None, "rgb_array"), render_mode=render_mode)
        EzPickle.__init__(self, task, render_mode)
        self._camera: Camera | None = None
        self.task, self.model, self.render_mode = task, task.model, render_mode
        self.sims, self._digest = Simulations(task.model, 1), _digest(task.model)
        self._episodes = Episodes(task, self.sims, [np.random.default_rng(0)])
        self.action_space = task.action_space
        self.observation_space = Box(-np.inf, np.inf, self._episodes.observe()[0].shape, np.float64)
        seconds = task.model.opt.timestep * task.frame_skip
        self.metadata = self.metadata | {"render_fps": 1 / seconds}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if (digest := _digest(self.model)) != self._digest:  # the simulation runs on a copy
            self.sims, self._digest = Simulations(self.model, 1), digest
        self._episodes = Episodes(self.task, self.sims, [self.np_random])
        return self._episodes.observe()[0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        action, episodes = np.asarray(action), self._episodes
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            raise DataError(f"An action is {self.action_space.shape} finite numbers, not {action}.")
        rewards, over = episodes.step(action[None])
        info = {name: values[0].item() for name, values in episodes.info().items()}
        terminated = over is not None and bool(over[0])
        return episodes.observe()[0], float(rewards[0]), terminated, False, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._camera = self._camera or Camera(self.model)
        return self._camera.picture(self.sims.get_data(0))

    def close(self) -> None:
        if self._camera:
            self._camera.close()
        self._camera = None

    def batched_rollout(self, batch: Batch) -> Rollout | None:
        """A subclass may step in another way, so it takes the plain path."""
        return roll_out(self.task, batch) if type(self) is TaskEnv else None


def _digest(model: mujoco.MjModel) -> int:
    saved = np.empty(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, saved)
    return hash(saved.tobytes())
