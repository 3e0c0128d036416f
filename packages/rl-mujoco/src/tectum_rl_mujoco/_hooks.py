"""Every command imports this module, so it leaves MuJoCo until it is needed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tectum
from tectum.reading import read_top


@tectum.hookimpl
def tectum_convert(source: Path, target: Path) -> bool | None:
    if source.suffix.lower() != ".xode":
        return None
    from tectum_rl_mujoco._scenes import read_xode

    read_xode(source).save(target)
    return True


@tectum.hookimpl(tryfirst=True)
def tectum_read_data(source: str, options: Mapping[str, Any]) -> tectum.Dataset | None:
    if not _is_robot(path := Path(source)):
        return None
    from tectum_rl_mujoco._robot_file import read_robot

    return read_robot(path, options)


@tectum.hookimpl
def tectum_data_options() -> Mapping[str, str]:
    return {
        "reward": "For a robot: module:function, called as function(sims, actions).",
        "terminate": "For a robot: module:function, which says of sims which episodes are over.",
        "sensors": "For a robot: what it observes, by name (qpos,qvel,sensordata).",
        "actuators": "For a robot: what it drives, by name (all).",
        "max_control": "For a robot: the range of actuators that have none (1).",
        "frame_skip": "For a robot: steps of the physics for each action (1).",
        "reset_noise": "For a robot: how far its first positions and speeds vary (0.01).",
        "keyframe": "For a robot: the keyframe that it starts from.",
        "episode_steps": "For a robot: the most actions in an episode (1000).",
    }


def _is_robot(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in (".xml", ".mjcf", ".xode") or not path.is_file():
        return False
    return suffix != ".xml" or "<mujoco" in read_top(path, "utf-8")
