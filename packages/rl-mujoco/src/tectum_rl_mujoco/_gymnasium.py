"""What is offered for Gymnasium's own MuJoCo environments.

Every rollout loads this module, so it leaves MuJoCo until an environment has brought it in.
"""

from collections.abc import Callable
from typing import Any

from tectum import Array
from tectum_rl import Batch, Rollout


def fast_path(environment: Any, batch: Batch) -> Rollout | None:
    if not _is_gymnasiums(environment):
        return None
    from tectum_rl_mujoco._gymnasium_tasks import task_of
    from tectum_rl_mujoco._rollout import roll_out

    task = task_of(environment)
    return roll_out(task, batch) if task else None


def camera(environment: Any) -> Callable[[], Array] | None:
    """Gymnasium's renderer needs a display or MUJOCO_GL, and lets a runner leave the picture."""
    if not _is_gymnasiums(environment):
        return None
    from tectum_rl_mujoco._camera import Camera

    lens = Camera(environment.model)
    return lambda: lens.picture(environment.data)


def _is_gymnasiums(environment: Any) -> bool:
    return type(environment).__module__.startswith("gymnasium.envs.mujoco.")
