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
    shares_data = True
    starts_with_normal_speeds = False

    def __init__(self, env: Any) -> None:
        self.env, self.model, self.action_space = env, env.model, env.action_space
        self.frame_skip = env.frame_skip

    def reset(self, sims: Simulations, rngs: _Generators) -> None:
        env, noise, speeds = self.env, self.env._reset_noise_scale, self.model.nv
        # A row of the state holds the time, then these.
        self._motion = sims.state[:, 1 : 1 + self.model.nq + speeds]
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
        return self._motion.copy()


class InvertedDoublePendulum(_Twin):
    starts_with_normal_speeds = True

    def reset(self, sims: Simulations, rngs: _Generators) -> None:
        super().reset(sims, rngs)
        self._x, _, self._height = sims.site_xpos[:, 0].T
        self._force = sims.qfrc_constraint[:, :1]

    def is_over(self, sims: Simulations) -> Array:
        self._has_fallen: Array = self._height <= 1
        return self._has_fallen

    def reward(self, sims: Simulations, actions: Array) -> Array:
        distance = 0.01 * self._x**2 + (self._height - 2) ** 2
        haste = 1e-3 * sims.qvel[:, 1] ** 2 + 5e-3 * sims.qvel[:, 2] ** 2
        return ~self._has_fallen * self.env._healthy_reward - distance - haste

    def observe(self, sims: Simulations) -> Array:
        cart, angles = sims.qpos[:, :1], sims.qpos[:, 1:]
        seen = np.concatenate([cart, np.sin(angles), np.cos(angles), sims.qvel, self._force], 1)
        return _with_limit(seen, -self.model.nv - 1)


class _Runner(_Twin):
    """Is paid for its speed along x, and pays for the square of its actions."""

    ground_coordinates = 1
    """How many of the first positions say where it is, which it is not told by default."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        is_hidden = env._exclude_current_positions_from_observation
        self._first_seen, self._seconds = self.ground_coordinates if is_hidden else 0, env.dt

    def reset(self, sims: Simulations, rngs: _Generators) -> None:
        super().reset(sims, rngs)
        self._x, self._seen = sims.qpos[:, 0], self._motion[:, self._first_seen :]

    def act(self, sims: Simulations, actions: Array) -> None:
        self._x_before = self._x.copy()
        sims.ctrl[:] = actions

    def gain(self) -> Array:
        return self.env._forward_reward_weight * ((self._x - self._x_before) / self._seconds)

    def cost(self, actions: Array) -> Array:
        return self.env._ctrl_cost_weight * np.add.reduce(actions * actions, 1)

    def reward(self, sims: Simulations, actions: Array) -> Array:
        return self.gain() - self.cost(actions)

    def observe(self, sims: Simulations) -> Array:
        return self._seen.copy()


class HalfCheetah(_Runner):
    starts_with_normal_speeds = True


class Swimmer(_Runner):
    ground_coordinates = 2


class Walker2d(_Runner):
    def healthy_ranges(self) -> list[tuple[slice, tuple[float, float]]]:
        """Parts of the positions and speeds, and what they must stay strictly between."""
        return [
            (np.s_[1:2], self.env._healthy_z_range),
            (np.s_[2:3], self.env._healthy_angle_range),
        ]

    def reset(self, sims: Simulations, rngs: _Generators) -> None:
        super().reset(sims, rngs)
        self._low, self._high = (np.full(self._motion.shape, end) for end in (-np.inf, np.inf))
        for part, (low, high) in self.healthy_ranges():
            self._low[:, part] = self._low[:, part].clip(min=low)
            self._high[:, part] = self._high[:, part].clip(max=high)

    def is_over(self, sims: Simulations) -> Array | None:
        motion = self._motion.copy()  # which is quicker to compare
        self._is_healthy = np.logical_and.reduce((self._low < motion) & (motion < self._high), 1)
        return ~self._is_healthy if self.env._terminate_when_unhealthy else None

    def gain(self) -> Array:
        return super().gain() + self._is_healthy * self.env._healthy_reward

    def observe(self, sims: Simulations) -> Array:
        return _with_limit(self._seen.copy(), -self.model.nv)


class Hopper(Walker2d):
    def healthy_ranges(self) -> list[tuple[slice, tuple[float, float]]]:
        return [*super().healthy_ranges(), (np.s_[2:], self.env._healthy_state_range)]


class Ant(Walker2d):
    ground_coordinates = 2
    starts_with_normal_speeds = True
    shares_data = False

    def healthy_ranges(self) -> list[tuple[slice, tuple[float, float]]]:
        lowest, highest = np.nextafter(self.env._healthy_z_range, (-np.inf, np.inf))  # both count
        return [(np.s_[2:3], (lowest, highest))]

    def reset(self, sims: Simulations, rngs: _Generators) -> None:
        super().reset(sims, rngs)
        self._x = sims.xpos[:, self.model.body(self.env._main_body).id, 0]
        self._scratch, self._time = mujoco.MjData(self.model), sims.time.copy()
        no_forces = np.zeros((len(rngs), self.model.nbody * 6))
        self._forces = no_forces.clip(*self.env._contact_force_range)

    def reward(self, sims: Simulations, actions: Array) -> Array:
        self._measure_forces(sims)
        impact = np.add.reduce(self._forces * self._forces, 1)
        return self.gain() - (self.cost(actions) + self.env._contact_cost_weight * impact)

    def observe(self, sims: Simulations) -> Array:
        if not self.env._include_cfrc_ext_in_observation:
            return self._seen.copy()
        return np.concatenate([self._seen, self._forces[:, 6:]], 1)

    def _measure_forces(self, sims: Simulations) -> None:
        """Gymnasium's are those of the last Runge-Kutta stage, and a sensor's those of the first.

        So they cannot come from the batch, and are worked out for each live ant in contact.
        """
        forces, scratch = self._forces, self._scratch
        measured = scratch.cfrc_ext.reshape(-1)
        forces[:] = 0
        for row in np.flatnonzero(sims.nefc * (sims.time > self._time)).tolist():
            mujoco.mj_rnePostConstraint(self.model, sims.get_data(row, scratch))
            forces[row] = measured
        forces.clip(*self.env._contact_force_range, out=forces)
        self._time[:] = sims.time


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


def _with_limit(observations: Array, first: int) -> Array:
    """Clips the columns from ``first`` on, in place, as Gymnasium does speeds and forces."""
    columns = observations[:, first:]
    columns.clip(-10.0, 10.0, out=columns)
    return observations
