"""Gymnasium's v5 tasks for a population. Sums keep Gymnasium's order, so they agree to the bit.

Settings are read from the environment itself, which has only private names for them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from gymnasium.envs.mujoco import (
    ant_v5,
    half_cheetah_v5,
    hopper_v5,
    inverted_double_pendulum_v5,
    inverted_pendulum_v5,
    swimmer_v5,
    walker2d_v5,
)

from tectum import Array
from tectum_rl_mujoco._simulations import Simulations
from tectum_rl_mujoco._task import Task

_Generators = Sequence[np.random.Generator]
_CALLBACKS = [getattr(mujoco, name) for name in dir(mujoco) if name.startswith("get_mjcb_")]


class _Twin(Task):
    lags = True
    starts_with_normal_speeds = False

    def __init__(self, env: Any) -> None:
        self.env, self.model, self.action_space = env, env.model, env.action_space
        self.frame_skip = env.frame_skip

    def reset(self, sims: Simulations, rngs: _Generators) -> None:
        env, noise, speeds = self.env, self.env._reset_noise_scale, self.model.nv
        for row, rng in enumerate(rngs):
            sims.qpos[row] = env.init_qpos + rng.uniform(-noise, noise, self.model.nq)
            sims.qvel[row] = env.init_qvel + (
                noise * rng.standard_normal(speeds)
                if self.starts_with_normal_speeds
                else rng.uniform(-noise, noise, speeds)
            )


class InvertedPendulum(_Twin):
    def is_over(self, sims: Simulations) -> Array:
        self._has_fallen: Array = abs(sims.qpos[:, 1]) > 0.2
        return self._has_fallen

    def reward(self, sims: Simulations, actions: Array) -> Array:
        return ~self._has_fallen

    def observe(self, sims: Simulations) -> Array:
        return np.concatenate([sims.qpos, sims.qvel], axis=1)


class InvertedDoublePendulum(_Twin):
    starts_with_normal_speeds = True

    def is_over(self, sims: Simulations) -> Array:
        self._has_fallen: Array = sims.site_xpos[:, 0, 2] <= 1
        return self._has_fallen

    def reward(self, sims: Simulations, actions: Array) -> Array:
        tip, speeds = sims.site_xpos[:, 0], sims.qvel
        distance = 0.01 * tip[:, 0] ** 2 + (tip[:, 2] - 2) ** 2
        haste = 1e-3 * speeds[:, 1] ** 2 + 5e-3 * speeds[:, 2] ** 2
        return np.where(self._has_fallen, 0, self.env._healthy_reward) - distance - haste

    def observe(self, sims: Simulations) -> Array:
        cart, angles = sims.qpos[:, :1], sims.qpos[:, 1:]
        speeds, force = sims.qvel.clip(-10, 10), sims.qfrc_constraint[:, :1].clip(-10, 10)
        return np.concatenate([cart, np.sin(angles), np.cos(angles), speeds, force], axis=1)


class _Runner(_Twin):
    """Is paid for its speed along x, and pays for the square of its actions."""

    ground_coordinates = 1
    """How many of the first positions say where it is, which it is not told by default."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        is_hidden = env._exclude_current_positions_from_observation
        self._first_seen, self._seconds = self.ground_coordinates if is_hidden else 0, env.dt

    def x(self, sims: Simulations) -> Array:
        return sims.qpos[:, 0]

    def act(self, sims: Simulations, actions: Array) -> None:
        self._x_before = self.x(sims).copy()
        sims.ctrl[:] = actions

    def gain(self, sims: Simulations) -> Array:
        return self.env._forward_reward_weight * ((self.x(sims) - self._x_before) / self._seconds)

    def cost(self, actions: Array) -> Array:
        return self.env._ctrl_cost_weight * np.add.reduce(actions * actions, axis=1)

    def reward(self, sims: Simulations, actions: Array) -> Array:
        return self.gain(sims) - self.cost(actions)

    def observe(self, sims: Simulations) -> Array:
        return np.concatenate([sims.qpos[:, self._first_seen :], sims.qvel], axis=1)


class HalfCheetah(_Runner):
    starts_with_normal_speeds = True


class Swimmer(_Runner):
    ground_coordinates = 2


