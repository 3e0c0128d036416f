"""Pictures of a simulation, drawn off screen."""

from __future__ import annotations

import copy
import ctypes.util
import importlib
import os
import sys
import warnings
import weakref
from typing import Any

import mujoco
import numpy as np

from tectum import Array, TectumError

WIDTH, HEIGHT = 480, 360
_MOST_SHADOW_PIXELS = 1024  # drawing in software takes long over MuJoCo's 4096


class Camera:
    """The model's camera "track", or else its first, or else one that follows the first body."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model = copy.copy(model)
        model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
        model.vis.quality.shadowsize = min(model.vis.quality.shadowsize, _MOST_SHADOW_PIXELS)
        self._context, self._resources = _open_gl(model)
        self.close = weakref.finalize(self, _close_gl, self._context, self._resources)
        self._scene, self._view = mujoco.MjvScene(model, 10_000), _view_of(model)

    def picture(self, data: mujoco.MjData) -> Array:
        """``(HEIGHT, WIDTH, 3)`` bytes."""
        everything, frame = mujoco.mjtCatBit.mjCAT_ALL, mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        mujoco.mjv_updateScene(
            self._model, data, mujoco.MjvOption(), None, self._view, everything, self._scene
        )
        pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        self._context.make_current()
        mujoco.mjr_render(frame, self._scene, self._resources)
        mujoco.mjr_readPixels(pixels, None, frame, self._resources)
        return pixels[::-1].copy()


def _view_of(model: mujoco.MjModel) -> mujoco.MjvCamera:
    view = mujoco.MjvCamera()
    mujoco.mjv_defaultFreeCamera(model, view)
    if model.ncam:
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        view.fixedcamid = max(mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, "track"), 0)
    elif model.nv:
        view.type = mujoco.mjtCamera.mjCAMERA_TRACKING
        view.trackbodyid, view.elevation = model.dof_bodyid[0], -20
    return view


def _open_gl(model: mujoco.MjModel) -> tuple[Any, mujoco.MjrContext]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", module="glfw")  # which is how GLFW reports failure
            context = importlib.import_module(_gl_module()).GLContext(WIDTH, HEIGHT)
            context.make_current()
        resources = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    except Exception as error:  # each library fails in its own ways
        raise TectumError(
            f"Rendering needs an OpenGL library, and none works here ({error}). On Linux, install "
            "OSMesa (apt install libosmesa6, or dnf install mesa-libOSMesa) and leave MUJOCO_GL "
            "unset, or set MUJOCO_GL=egl to use a GPU's driver."
        ) from error
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, resources)
    return context, resources


def _gl_module() -> str:
    """MuJoCo's own choice needs a display on Linux. PyOpenGL allows a process only one try."""
    if sys.platform != "linux" or os.environ.get("MUJOCO_GL"):
        return "mujoco"
    if platform := os.environ.get("PYOPENGL_PLATFORM"):
        return f"mujoco.{platform}" if platform in ("egl", "osmesa") else "mujoco"
    if ctypes.util.find_library("OSMesa"):
        return "mujoco.osmesa"
    return "mujoco" if os.environ.get("DISPLAY") else "mujoco.egl"


def _close_gl(context: Any, resources: mujoco.MjrContext) -> None:
    context.make_current()
    resources.free()
    context.free()
