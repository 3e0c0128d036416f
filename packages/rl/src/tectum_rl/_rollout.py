"""An episode for each member of a population."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from importlib.metadata import entry_points
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit
from numpy.typing import ArrayLike

from tectum import Array, DataError, Network, PluginError, Workers
from tectum.settings import Size, check
from tectum_rl._batch import Batch, Rollout
from tectum_rl._lockstep import Lockstep
from tectum_rl._make import Env, Environment, make
from tectum_rl._moments import Moments
from tectum_rl._shares import pooled, portable
from tectum_rl._spaces import Actions, Observations, require_fit

DEFAULT_MAX_STEPS = 1000
"""For an environment with no time limit, where a deterministic policy could go on for ever."""

FastPath = Callable[[Env, Batch], Rollout | None]


def rollout(
    environment: Environment,
    policy: Network,
    parameters: ArrayLike | None = None,
    *,
    seed: ArrayLike = 0,
    max_steps: int | None = None,
    normaliser: Moments | None = None,
) -> Rollout:
    """Run an episode for each row of the ``(population, n)`` array ``parameters``.

    With one ``seed`` all rows meet the same start, so that they compare fairly; a list gives each
    row its own. Without ``parameters``, the policy's own weights play an episode for each seed.
    Within ``joblib.parallel_config``, its workers share the rows.

    >>> policy = Network(4, ["dense(2, bias=False)"])
    >>> balancer = [0, 0, 0, 0.5, 0, 3, 0, 1]
    >>> rollout("CartPole-v1", policy, [balancer, np.zeros(8)], seed=0).steps.tolist()
    [500, 11]
    """
    with contextlib.closing(Arena(environment, max_steps)) as arena:
        return arena.run(policy, parameters, seed, normaliser)


class Arena:
    """An environment that is ready for many rollouts, by its fast path if it has one."""

    def __init__(self, environment: Environment, max_steps: int | None = None) -> None:
        self.environment = make(environment)
        self.observations = Observations(self.environment.observation_space)
        self.actions = Actions(self.environment.action_space)
        wrappers = _wrappers(self.environment)
        limits = [one._max_episode_steps for one in wrappers if isinstance(one, TimeLimit)]
        if max_steps is not None:
            check(Size, max_steps=max_steps)
            limits.append(max_steps)
        self.max_steps: int = min(limits, default=DEFAULT_MAX_STEPS)
        # Any other wrapper may change what a fast path would reproduce.
        self._is_bare = {*map(type, wrappers)} <= {OrderEnforcing, PassiveEnvChecker, TimeLimit}
        self._lockstep = Lockstep(environment, self.observations, self.actions)
        self._source = environment
        self._hired: dict[tuple[Network, int], Workers] = {}

    def run(
        self,
        policy: Network,
        parameters: ArrayLike | None,
        seed: ArrayLike,
        normaliser: Moments | None = None,
        *,
        measure: bool = False,
    ) -> Rollout:
        require_fit(policy, self.observations, self.actions)
        normaliser = normaliser or Moments.empty(policy.inputs)
        rows, seeds = _rows(policy, parameters, seed)
        workers = self._workers_for(policy)
        if not workers.are_used:
            batch = Batch(policy, rows, seeds, self.max_steps, normaliser, measure)
            return pooled(self._run_here(batch))
        tasks = ((rows[at], seeds[at], normaliser, measure) for at in workers.shares(len(rows)))
        return pooled(Rollout.joined(list(workers.map(tasks))))

    def _workers_for(self, policy: Network) -> Workers:
        """They keep the policy's compiled code and their environments from one run to the next."""
        key = policy, id(policy.backend)
        if key not in self._hired:
            self._dismiss()
            source = portable(self._source, self.environment)
            self._hired[key] = Workers(functools.partial(_player, source, self.max_steps, policy))
        return self._hired[key]

    def _dismiss(self) -> None:
        while self._hired:
            self._hired.popitem()[1].close()

    def _run_here(self, batch: Batch) -> Rollout:
        if self._is_bare:
            for fast_path in _own_fast_path, *_installed_fast_paths():
                if (result := fast_path(self.environment.unwrapped, batch)) is not None:
                    return result
        return self._lockstep.run(batch)

    def play(self, act: Callable[[Any], Any], seed: int) -> Iterator[float]:
        """Play one episode in ``environment`` itself, and yield each reward."""
        observation, _ = self.environment.reset(seed=seed)
        for _step in range(self.max_steps):
            observation, reward, terminated, truncated, _ = self.environment.step(act(observation))
            yield float(reward)
            if terminated or truncated:
                return

    def close(self) -> None:
        self.environment.close()
        self._lockstep.close()
        self._dismiss()


def _player(source: Environment, max_steps: int, policy: Network) -> Callable[[Any], Rollout]:
    """What a worker does with a share of the rows."""
    arena = Arena(source, max_steps)

    def play(task: tuple[Array, Array, Moments, bool]) -> Rollout:
        rows, seeds, normaliser, measure = task
        return arena._run_here(Batch(policy, rows, seeds, max_steps, normaliser, measure))

    weakref.finalize(play, arena.close)
    return play


def _rows(policy: Network, parameters: ArrayLike | None, seed: ArrayLike) -> tuple[Array, Array]:
    seeds, size = np.asarray(seed), policy.parameters.size
    if seeds.dtype.kind not in "iu" or seeds.ndim > 1 or (seeds < 0).any():
        raise DataError(f"seed must be a whole number of at least 0, or a list of them: {seed!r}.")
    if parameters is None:
        parameters = np.tile(policy.parameters, (seeds.size, 1))
    rows = np.asarray(parameters, policy.dtype)
    if rows.shape[1:] != (size,) or not len(rows):
        raise DataError(f"parameters must have shape (population, {size}), not {rows.shape}.")
    if not np.isfinite(rows).all():
        raise DataError("parameters must be finite.")
    if seeds.shape not in ((), (len(rows),)):
        raise DataError(f"There are {seeds.size} seeds for {len(rows)} rows of parameters.")
    return rows, np.broadcast_to(seeds, len(rows))


def _wrappers(environment: Env) -> list[Env]:
    is_wrapper = isinstance(environment, gymnasium.Wrapper)
    return [environment, *_wrappers(environment.env)] if is_wrapper else []  # type: ignore[attr-defined]


def _own_fast_path(environment: Env, batch: Batch) -> Rollout | None:
    offered = getattr(environment, "batched_rollout", None)
    return offered(batch) if offered else None


@functools.cache
def _installed_fast_paths() -> list[FastPath]:
    paths = []
    for entry in entry_points(group="tectum_rl.fast_paths"):
        try:
            paths.append(entry.load())
        except Exception as error:
            raise PluginError(f"Cannot load the fast path {entry.value}: {error}") from error
    return paths
