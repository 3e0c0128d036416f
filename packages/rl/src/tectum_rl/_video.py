"""An episode as a GIF."""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import tectum
from tectum_rl._make import Env
from tectum_rl._rollout import Arena

MOST_FRAMES = 500
"""A GIF is put together in memory, so a longer episode is sped up."""
_CAMERAS = "tectum_rl.cameras"
_SHORTEST_MILLISECONDS = 20  # browsers slow down frames that are any shorter


def record(
    arena: Arena, act: Callable[[Any], Any], seed: int, path: str | os.PathLike[str]
) -> None:
    from PIL import Image

    if Path(path).suffix.lower() != ".gif":
        raise tectum.TectumError(f"The name of the video {path} must end in .gif.")
    environment = arena.environment
    modes = environment.metadata.get("render_modes", ())
    if environment.render_mode != "rgb_array" or "rgb_array" not in modes:
        raise tectum.DataError('A video needs an environment with render_mode="rgb_array".')
    frames, stride, render = [], 1, _camera_for(environment)
    try:
        for step, _ in enumerate(arena.play(act, seed)):
            if step % stride == 0:
                frames.append(Image.fromarray(np.asarray(render())).quantize())
            if len(frames) > MOST_FRAMES:
                frames, stride = frames[::2], 2 * stride
    except gymnasium.error.Error as error:
        raise tectum.DataError(f"Cannot render the environment: {error}") from error
    duration = max(1000 / (environment.metadata.get("render_fps") or 30), _SHORTEST_MILLISECONDS)
    with tectum.replacing(path) as draft:
        frames[0].save(draft, save_all=True, append_images=frames[1:], duration=duration, loop=0)


def _camera_for(environment: Env) -> Callable[[], Any]:
    """A plugin may draw an environment better than it draws itself."""
    offers = (entry.load()(environment.unwrapped) for entry in entry_points(group=_CAMERAS))
    return next(filter(None, offers), environment.render)
