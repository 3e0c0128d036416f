"""An environment in the place of data, which is how the command line carries it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from tectum import DataError, Dataset, require_memory
from tectum_rl._make import Environment
from tectum_rl._problem import FIRST_TEST_SEED

TEST_EPISODES = 100
_TRAIN_EPISODES = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Episodes(Dataset):
    """Each example is the seed of an episode to be scored. Training never meets these seeds."""

    environment: Environment
    name: str
    version: str = ""
    """What tells it from another environment of its name, so that a run does not resume there."""

    @classmethod
    def of(
        cls, environment: Environment, episodes: int | str | None = None, name: str | None = None
    ) -> Episodes:
        """What a ``tectum_read_data`` hook returns for an environment. The test part is scored.

        ``episodes``, the size of that part, may be the text of the option.
        """
        count = str(TEST_EPISODES if episodes is None else episodes)
        if not count.isdecimal() or not int(count):
            raise DataError(f"episodes must be a whole number above 0, not {episodes!r}.")
        require_memory(64 * int(count), f"Scoring {int(count):,} episodes", "Ask for fewer.")
        seeds = FIRST_TEST_SEED + np.arange(_TRAIN_EPISODES + int(count))
        name = name or getattr(environment, "__name__", str(environment))
        whole = cls(seeds[:_TRAIN_EPISODES], environment=environment, name=name)
        return replace(whole, test=replace(whole, x=seeds[_TRAIN_EPISODES:]))

    def fingerprint(self) -> str:
        text = f"{self.name} {self.version} {super().fingerprint()}"
        return hashlib.sha256(text.encode()).hexdigest()
