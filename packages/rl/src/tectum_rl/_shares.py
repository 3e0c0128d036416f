"""Cutting a batch of episodes into shares for workers, and joining what they return."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import gymnasium
import numpy as np

import tectum
from tectum import Spec
from tectum_rl._batch import Rollout
from tectum_rl._make import Env, Environment
from tectum_rl._moments import Moments


def portable(source: Environment, made: Env) -> Environment:
    """What makes the environment in a process that lacks the names registered in this one."""
    if not isinstance(source, str):
        return source
    if source.partition("(")[0].strip() not in tectum.environments:
        return functools.partial(gymnasium.make, made.spec or source)
    spec = Spec.parse(source)
    settings = dict(spec.kwargs)
    factory = tectum.environments.choose(spec.name, settings.pop("provider", None)).load()
    return functools.partial(factory, *spec.args, **settings)


def joined(shares: Sequence[Rollout]) -> Rollout:
    """Moments that come row by row are pooled only here, so the cuts cannot change their sums."""
    returns = np.hstack([share.returns for share in shares])
    steps = np.hstack([share.steps for share in shares])
    terminated = np.hstack([share.terminated for share in shares])
    measured = [share.moments for share in shares if share.moments]
    return Rollout(returns, steps, terminated, _pooled(measured) if measured else None)


def _pooled(parts: Sequence[Moments]) -> Moments:
    samples = np.hstack([part.samples for part in parts])[:, None]
    means = np.vstack([part.mean for part in parts])
    variances = np.vstack([part.variance for part in parts])
    total = int(samples.sum())
    weights = samples / max(total, 1)
    mean = (weights * means).sum(axis=0)
    return Moments(total, mean, (weights * (variances + (means - mean) ** 2)).sum(axis=0))
