"""What ``rollout`` asks of a fast path, and what it gets back."""

from __future__ import annotations

from dataclasses import dataclass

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
    """Of the raw observations acted on. A fast path whose inputs are well scaled may give none."""
