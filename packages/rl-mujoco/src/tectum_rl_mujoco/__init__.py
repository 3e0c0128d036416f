"""MuJoCo robots, XODE scenes, and rollouts of a whole population at once."""

from typing import TYPE_CHECKING

from tectum import lazy_exports

if TYPE_CHECKING:
    from tectum_rl_mujoco._environment import TaskEnv as TaskEnv
    from tectum_rl_mujoco._simulations import Simulations as Simulations
    from tectum_rl_mujoco._task import Task as Task

# Every command imports this package for its hooks, so MuJoCo waits until a name is used.
_MODULES = {
    "Simulations": "_simulations",
    "Task": "_task",
    "TaskEnv": "_environment",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
