"""From the ways to name an environment to a Gymnasium environment."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs.registration import parse_env_id
from gymnasium.utils import EzPickle

import tectum
import tectum_rl.environments  # noqa: F401  (registers our ids with Gymnasium)

Env = gymnasium.Env[Any, Any]
Environment = str | Env | Callable[..., Env]


def make(environment: Environment, **options: Any) -> Env:
    """A new environment, from a Gymnasium id, a spec in ``tectum.environments`` or a function.

    ``options``, such as ``render_mode``, go to its constructor. An instance is copied.
    """
    if isinstance(environment, gymnasium.Env):
        return _copied(environment)
    if callable(environment):
        return environment(**options)
    if not isinstance(environment, str):
        raise tectum.SpecError(f"{environment!r} is no Gymnasium environment, nor the id of one.")
    try:
        if _is_spec(environment):
            return tectum.environments.build(environment, **options)
        return gymnasium.make(environment, **options)
    except (gymnasium.error.Error, ImportError, TypeError) as error:
        raise tectum.DataError(f"Cannot make the environment {environment}: {error}") from error


def names_environment(source: str) -> bool:
    """Whether text is meant as an environment, though its version or spelling may be wrong."""
    if _is_spec(source):
        return True
    try:
        _, name, version = parse_env_id(source.rpartition(":")[2])
    except gymnasium.error.Error:
        return False
    return version is not None or any(spec.name == name for spec in gymnasium.registry.values())


def _copied(environment: Env) -> Env:
    """An ``EzPickle`` is copied by making it anew, which would drop edits, as to a MuJoCo model."""
    inner = environment.unwrapped
    if isinstance(inner, EzPickle):
        with contextlib.suppress(TypeError, ValueError):  # it holds a C object or pointer
            clone = object.__new__(type(inner))
            copies = {id(inner): clone}
            vars(clone).update(copy.deepcopy(vars(inner), copies))
            return copy.deepcopy(environment, copies)
    return copy.deepcopy(environment)


def _is_spec(source: str) -> bool:
    return source.partition("(")[0].strip() in tectum.environments
