"""Episodes of a task that advance together. One of them is a Gymnasium environment."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import SimulationError

from tectum import Array
from tectum_rl_mujoco._simulations import Simulations
from tectum_rl_mujoco._task import Task

_NO_STAGE = int(mujoco.mjtStage.mjSTAGE_NONE)
_VELOCITY_STAGE = int(mujoco.mjtStage.mjSTAGE_VEL)


class Episodes:
    """Starts an episode in each simulation, with its own generator."""

    def __init__(self, task: Task, sims: Simulations, rngs: Sequence[np.random.Generator]) -> None:
        self._task, self._sims = copy.copy(task), sims
        self._stage = _NO_STAGE if task.lags else _VELOCITY_STAGE
        self._states = sims.state.reshape(-1)
        self.unstable = np.zeros(sims.nsim, bool)
        """Whose simulation has broken down."""
        sims.reset(stage=_NO_STAGE)
        self._task.reset(sims, rngs)
        sims.forward()

    def observe(self) -> Array:
        return self._task.observe(self._sims)

    def info(self) -> dict[str, Array]:
        return {**self._task.info(self._sims), "unstable": self.unstable}

    def step(self, actions: Array, live: Array | None = None) -> tuple[Array, Array | None]:
        """Advance the ``live`` rows, or all. Returns the rewards, and who has terminated."""
        task, sims = self._task, self._sims
        task.act(sims, actions)
        try:
            sims.step(live, task.frame_skip, self._stage)
            # MuJoCo finds a bad state only at the next step, and then resets it with a warning.
            is_small = abs(np.add.reduce(self._states)) < mujoco.mjMAXVAL
            is_sound = is_small and not np.count_nonzero(sims.warning)
        except SimulationError:
            is_sound = False
        task.steps += 1
        if not is_sound:
            return self._end_unstable(actions)
        over = task.is_over(sims)
        return task.reward(sims, actions), over

    def _end_unstable(self, actions: Array) -> tuple[Array, Array]:
        """Such an episode terminates, and its last step earns nothing."""
        task, sims = self._task, self._sims
        is_finite = (abs(sims.state) < mujoco.mjMAXVAL).all(axis=1)
        broken = ~is_finite | sims.warning.any(axis=(1, 2)) | (sims.status != 0)
        self.unstable |= broken
        sims.reset(broken)  # so that the task meets no NaN, and the next check passes
        over = task.is_over(sims)
        rewards = np.where(broken, 0, task.reward(sims, actions))
        return rewards, broken if over is None else broken | over
