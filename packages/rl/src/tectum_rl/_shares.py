"""What it takes for workers to share a batch of episodes."""

from __future__ import annotations

import contextlib
import copy
import functools
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

import tectum
from tectum import Spec
from tectum_rl._batch import Rollout
from tectum_rl._make import Env, Environment, make
from tectum_rl._moments import Moments


def portable(source: Environment, made: Env) -> Environment:
    """What makes the environment in a process that lacks the names registered in this one."""
    if isinstance(source, gymnasium.Env) and isinstance(source.unwrapped, EzPickle):
        with contextlib.suppress(TypeError, ValueError):  # it holds a C object or pointer
            copy.deepcopy(vars(source.unwrapped))
            return functools.partial(_with_attributes, source, dict(vars(source.unwrapped)))
    if not isinstance(source, str):
        return source
    if source.partition("(")[0].strip() not in tectum.environments:
        return functools.partial(gymnasium.make, made.spec or source)
    spec = Spec.parse(source)
    settings = dict(spec.kwargs)
    factory = tectum.environments.choose(spec.name, settings.pop("provider", None)).load()
    return functools.partial(factory, *spec.args, **settings)


def _with_attributes(environment: Env, attributes: dict[str, Any]) -> Env:
    """An ``EzPickle`` arrives made anew, so any edits to it have to be put back."""
    vars(environment.unwrapped).update(attributes)
    return make(environment)


def pooled(played: Rollout) -> Rollout:
    """Moments come row by row and are summed only here, so the shares cannot change them."""
    if played.moments is None:
        return played
    samples, means, variances = (np.array(part, ndmin=2) for part in played.moments)
    total = int(samples.sum())
    weights = samples.T / max(total, 1)
    mean = (weights * means).sum(axis=0)
    variance = (weights * (variances + (means - mean) ** 2)).sum(axis=0)
    return replace(played, moments=Moments(total, mean, variance))
