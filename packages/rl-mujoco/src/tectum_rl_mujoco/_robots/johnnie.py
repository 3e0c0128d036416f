"""Johnnie, a humanoid with 11 hinges who faces +z."""

from collections.abc import Sequence

import numpy as np

from tectum import Array
from tectum.settings import check, whole
from tectum_rl_mujoco._robots.hinged import Servoed
from tectum_rl_mujoco._scenes import Box, Capsule, Scene
from tectum_rl_mujoco._simulations import Simulations

HEAD_HEIGHT = 4.0
_SIDES = {"Left": 1, "Right": -1}
_SIDEWAYS, _UP = (1, 0, 0), (0, 1, 0)


def johnnie_scene() -> Scene:
    """Johnnie, upright and 0.3 above the floor. The names are PyBrain's: ``palm`` is the chest."""
    scene = Scene("johnnie")
    scene.floor(-12.7)

    def bone(name: str, x: float, top: float, length: float, mass: float) -> str:
        centre = x, top - length / 2, 0
        return scene.body(name, Capsule(0.25, length), centre, euler=(-90, 0, 0), mass=mass)

    chest = scene.body("palm", Box(4.12, 3, 2), mass=3.356)
    neck = bone("neck", 0, 5.6, 5.6, 0.02861736)
    scene.fix(chest, neck)
    scene.fix(neck, scene.body("head", Box(3, 1.2, 1.5), (0, HEAD_HEIGHT, 0), mass=0.1))
    for side, sign in _SIDES.items():
        arm = bone(f"arm_{side.lower()}", 2.06 * sign, 0.86, 7.5, 0.68371177)
        scene.hinge(chest, arm, anchor=(2.06 * sign, 0.86, 0), axis=_SIDEWAYS, limits=(-0.5, 1))
    spine = bone("hip", 0, 0, 3.2, 0.06093413)
    scene.hinge(chest, spine, anchor=(0, -1.6, 0), axis=_UP, limits=(-0.5, 0.5))
    pelvis = scene.body(
        "pelvis", Capsule(0.25, 2.4), (0, -3.2, 0), euler=(0, -90, 0), mass=0.3445378
    )
    scene.fix(spine, pelvis)

    # The legs grow a segment at a time, since actions go left, right, left, right.
    tips, top = dict.fromkeys(_SIDES, pelvis), -3.2
    for segment, length, mass, (sideways, forward), limits in [
        ("pel", 0.8, 1.89734783, (0, -1), (0, 0.5)),
        ("tibia", 4.4, 1.49248536, (1, 0), (0, 1.5)),
        ("sheen", 3.8, 0.98833498, (-1, 0), (0, 1.5)),
    ]:
        for side, sign in _SIDES.items():
            part = bone(segment + side, 1.2 * sign, top, length, mass)
            axis = sideways, 0, forward * sign
            scene.hinge(tips[side], part, anchor=(1.2 * sign, top, 0), axis=axis, limits=limits)
            tips[side] = part
        top -= length
    for side, sign in _SIDES.items():
        foot = scene.body(f"foot{side}", Box(2.2, 0.4, 2.6), (1.2 * sign, top, 0.75), mass=1.801)
        ankle = 1.2 * sign, top, 0
        scene.hinge(tips[side], foot, anchor=ankle, axis=_SIDEWAYS, limits=(-0.25, 0.25))

    scene.pass_through(*scene.bodies)
    scene.follow(chest)
    return scene


class Standing(Servoed):
    """Pays the mean height of the head."""

    length = 1000
    # Arms, waist, hips sideways, hips forward, knees, ankles.
    torques = np.repeat([20.0, 20, 50, 200, 200, 50], [2, 1, 2, 2, 2, 2])
    damping = 1.0

    def __init__(self, *, noise: float = 0.0) -> None:
        super().__init__(model := johnnie_scene().model(friction=20), noise)
        self.low, self.high = model.jnt_range[model.actuator_trnid[:, 0]].T
        self._watched = [model.body(name).id for name in ("footLeft", "footRight", "palm", "head")]

    def height(self, sims: Simulations) -> Array:
        return sims.xpos[:, self._watched[-1], 1]

    def reward(self, sims: Simulations, actions: Array) -> Array:
        return self.height(sims) / self.length

    def observe(self, sims: Simulations) -> Array:
        places = sims.xpos[:, self._watched].reshape(sims.nsim, -1) / 20
        return np.hstack([self.scaled_angles(sims), self.scaled_speeds(sims), places])


class RobustStanding(Standing):
    """Standing, twice over from the same start: pushed backward, and then forward."""

    length = 4000

    def __init__(self, *, noise: float = 0.0, push_steps: int = 50) -> None:
        check(whole("a whole number from 0 to 1000", 0, 1000), push_steps=push_steps)
        super().__init__(noise=noise)
        self._push_steps = push_steps
        self._weights = -self.model.opt.gravity[1] * self.model.body_mass

    def reset(self, sims: Simulations, rngs: Sequence[np.random.Generator]) -> None:
        super().reset(sims, rngs)
        self._first_speeds = sims.qvel.copy()

    def act(self, sims: Simulations, actions: Array) -> None:
        quarter, since = divmod(self.steps, self.length // 4)
        if (quarter, since) == (2, 0):
            sims.qpos[:], sims.qvel[:] = self.model.qpos0, self._first_speeds
        if since in (0, self._push_steps):
            # Each body's weight, sideways, is PyBrain's tilt of gravity.
            direction = {1: -1, 3: 1}.get(quarter, 0) if since < self._push_steps else 0
            sims.xfrc_applied[:, :, 2] = direction * self._weights
        super().act(sims, actions)


class Jumping(Standing):
    """Pays once, at the end: the greatest height that the head has had."""

    length = 400
    torques = 4 * Standing.torques

    def reset(self, sims: Simulations, rngs: Sequence[np.random.Generator]) -> None:
        super().reset(sims, rngs)
        self._highest = np.full(sims.nsim, HEAD_HEIGHT)

    def reward(self, sims: Simulations, actions: Array) -> Array:
        self._highest = np.maximum(self._highest, self.height(sims))
        return self._highest * (self.steps == self.length)


class StandingUp(Standing):
    """Johnnie is made to fall, and is then paid the mean height of the head."""

    length = 2000
    fall_steps = 800
    torques = np.concatenate([[250, 250], Standing.torques[2:]])

    def act(self, sims: Simulations, actions: Array) -> None:
        # Far below -1, so that each servo drives its joint into the low stop.
        super().act(sims, -self.torques if self.steps < self.fall_steps else actions)

    def reward(self, sims: Simulations, actions: Array) -> Array:
        return self.height(sims) * (self.steps > self.fall_steps) / (self.length - self.fall_steps)
