"""The rollout that suits any environment: copies of it take turns, and the policy steps once."""

from __future__ import annotations

import numpy as np

from tectum import DataError
from tectum_rl._batch import Batch, Rollout
from tectum_rl._make import Env, Environment, make
from tectum_rl._players import Players
from tectum_rl._spaces import Actions, Observations

MOST_COPIES = 128
"""A larger population plays in shifts, as an environment can be large."""


class Lockstep:
    def __init__(self, source: Environment, observations: Observations, actions: Actions) -> None:
        self._source, self._observations, self._actions = source, observations, actions
        self._copies: list[Env] = []

    def run(self, batch: Batch) -> Rollout:
        return batch.in_shifts(MOST_COPIES, self._play)

    def _play(self, batch: Batch) -> Rollout:
        count, copies = len(batch.seeds), self._copies
        copies += [make(self._source) for _ in range(count - len(copies))]
        if len({id(copy.unwrapped) for copy in copies}) < len(copies):
            raise DataError("The function must make a new environment each time it is called.")
        seen = [copies[row].reset(seed=seed)[0] for row, seed in enumerate(batch.seeds.tolist())]
        returns, live = [0.0] * count, np.arange(count)
        terminated, unstable = np.zeros((2, count), bool)
        players, observations = Players(batch), np.zeros((count, batch.policy.inputs))
        for _ in range(batch.max_steps):
            observations[live] = self._observations(seen)
            actions = self._actions(players(observations)[live])
            seen, ended = [], []
            for row, action in zip(live.tolist(), actions, strict=True):
                observation, reward, is_over, is_cut_short, info = copies[row].step(action)
                returns[row] += float(reward)
                if is_over or is_cut_short:
                    terminated[row], unstable[row] = is_over, info.get("unstable", False)
                    ended.append(row)
                else:
                    seen.append(observation)
            if ended:
                live = players.retire(np.array(ended))
            if not seen:
                break
        return Rollout(np.array(returns), players.steps, terminated, players.moments(), unstable)

    def close(self) -> None:
        while self._copies:
            self._copies.pop().close()
