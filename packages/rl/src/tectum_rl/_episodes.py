"""An environment in the place of data, which is how the command line carries it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from tectum import Dataset
from tectum.settings import Size, check
from tectum_rl._make import Environment
from tectum_rl._problem import FIRST_TEST_SEED

TEST_EPISODES = 100
_TRAIN_EPISODES = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Episodes(Dataset):
    """Each example is the seed of an episode to be scored. Training never meets these seeds."""

    environment: Environment
    name: str

    @classmethod
    def of(
        cls, environment: Environment, episodes: int = TEST_EPISODES, name: str | None = None
    ) -> Episodes:
        """What a ``tectum_read_data`` hook returns for an environment. The test part is scored."""
        check(Size, episodes=episodes)
        seeds = FIRST_TEST_SEED + np.arange(_TRAIN_EPISODES + episodes)
        name = name or getattr(environment, "__name__", str(environment))
        whole = cls(seeds[:_TRAIN_EPISODES], environment=environment, name=name)
        return replace(whole, test=replace(whole, x=seeds[_TRAIN_EPISODES:]))

    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.name} {super().fingerprint()}".encode()).hexdigest()
