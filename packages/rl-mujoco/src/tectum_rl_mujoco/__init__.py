"""MuJoCo robots, XODE scenes, and rollouts of a whole population at once."""

from typing import TYPE_CHECKING

from tectum import lazy_exports

if TYPE_CHECKING:
    from tectum_rl_mujoco._environment import TaskEnv as TaskEnv
    from tectum_rl_mujoco._scenes import Box as Box
    from tectum_rl_mujoco._scenes import Capsule as Capsule
    from tectum_rl_mujoco._scenes import Cylinder as Cylinder
    from tectum_rl_mujoco._scenes import Scene as Scene
    from tectum_rl_mujoco._scenes import Sphere as Sphere
    from tectum_rl_mujoco._scenes import load_xode as load_xode
    from tectum_rl_mujoco._scenes import read_xode as read_xode
    from tectum_rl_mujoco._simulations import Simulations as Simulations
    from tectum_rl_mujoco._task import Task as Task
    from tectum_rl_mujoco._user_robot import robot as robot

# Every command imports this package for its hooks, so MuJoCo waits until a name is used.
_MODULES = {
    "Box": "_scenes",
    "Capsule": "_scenes",
    "Cylinder": "_scenes",
    "Scene": "_scenes",
    "Sphere": "_scenes",
    "load_xode": "_scenes",
    "read_xode": "_scenes",
    "Simulations": "_simulations",
    "Task": "_task",
    "TaskEnv": "_environment",
    "robot": "_user_robot",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
