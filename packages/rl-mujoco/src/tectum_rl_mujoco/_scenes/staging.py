"""Camera, light and floor tiles. MuJoCo's own take +z as up, and would show a scene on its side."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

if TYPE_CHECKING:
    from tectum_rl_mujoco._scenes.scene import Scene

CAMERA = "track"
FLOOR = "floor"
"""The material of planes."""
_VIEWPOINT = np.array([-0.48, 0.36, 0.8])


def stage(spec: mujoco.MjSpec, scene: Scene) -> None:
    bodies = scene.bodies.values()
    positions = np.array([body.position for body in bodies] or [(0, 0, 0)])
    reaches = np.array([math.hypot(*(b.shape or b.mass_shape).half_sizes) for b in bodies] or [1])
    centre = (positions.min(axis=0) + positions.max(axis=0)) / 2
    radius = (np.linalg.norm(positions - centre, axis=1) + reaches).max()
    spec.stat.center, spec.stat.extent = centre, 2 * radius

    holder = spec.body(scene.followed or "world")
    position, frame = centre + 3 * radius * _VIEWPOINT, view_from(_VIEWPOINT)
    if scene.followed is not None:
        body = scene.bodies[scene.followed]
        back = body.rotation.inv()
        position, frame = back.apply(position - body.position), back * frame
    camera = holder.add_camera(name=CAMERA, pos=position, quat=frame.as_quat(scalar_first=True))
    if scene.followed is not None:
        camera.mode = mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM

    spec.visual.headlight.ambient = (0.3, 0.3, 0.3)
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        pos=np.add(centre, (0, 2 * radius, 0)),
        dir=(0.1, -1, -0.2),
        diffuse=(0.5, 0.5, 0.5),
        specular=(0, 0, 0),
    )
    spec.add_texture(
        name=FLOOR,
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=(0.35, 0.42, 0.5),
        rgb2=(0.45, 0.52, 0.6),
        width=64,
        height=64,
    )
    material = spec.add_material(name=FLOOR, texuniform=True, texrepeat=(2 / radius,) * 2)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = FLOOR


def view_from(direction: ArrayLike) -> Rotation:
    """How a camera is turned that stands this way from its subject: it looks along its own -z."""
    return Rotation.align_vectors([direction, (0, 1, 0)], [(0, 0, 1), (0, 1, 0)], [np.inf, 1])[0]
