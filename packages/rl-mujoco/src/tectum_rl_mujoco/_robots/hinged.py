"""What the robots share: a torque on every hinge, and a step of the physics for each action."""

from collections.abc import Sequence
from typing import ClassVar

import mujoco
import numpy as np

from tectum import Array
from tectum.settings import NonNegative, check
from tectum_rl_mujoco._simulations import Simulations
from tectum_rl_mujoco._task import Task

_TOP_SPEED = 20


class Hinged(Task):
    """Joints are taken in the order of the scene, which is not that of ``qpos``."""

    length: ClassVar[int]
    """Steps in an episode. Nothing ends one sooner."""

    def __init__(self, model: mujoco.MjModel, noise: float) -> None:
        check(NonNegative, noise=noise)
        super().__init__(model)
        joints = model.actuator_trnid[:, 0]
        self._angles, self._speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self._noise = noise

    def reset(self, sims: Simulations, rngs: Sequence[np.random.Generator]) -> None:
        sims.qvel[:, self._speeds] = [rng.normal(0, self._noise, self.model.nu) for rng in rngs]

    def angles(self, sims: Simulations) -> Array:
        return sims.qpos[:, self._angles]

    def speeds(self, sims: Simulations) -> Array:
        return sims.qvel[:, self._speeds]

    def scaled_speeds(self, sims: Simulations) -> Array:
        return self.speeds(sims) / _TOP_SPEED


class Servoed(Hinged):
    """An action of -1 to 1 asks for an angle from ``low`` to ``high``, which a servo pursues."""

    low: Array
    high: Array
    torques: Array
    """The most that each servo gives."""
    damping: Array | float

    def act(self, sims: Simulations, actions: Array) -> None:
        targets = self.low + (actions + 1.0) * (self.high - self.low) / 2
        error = targets - self.angles(sims) - self.damping * self.speeds(sims)
        sims.ctrl[:] = self.torques * np.tanh(16 * error)

    def scaled_angles(self, sims: Simulations) -> Array:
        return 2 * (self.angles(sims) - self.low) / (self.high - self.low) - 1
