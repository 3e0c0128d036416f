"""A single pendulum, despite its name, with a motor too weak to lift it in one swing."""

import numpy as np

from tectum import Array
from tectum_rl_mujoco._robots.hinged import Hinged
from tectum_rl_mujoco._scenes import Box, Capsule, Scene
from tectum_rl_mujoco._simulations import Simulations


def acrobot_scene() -> Scene:
    """A leg that hangs from a fixed bar."""
    scene = Scene("acrobot")
    scene.floor(-10)
    bar = scene.body("bar", Capsule(0.1, 5), density=5, color=(0.6, 0.6, 0.6))
    # PyBrain has the mass lying across the leg, and the swing's period depends on that.
    leg = scene.body("leg1", Box(0.2, 2, 0.2), (0, -1, 0), mass_shape=Box(2, 0.2, 0.2), density=1)
    scene.fix(bar, name="bar_fix")
    scene.hinge(bar, leg, anchor=(0, 0, 0), axis=(0, 0, 1), friction=0.05, name="bar_joint")
    scene.pass_through(bar, leg)
    return scene


class SwingUp(Hinged):
    """Pays the square of the angle from hanging, less a fifth of the speed."""

    length = 1000

    def __init__(self, *, noise: float = 0.0) -> None:
        super().__init__(acrobot_scene().model(), noise)

    def angles(self, sims: Simulations) -> Array:
        return (super().angles(sims) + np.pi) % (2 * np.pi) - np.pi

    def act(self, sims: Simulations, actions: Array) -> None:
        sims.ctrl[:] = 0.5 * actions

    def reward(self, sims: Simulations, actions: Array) -> Array:
        return (self.angles(sims) ** 2 - 0.2 * abs(self.speeds(sims)))[:, 0]

    def observe(self, sims: Simulations) -> Array:
        return np.hstack([self.angles(sims) / np.pi, self.scaled_speeds(sims)])
