"""Rigid-body scenes: built in Python or read from XODE, and written as XODE or for MuJoCo."""

from tectum_rl_mujoco._scenes.reading import load_xode, read_xode
from tectum_rl_mujoco._scenes.scene import Scene
from tectum_rl_mujoco._scenes.shapes import Box, Capsule, Cylinder, Sphere

__all__ = ["Box", "Capsule", "Cylinder", "Scene", "Sphere", "load_xode", "read_xode"]
