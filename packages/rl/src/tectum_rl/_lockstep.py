"""The rollout that suits any environment: copies of it take turns, and the policy steps once."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tectum import Array, DataError
from tectum_rl._batch import Batch, Rollout
from tectum_rl._make import Env, Environment, make
from tectum_rl._moments import Moments
from tectum_rl._spaces import Actions, Observations

MOST_COPIES = 128
"""A larger population plays in shifts, as an environment can be large."""
_NUMBERS_KEPT = 1 << 16


class Lockstep:
    def __init__(self, source: Environment, observations: Observations, actions: Actions) -> None:
        self._source, self._observations, self._actions = source, observations, actions
        self._copies: list[Env] = []

    def run(self, batch: Batch) -> Rollout:
        tally = _Tally(self._observations.size) if batch.measure else None
        shifts = [slice(at, at + MOST_COPIES) for at in range(0, len(batch.seeds), MOST_COPIES)]
        results = [
            self._play(
                replace(batch, parameters=batch.parameters[at], seeds=batch.seeds[at]), tally
            )
            for at in shifts
        ]
        returns, steps, terminated = map(np.concatenate, zip(*results, strict=True))
        return Rollout(returns, steps, terminated, tally.total() if tally else None)

    def _play(self, batch: Batch, tally: _Tally | None) -> tuple[Array, Array, Array]:
        count, copies = len(batch.seeds), self._copies
        copies += [make(self._source) for _ in range(count - len(copies))]
        if len({id(copy.unwrapped) for copy in copies}) < len(copies):
            raise DataError("The function must make a new environment each time it is called.")
        seen = [copies[row].reset(seed=seed)[0] for row, seed in enumerate(batch.seeds.tolist())]
        returns, steps = [0.0] * count, np.full(count, batch.max_steps)
        terminated, live = np.zeros(count, bool), np.arange(count)
        stream = batch.policy.stream(parameters=batch.parameters)
        mean, scale = batch.normaliser.mean, batch.normaliser.scale
        inputs = np.zeros((count, batch.policy.inputs), batch.policy.dtype)
        for step in range(1, batch.max_steps + 1):
            observations = self._observations(seen)
            if tally:
                tally.add(observations)
            inputs[live] = (observations - mean) * scale
            try:
                actions = self._actions(stream(inputs)[live])
            except DataError as error:
                raise DataError(
                    f"The observation before step {step} is unusable: {error}"
                ) from error
            seen, ended = [], []
            for row, action in zip(live.tolist(), actions, strict=True):
                observation, reward, is_over, is_cut_short, _ = copies[row].step(action)
                returns[row] += float(reward)
                if is_over or is_cut_short:
                    steps[row], terminated[row] = step, is_over
                    ended.append(row)
                else:
                    seen.append(observation)
            if not seen:
                break
            if ended:
                stream.retire(ended)
                live = np.setdiff1d(live, ended, assume_unique=True)
        return np.array(returns), steps, terminated

    def close(self) -> None:
        while self._copies:
            self._copies.pop().close()


class _Tally:
    """Takes moments over many steps at once, which costs far less than at every step."""

    def __init__(self, inputs: int) -> None:
        self._moments, self._waiting = Moments.empty(inputs), list[Array]()

    def add(self, observations: Array) -> None:
        self._waiting.append(observations)
        if len(self._waiting) * observations.size > _NUMBERS_KEPT:
            self.total()

    def total(self) -> Moments:
        if self._waiting:
            self._moments = self._moments.merged(Moments.of(np.concatenate(self._waiting)))
            self._waiting.clear()
        return self._moments