class Walker2d(_Runner):
    def is_healthy(self, sims: Simulations) -> Array:
        is_tall = _is_between(sims.qpos[:, 1], *self.env._healthy_z_range)
        return is_tall & _is_between(sims.qpos[:, 2], *self.env._healthy_angle_range)

    def is_over(self, sims: Simulations) -> Array | None:
        self._is_healthy = self.is_healthy(sims)
        return ~self._is_healthy if self.env._terminate_when_unhealthy else None

    def gain(self, sims: Simulations) -> Array:
        return super().gain(sims) + self._is_healthy * self.env._healthy_reward

    def observe(self, sims: Simulations) -> Array:
        return np.concatenate([sims.qpos[:, self._first_seen :], sims.qvel.clip(-10, 10)], axis=1)


class Hopper(Walker2d):
    def is_healthy(self, sims: Simulations) -> Array:
        state = np.concatenate([sims.qpos[:, 2:], sims.qvel], axis=1)
        is_calm = _is_between(state, *self.env._healthy_state_range).all(axis=1)
        return super().is_healthy(sims) & is_calm


class Ant(Walker2d):
    ground_coordinates = 2
    starts_with_normal_speeds = True

    def reset(self, sims: Simulations, rngs: _Generators) -> None:
        super().reset(sims, rngs)
        self._torso = self.model.body(self.env._main_body).id
        self._scratch = mujoco.MjData(self.model)
        self._forces = np.zeros((len(rngs), self.model.nbody * 6))

    def x(self, sims: Simulations) -> Array:
        return sims.xpos[:, self._torso, 0]

    def act(self, sims: Simulations, actions: Array) -> None:
        super().act(sims, actions)
        self._time_before = sims.time.copy()

    def is_healthy(self, sims: Simulations) -> Array:
        (lowest, highest), height = self.env._healthy_z_range, sims.qpos[:, 2]
        return (lowest <= height) & (height <= highest)

    def reward(self, sims: Simulations, actions: Array) -> Array:
        self._measure_forces(sims)
        impact = np.add.reduce(self._contact_forces() ** 2, axis=1)
        return self.gain(sims) - (self.cost(actions) + self.env._contact_cost_weight * impact)

    def observe(self, sims: Simulations) -> Array:
        parts = [sims.qpos[:, self._first_seen :], sims.qvel]
        if self.env._include_cfrc_ext_in_observation:
            parts.append(self._contact_forces()[:, 6:])
        return np.concatenate(parts, axis=1)

    def _contact_forces(self) -> Array:
        return self._forces.clip(*self.env._contact_force_range)

    def _measure_forces(self, sims: Simulations) -> None:
        """Gymnasium's are those of the last Runge-Kutta stage, and a sensor's those of the first.

        So they cannot come from the batch, and are worked out for each ant that has a constraint.
        """
        forces, scratch = self._forces, self._scratch
        measured = scratch.cfrc_ext.reshape(-1)
        forces[:] = 0
        for row in np.flatnonzero(sims.nefc * (sims.time > self._time_before)).tolist():
            mujoco.mj_rnePostConstraint(self.model, sims.get_data(row, scratch))
            forces[row] = measured


_TWINS: dict[type, type[_Twin]] = {
    ant_v5.AntEnv: Ant,
    half_cheetah_v5.HalfCheetahEnv: HalfCheetah,
    hopper_v5.HopperEnv: Hopper,
    inverted_double_pendulum_v5.InvertedDoublePendulumEnv: InvertedDoublePendulum,
    inverted_pendulum_v5.InvertedPendulumEnv: InvertedPendulum,
    swimmer_v5.SwimmerEnv: Swimmer,
    walker2d_v5.Walker2dEnv: Walker2d,
}


def task_of(env: Any) -> Task | None:
    """The task that does what this unwrapped environment does, if there is one."""
    twin = _TWINS.get(type(env))
    has_own_methods = any(callable(value) for value in vars(env).values())
    if not twin or has_own_methods or env.render_mode == "human" or any(f() for f in _CALLBACKS):
        return None
    return twin(env)


def _is_between(values: Array, low: float, high: float) -> Array:
    return (low < values) & (values < high)
