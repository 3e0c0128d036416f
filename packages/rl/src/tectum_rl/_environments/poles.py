"""A cart-pole task as a Gymnasium environment, and as one compiled loop with its policy."""

import functools
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

import tectum
from tectum import Array, Backend, Compiled, DataError, Network, Value, ops
from tectum.settings import Size, check
from tectum_rl._batch import Batch, Rollout
from tectum_rl._environments.drawing import Drawn, draw_cart
from tectum_rl._environments.physics import State
from tectum_rl._environments.tasks import OnePole, Progress, Task, TwoPoles
from tectum_rl._moments import Moments

_FLOAT32_COUNTS_TO = 1 << 24


class Cart(Drawn, gymnasium.Env[Array, Any]):
    """The action is a push from -1 to 1 or, in a discrete task, 0, 1 or 2: left, none or right.

    ``reset(options={"state": ...})`` starts from the given physical variables.
    """

    metadata = Drawn.metadata | {"render_fps": 50}

    def __init__(self, task: Task, render_mode: str | None) -> None:
        super().__init__(render_mode)
        self.task, self._variables = task, len(task.scales)
        inputs = self._variables if task.velocities else self._variables // 2
        largest = float(np.finfo(np.float32).max)  # Gymnasium's checker objects to infinity
        self.observation_space = spaces.Box(-largest, largest, (inputs,), np.float64)
        self.action_space = spaces.Discrete(3) if task.discrete else spaces.Box(-1, 1, (1,))

    @property
    def state(self) -> Array:
        """The physical variables, in SI units."""
        return self._progress[: self._variables].copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        given = (options or {}).get("state")
        (start,) = self._checked([self.task.start(self.np_random) if given is None else given])
        self._progress = np.concatenate([start, np.zeros(1 + self.task.tally_width)])
        return _call(_observer(self.task), start), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        push = np.asarray(action, float).reshape(-1) - self.task.discrete
        is_valid = push.size == 1 and not np.isnan(push[0])
        if not is_valid or (self.task.discrete and push[0] not in (-1, 0, 1)):
            raise DataError(f"The action must be in {self.action_space}, not {action!r}.")
        results = _call(_stepper(self.task), np.concatenate([push, self._progress]))
        (reward, has_failed), size = results[:2].tolist(), len(self._progress)
        self._progress = results[2 : 2 + size]
        return results[2 + size :], reward, bool(has_failed), False, {}

    def draw(self) -> Array:
        return draw_cart(*self.task.pose(self.state))

    def batched_rollout(self, batch: Batch) -> Rollout:
        seeds, rows = np.unique(batch.seeds, return_inverse=True)
        starts = np.array([self.task.start(np.random.default_rng(seed)) for seed in seeds])
        return self._play(
            batch.policy, batch.parameters, starts[rows], batch.max_steps, batch.normaliser
        )

    def rollout_from(self, states: ArrayLike, policy: Network, *, max_steps: int) -> Rollout:
        """An episode from each row of physical variables, as in a test of generalisation."""
        check(Size, max_steps=max_steps)
        starts = self._checked(states)
        needed = spaces.flatdim(self.observation_space), spaces.flatdim(self.action_space)
        if (policy.inputs, policy.outputs) != needed:
            raise DataError("The policy must have {} inputs and {} outputs.".format(*needed))
        parameters = np.tile(policy.parameters, (len(starts), 1))
        return self._play(policy, parameters, starts, max_steps, Moments.empty(policy.inputs))

    def _play(
        self, policy: Network, parameters: Array, starts: Array, steps: int, normaliser: Moments
    ) -> Rollout:
        dtype = policy.dtype.name if steps <= _FLOAT32_COUNTS_TO else "float64"
        episodes = _player(self.task, policy, policy.backend, dtype)
        results = _call(episodes, parameters, starts, normaliser.mean, normaliser.scale, steps)
        returns, clock, has_failed = results.T
        return Rollout(returns.astype(float), clock.astype(int), has_failed > 0)

    def _checked(self, states: ArrayLike) -> Array:
        rows = np.asarray(states, float)
        if rows.shape[1:] != (self._variables,) or not np.isfinite(rows).all():
            raise DataError(f"A state is {self._variables} finite numbers, unlike {states!r}.")
        return rows


class Pole(Cart):
    """One pole. The state is (angle, spin, x, speed), and the options are those of ``pole``."""

    def __init__(self, *, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(OnePole(**options), render_mode)


class DoublePole(Cart):
    """Two poles. The state is (x, speed, angle 1, spin 1, angle 2, spin 2); see ``double_pole``."""

    def __init__(self, *, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(TwoPoles(**options), render_mode)


def _call(function: Compiled, *arguments: Any) -> Array:
    return function.backend.to_numpy(function(*arguments))


@functools.cache
def _observer(task: Task) -> Compiled:
    return tectum.compile(lambda x: task.observe(ops.split(x, x.width)), dtype="float64")


@functools.cache
def _stepper(task: Task) -> Compiled:
    # A call costs more for each argument than for the physics, so one vector goes each way.
    def step(packed: Value) -> Value:
        push, *motion, clock, tally = ops.split(
            packed, [1] * (2 + len(task.scales)) + [task.tally_width]
        )
        before = Progress(tuple(motion), clock, tally)
        after = task.advance(before, ops.clip(push, -1, 1))
        reward, has_failed = task.score(after) - task.score(before), task.has_failed(after.motion)
        return ops.concat(
            reward, has_failed, *after.motion, after.clock, after.tally, task.observe(after.motion)
        )

    return tectum.compile(step, dtype="float64")


@functools.lru_cache(maxsize=16)
def _player(task: Task, policy: Network, backend: Backend, dtype: str) -> Compiled:
    def episodes(weights: Value, starts: Value, mean: Value, scale: Value, steps: Value) -> Value:
        def decide(motion: State, memory: Value | None = None) -> tuple[Value, State]:
            inputs = (task.observe(motion) - mean) * scale
            trace = policy.trace(weights, inputs, state=memory, stepping=True)
            return _push(trace.output), (trace.state,) if policy.state_size else ()

        def step(carried: Any, _: Value) -> tuple[Any, None]:
            before, push, memory = carried
            after = task.advance(Progress(*before), push)
            return (tuple(after), *decide(after.motion, *memory)), None

        def is_over(carried: Any) -> Value:
            return task.has_failed(Progress(*carried[0]).motion)

        # The first decision precedes the loop, as it starts from the layers' own initial states.
        motion = ops.split(starts, starts.width)
        start = motion, ops.zeros_like(starts, 1), ops.zeros_like(starts, task.tally_width)
        carried, _ = ops.scan(step, (start, *decide(motion)), steps=steps, until=is_over)
        end = Progress(*carried[0])
        return ops.concat(task.score(end), end.clock, is_over(carried))

    return tectum.compile(episodes, backend, dtype=dtype)


def _push(outputs: Value) -> Value:
    """What ``Actions`` makes of one output, or of three, of which the first largest wins."""
    if outputs.width == 1:
        return ops.clip(outputs, -1, 1)
    left, none, right = ops.split(outputs, 3)
    return ops.where(left >= ops.maximum(none, right), -1, right > none)
