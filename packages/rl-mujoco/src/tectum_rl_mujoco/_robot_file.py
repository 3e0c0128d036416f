"""A robot's file as the data of a command."""

from __future__ import annotations

import functools
import hashlib
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tectum import DataError
from tectum.reading import Typed, read_bytes
from tectum_rl import Episodes
from tectum_rl_mujoco._user_robot import robot


def read_robot(path: Path, options: Mapping[str, Any]) -> Episodes:
    """The schema keeps every setting, but the functions in it are only ever names to show."""
    if "reward" not in options:
        raise DataError(f"{path} is a robot. Say what it is paid for: --reward module:function.")
    schema = {name: options[name] for name in _PARSERS if name in options}
    settings = {name: _parsed(name, value) for name, value in schema.items()}
    environment = functools.partial(robot, path.resolve(), **settings)
    environment().close()  # so that a mistake shows now
    described = repr({name: _plain(value) for name, value in settings.items()})
    digest = hashlib.sha256(read_bytes(path) + described.encode()).hexdigest()
    episodes = Episodes.of(environment, options.get("episodes"), name=path.name)
    return replace(episodes, schema=schema, version=digest)


def _parsed(name: str, value: Any) -> Any:
    parse = _PARSERS[name]
    if not isinstance(value, str):
        return value
    if parse is _function and not isinstance(value, Typed):
        raise DataError(
            f"The robot's {name} was {value!r}, and code is imported only when you name it. "
            f"If you trust it, add it to the command as {_flag(name)}."
        )
    try:
        return parse(value)
    except ValueError as error:
        raise DataError(f"Cannot use {_flag(name)} {value}: {error}") from error


def _function(text: str) -> Callable[..., Any]:
    """From ``module:function`` or ``folder/file.py:function``."""
    module, _, name = text.rpartition(":")
    if not module or not name:
        raise ValueError("write it as module:function.")
    folder = Path()
    if module.endswith(".py"):
        folder, module = Path(module).parent, Path(module).stem
    # A command's import path lacks the working folder. It stays on, for the workers' sake.
    if (place := os.path.abspath(folder)) not in sys.path:
        sys.path.insert(0, place)
    try:
        function: Callable[..., Any] = pkgutil.resolve_name(f"{module}:{name}")
    except Exception as error:  # the user's own code
        raise ValueError(f"{type(error).__name__}: {error}") from error
    return function


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _plain(value: Any) -> Any:
    """A function's own text holds its address, which differs from run to run."""
    return getattr(value, "__qualname__", type(value).__name__) if callable(value) else value


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


_PARSERS: dict[str, Callable[[str], Any]] = {
    "reward": _function,
    "terminate": _function,
    "sensors": _names,
    "actuators": _names,
    "max_control": float,
    "frame_skip": int,
    "reset_noise": float,
    "keyframe": str,
    "episode_steps": int,
}
