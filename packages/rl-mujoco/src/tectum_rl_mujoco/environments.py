"""PyBrain's robots. Importing this module gives them their Gymnasium ids.

>>> gymnasium.make("tectum_rl_mujoco.environments:tectum/JohnnieStanding-v0").action_space.shape
(11,)
"""

from typing import Any

import gymnasium

from tectum.settings import check, one_of
from tectum_rl_mujoco._environment import TaskEnv
from tectum_rl_mujoco._robots.acrobot import SwingUp, acrobot_scene
from tectum_rl_mujoco._robots.ccrl import GraspingGlass, GraspingPlate, Reaching
from tectum_rl_mujoco._robots.ccrl_scene import ccrl_scene
from tectum_rl_mujoco._robots.hinged import Hinged
from tectum_rl_mujoco._robots.johnnie import (
    Jumping,
    RobustStanding,
    Standing,
    StandingUp,
    johnnie_scene,
)

__all__ = ["acrobot", "acrobot_scene", "ccrl", "ccrl_scene", "johnnie", "johnnie_scene"]

_Env = gymnasium.Env[Any, Any]
_TASKS: dict[str, type[Hinged]] = {
    "Acrobot": SwingUp,
    "JohnnieStanding": Standing,
    "JohnnieRobustStanding": RobustStanding,
    "JohnnieJumping": Jumping,
    "JohnnieStandingUp": StandingUp,
    "CCRLGlass": GraspingGlass,
    "CCRLPlate": GraspingPlate,
    "CCRLTable": Reaching,
}


def acrobot(**options: Any) -> _Env:
    """Swing a pendulum up and hold it there. ``noise`` is the deviation of its first speed."""
    return gymnasium.make("tectum/Acrobot-v0", **options)


def johnnie(task: str = "standing", **options: Any) -> _Env:
    """A humanoid's "standing", "robust_standing", "jumping" or "standing_up".

    ``noise`` is the deviation of the joints' first speeds, and robust standing has ``push_steps``.
    """
    check(one_of("standing", "robust_standing", "jumping", "standing_up"), task=task)
    return gymnasium.make(f"tectum/Johnnie{task.title().replace('_', '')}-v0", **options)


def ccrl(task: str = "glass", **options: Any) -> _Env:
    """Grasp a "glass" or a "plate", or just reach over the "table".

    ``noise`` is the deviation of the joints' first speeds, and ``shift`` moves the object.
    """
    check(one_of("glass", "plate", "table"), task=task)
    return gymnasium.make(f"tectum/CCRL{task.title()}-v0", **options)


def _environment(robot: str, render_mode: str | None = None, **options: Any) -> TaskEnv:
    return TaskEnv(_TASKS[robot](**options), render_mode)


# gymnasium.make looks here before it adds the render modes "human" and "rgb_array_list".
vars(_environment)["metadata"] = TaskEnv.metadata

for _name, _task in _TASKS.items():
    gymnasium.register(
        f"tectum/{_name}-v0",
        f"{__name__}:_environment",
        max_episode_steps=_task.length,
        kwargs={"robot": _name},
    )
