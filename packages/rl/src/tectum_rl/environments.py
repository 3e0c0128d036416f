"""tectum's own environments. Importing this module gives them their Gymnasium ids.

>>> gymnasium.make("tectum_rl.environments:tectum/DoublePole-v0").observation_space.shape
(6,)
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium

from tectum.settings import Size, check
from tectum_rl._environments.mazes import ROOMS, Maze, TMaze
from tectum_rl._environments.poles import DoublePole, Pole
from tectum_rl._environments.tasks import HORIZON

__all__ = ["DoublePole", "Maze", "Pole", "TMaze", "double_pole", "maze", "pole", "t_maze"]

_Env = gymnasium.Env[Any, Any]
_BALANCED = 100_000
_MAZE_STEPS = 200


def pole(
    *,
    velocities: bool = True,
    discrete: bool = False,
    random_start: bool = True,
    steps: int = HORIZON,
    render_mode: str | None = None,
) -> _Env:
    """Bring a pole upright in the middle of the track. Each step spent elsewhere costs 1."""
    options = {"velocities": velocities, "discrete": discrete, "random_start": random_start}
    return _make("Pole", steps, None, render_mode=render_mode, **options)


def double_pole(
    *,
    velocities: bool = True,
    damping: bool = False,
    discrete: bool = False,
    start_degrees: float = 4.0,
    track_friction: float = 0.0005,
    steps: int | None = None,
    render_mode: str | None = None,
) -> _Env:
    """Keep two poles up. The return is the actions survived, of 100,000 by default.

    With ``damping`` it is Gruau's fitness, which also pays for stillness, over 1,000 steps.
    """
    if steps is None:
        steps = HORIZON if damping else _BALANCED
    return _make(
        "DoublePole",
        steps,
        None if damping else steps,
        velocities=velocities,
        damping=damping,
        discrete=discrete,
        start_degrees=start_degrees,
        track_friction=track_friction,
        render_mode=render_mode,
    )


def maze(
    layout: Sequence[str] = ROOMS,
    *,
    slip: float = 0.0,
    steps: int = _MAZE_STEPS,
    render_mode: str | None = None,
) -> _Env:
    """Find the goal of a grid; see ``Maze``."""
    return _make("Maze", steps, None, layout=layout, slip=slip, render_mode=render_mode)


def t_maze(length: int = 10, *, render_mode: str | None = None) -> _Env:
    """Remember a sign to the end of a corridor; see ``TMaze``."""
    return _make("TMaze", TMaze(length).steps, 4.0, length=length, render_mode=render_mode)


def _make(name: str, steps: int, solved_at: float | None, **options: Any) -> _Env:
    check(Size, steps=steps)
    spec = gymnasium.spec(f"tectum/{name}-v0")
    spec = replace(spec, max_episode_steps=int(steps), reward_threshold=solved_at)
    return gymnasium.make(spec, **options)


def _register(
    name: str, kind: type, steps: int | None, solved_at: float | None = None, **options: Any
) -> None:
    gymnasium.register(
        f"tectum/{name}-v0",
        f"{__name__}:{kind.__name__}",
        reward_threshold=solved_at,
        max_episode_steps=steps,
        kwargs=options,
    )


_register("Pole", Pole, HORIZON)
_register("PoleNoVelocities", Pole, HORIZON, velocities=False)
_register("DoublePole", DoublePole, _BALANCED, _BALANCED)
_register("DoublePoleNoVelocities", DoublePole, _BALANCED, _BALANCED, velocities=False)
_register("DoublePoleDamping", DoublePole, HORIZON, velocities=False, damping=True)
_register("Maze", Maze, _MAZE_STEPS)
_register("TMaze", TMaze, None, 4.0)
