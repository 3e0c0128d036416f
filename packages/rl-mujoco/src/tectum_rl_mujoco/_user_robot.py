"""A user's own robot: a model file and a reward become an environment."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box
from mujoco.batch import DATA_FIELDS

from tectum import Array, DataError, SpecError
from tectum.reading import reading
from tectum.settings import NonNegative, Positive, Size, check, require
from tectum_rl import Actions
from tectum_rl_mujoco._environment import TaskEnv
from tectum_rl_mujoco._episodes import Episodes
from tectum_rl_mujoco._scenes import load_xode
from tectum_rl_mujoco._simulations import Simulations
from tectum_rl_mujoco._task import Task

Reward = Callable[[Simulations, Array], Array]
Terminate = Callable[[Simulations], Array]

_SLICED = re.compile(r"(.+)\[(-?\d+)?:(-?\d+)?\]")
_TRIAL_ROWS, _TRIAL_STEPS = 3, 4
_ROWS_HINT = (
    "Every array has a row for each episode: write sims.qvel[:, 0], not sims.qvel[0], "
    "sum with axis=1, and use np.where in place of if."
)


def robot(
    model: str | os.PathLike[str] | mujoco.MjModel,
    reward: Reward,
    *,
    terminate: Terminate | None = None,
    sensors: Sequence[str] = ("qpos", "qvel", "sensordata"),
    actuators: Sequence[str] | None = None,
    max_control: float = 1.0,
    frame_skip: int = 1,
    reset_noise: float = 0.01,
    keyframe: str | None = None,
    episode_steps: int = 1000,
    render_mode: str | None = None,
) -> gymnasium.Env[Array, Array]:
    """An environment, with fast rollouts, from an MJCF or XODE file or a compiled model.

    ``reward(sims, actions)`` and ``terminate(sims)`` see many episodes at once, after each step,
    and give a value for each. A sensor is the name of one of the model's sensors, of a joint (its
    position and speed), of a body (its place) or of a field of MjData, and may end in a slice, as
    in ``qpos[2:]``. Actuators with no range of their own span ``max_control`` either way.
    """
    check(Size, frame_skip=frame_skip, episode_steps=episode_steps)
    check(Positive, max_control=max_control)
    check(NonNegative, reset_noise=reset_noise)
    require(callable(reward), "reward", reward, "a function")
    require(terminate is None or callable(terminate), "terminate", terminate, "a function")
    for name, names in ("sensors", sensors), ("actuators", actuators):
        require(not isinstance(names, str), name, names, "a list of names")
    compiled = model if isinstance(model, mujoco.MjModel) else _load(Path(model))
    task = _Robot(compiled, reward, terminate, frame_skip, reset_noise)
    task.choose(sensors, actuators, max_control, keyframe)
    _require_independent_rows(task)
    return gymnasium.wrappers.TimeLimit(TaskEnv(task, render_mode), int(episode_steps))


class _Robot(Task):
    def __init__(
        self,
        model: mujoco.MjModel,
        reward: Reward,
        terminate: Terminate | None,
        frame_skip: int,
        reset_noise: float,
    ) -> None:
        super().__init__(model)
        self._reward, self._terminate = reward, terminate
        self.frame_skip, self._noise = frame_skip, reset_noise

    def choose(
        self,
        sensors: Sequence[str],
        actuators: Sequence[str] | None,
        max_control: float,
        keyframe: str | None,
    ) -> None:
        model = self.model
        self._readings = [reading for name in sensors for reading in _readings(model, name)]
        if not sum(part.size for _, part in self._readings):
            raise SpecError("These sensors give the robot nothing to observe.")
        self._controls = _controls(model, actuators)
        reach = np.where(model.actuator_ctrllimited, 1, max_control)
        bounds = reach * [self.action_space.low, self.action_space.high]
        self.action_space = Box(*bounds[:, self._controls].astype(np.float32))
        self._keyframe = -1 if keyframe is None else _id(model, "keyframe", model.nkey, keyframe)

    def reset(self, sims: Simulations, rngs: Sequence[np.random.Generator]) -> None:
        sims.reset(keyframe=self._keyframe, stage=mujoco.mjtStage.mjSTAGE_NONE)
        for row, rng in enumerate(rngs):
            shift, push = rng.uniform(-self._noise, self._noise, (2, self.model.nv))
            mujoco.mj_integratePos(self.model, sims.qpos[row], shift, 1)  # keeps quaternions whole
            sims.qvel[row] += push

    def act(self, sims: Simulations, actions: Array) -> None:
        sims.ctrl[:, self._controls] = actions

    def is_over(self, sims: Simulations) -> Array | None:
        if self._terminate is None:
            return None
        over = np.asarray(self._terminate(sims), bool)
        if over.shape != (sims.nsim,):
            raise DataError(f"terminate gave shape {over.shape} for {sims.nsim} rows. {_ROWS_HINT}")
        return over

    def reward(self, sims: Simulations, actions: Array) -> Array:
        rewards = np.asarray(self._reward(sims, actions), float)
        if rewards.shape not in ((), (len(actions),)):
            raise DataError(f"reward gave shape {rewards.shape} for {sims.nsim} rows. {_ROWS_HINT}")
        if not np.isfinite(rewards).all():
            raise DataError(f"reward gave None, NaN or infinity at step {self.steps}.")
        return rewards if rewards.ndim else np.full(len(actions), rewards)

    def observe(self, sims: Simulations) -> Array:
        rows = sims.nsim
        parts = [sims.bind(field).reshape(rows, -1)[:, part] for field, part in self._readings]
        return np.concatenate(parts, axis=1, dtype=float)


def _load(path: Path) -> mujoco.MjModel:
    if path.suffix.lower() == ".xode":
        return load_xode(path)
    with reading(path, ValueError):
        return mujoco.MjModel.from_xml_path(str(path))


def _readings(model: mujoco.MjModel, text: str) -> list[tuple[str, Array]]:
    """Fields of MjData, each with the indices that are read once it is flattened."""
    sliced = _SLICED.fullmatch(text)
    name, *ends = sliced.groups() if sliced else (text, None, None)
    part = slice(*(None if end is None else int(end) for end in ends))
    if name in _names(model, "sensor", model.nsensor):
        sensor = model.sensor(name)
        whole = [("sensordata", sensor.adr + np.arange(sensor.dim[0]))]
    elif name in _names(model, "joint", model.njnt):
        joint, state = model.joint(name), mujoco.MjData(model).joint(name)
        whole = [
            ("qpos", joint.qposadr + np.arange(state.qpos.size)),
            ("qvel", joint.dofadr + np.arange(state.qvel.size)),
        ]
    elif name in _names(model, "body", model.nbody):
        whole = [("xpos", 3 * model.body(name).id + np.arange(3))]
    elif name in DATA_FIELDS:
        whole = [(name, np.arange(np.size(getattr(mujoco.MjData(model), name))))]
    else:
        kinds = ("sensor", model.nsensor), ("joint", model.njnt), ("body", model.nbody)
        known = [name for kind in kinds for name in _names(model, *kind)]
        raise SpecError(
            f"No sensor, joint, body or field of MjData is called {name!r}. "
            f"Choose from: {_listed(['qpos', 'qvel', 'sensordata', *known])}."
        )
    return [(field, indices[part]) for field, indices in whole]


def _controls(model: mujoco.MjModel, actuators: Sequence[str] | None) -> Array:
    """The places in ``ctrl`` that actions go to. An actuator may have several."""
    if actuators is None:
        controls = list(range(model.nu))
    else:
        ids = [_id(model, "actuator", model.nactuator, name) for name in actuators]
        require(len(set(ids)) == len(ids), "actuators", actuators, "named once each")
        firsts, counts = model.actuator_ctrladr[ids], model.actuator_ctrlnum[ids]
        controls = [at + k for at, count in zip(firsts, counts, strict=True) for k in range(count)]
    if not controls:
        raise DataError("The robot has no actuators, so a policy would have nothing to do.")
    return np.array(controls)


def _id(model: mujoco.MjModel, kind: str, count: int, name: str) -> int:
    names = _names(model, kind, count)
    if not name or name not in names:
        raise SpecError(f"No {kind} is called {name!r}. The model has: {_listed(names)}.")
    return names.index(name)


def _names(model: mujoco.MjModel, kind: str, count: int) -> list[str]:
    return [getattr(model, kind)(number).name for number in range(count)]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, names))) or "none with a name"


def _require_independent_rows(task: Task) -> None:
    """A sum over every episode has the right shape once it is added to a column, so try it out."""
    outputs = np.random.default_rng(0).uniform(-1, 1, (_TRIAL_ROWS, task.action_space.shape[0]))
    actions = Actions(task.action_space)(outputs)

    def last_rows_rewards(rows: range) -> list[Any]:
        rngs = [np.random.default_rng(row) for row in rows]
        episodes = Episodes(task, Simulations(task.model, len(rows)), rngs)
        return [episodes.step(actions[rows])[0][-1] for _ in range(_TRIAL_STEPS)]

    try:
        in_company = last_rows_rewards(range(_TRIAL_ROWS))
        alone = last_rows_rewards(range(_TRIAL_ROWS - 1, _TRIAL_ROWS))
    except DataError:
        raise
    except Exception as error:  # the user's own code
        raise DataError(
            f"A trial of the reward and ending raised {error!r}. {_ROWS_HINT}"
        ) from error
    if not np.allclose(in_company, alone, rtol=1e-9, atol=1e-12):
        raise DataError(f"An episode's reward depends on the others, or on chance. {_ROWS_HINT}")
