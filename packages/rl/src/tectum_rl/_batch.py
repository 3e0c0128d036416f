"""What ``rollout`` asks of a fast path, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tectum import Array, Network
from tectum_rl._moments import Moments


@dataclass(frozen=True, eq=False)
class Batch:
    """An episode for each row of ``parameters``. Shapes and sizes have been checked."""

    policy: Network
    """Its outputs become actions as ``Actions`` says."""
    parameters: Array
    """``(rows, n)``, finite, and of the policy's dtype."""
    seeds: Array
    """``(rows,)`` integers. An episode starts as it would after ``reset(seed=...)``."""
    max_steps: int
    """Episodes are truncated here."""
    normaliser: Moments
    """The policy is given ``(observation - normaliser.mean) * normaliser.scale``."""
    measure: bool
    """Whether ``Rollout.moments`` is wanted."""

    def in_shifts(self, most: int, play: Callable[[Batch], Rollout]) -> Rollout:
        """Play at most so many rows at a time."""
        shifts = [slice(at, at + most) for at in range(0, len(self.seeds), most)]
        parts = (
            replace(self, parameters=self.parameters[at], seeds=self.seeds[at]) for at in shifts
        )
        return Rollout.joined([play(part) for part in parts])


@dataclass(frozen=True, eq=False)
class Rollout:
    """How each row's episode went."""

    returns: Array
    """``(rows,)`` sums of rewards, not discounted."""
    steps: Array
    """``(rows,)`` counts of the actions taken."""
    terminated: Array
    """``(rows,)``: true if the task itself ended, and false if the episode was only cut short."""
    moments: Moments | None = None
    """Of the raw observations acted on. A fast path whose inputs are well scaled may give none.

    It gives them for each row, as ``Players`` does, so that it is no matter how the rows are shared
    among workers. ``rollout`` pools them.
    """
    unstable: Array | None = None
    """``(rows,)``: true if the episode terminated because its simulation broke down."""

    def count_unstable(self) -> int:
        return 0 if self.unstable is None else int(self.unstable.sum())

    @classmethod
    def joined(cls, parts: Sequence[Rollout]) -> Rollout:
        """The rows of each part in turn."""
        return cls(*map(_joined, zip(*(vars(part).values() for part in parts), strict=True)))


def _joined(parts: Sequence[Any]) -> Any:
    if parts[0] is None or len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], Moments):
        return Moments(*map(_joined, zip(*parts, strict=True)))
    return np.concatenate(parts)
