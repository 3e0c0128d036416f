"""XODE 1.0r23, as PyBrain read it."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco

from tectum import DataError
from tectum_rl_mujoco._scenes.configuration import configure
from tectum_rl_mujoco._scenes.markup import Node, parse
from tectum_rl_mujoco._scenes.scene import Scene
from tectum_rl_mujoco._scenes.shapes import Box, Capsule, Cylinder, Shape, Sphere

_SHAPES: dict[str, type[Shape]] = {kind.xode[0]: kind for kind in (Box, Sphere, Cylinder, Capsule)}


def load_xode(path: str | os.PathLike[str], **settings: float) -> mujoco.MjModel:
    """Compile an XODE scene, with the ``timestep`` and ``friction`` of ``Scene.spec``."""
    return read_xode(path).model(**settings)


def read_xode(path: str | os.PathLike[str]) -> Scene:
    """Read an XODE scene, to add to it or to get its ``spec()``. Nothing in it is evaluated."""
    try:
        root, comments = parse(Path(path))
        scene = _scene(root)
        configure(scene, comments)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except DataError as error:
        raise DataError(f"Cannot read {path}. {error}") from error
    return scene


def _scene(root: Node) -> Scene:
    if root.tag != "xode":
        raise DataError(f"Its root is <{root.tag}>, not <xode>.")
    root.has("version")
    scene = Scene(root.name or "scene")
    space = root.one("world").one("space")
    for node in space.all("body"):
        _add_body(scene, node)
    for node in space.all("geom"):
        _add_scenery(scene, node)
    joints = [_joint(node) for node in space.all("joint")]
    # Before the joints are added, since they may name a body that stands in an unread element.
    if unread := list(root.unread()):
        more = f"; and {len(unread) - 5} more" if len(unread) > 5 else ""
        raise DataError(f"Not supported: {'; '.join(unread[:5])}{more}.")
    for add, options in joints:
        add(scene, **options)
    return scene


def _add_body(scene: Scene, node: Node) -> None:
    mass, geom = node.one("mass").one("mass_shape"), node.maybe("geom")
    scene.body(
        node.name or f"unnamed{len(scene.bodies)}",
        _shape(geom.one(*_SHAPES)) if geom else None,
        mass_shape=_shape(mass.one(*_SHAPES)),
        density=mass.number("density"),
        **_pose(node),
    )


def _add_scenery(scene: Scene, node: Node) -> None:
    shape = node.one("plane", *_SHAPES)
    name = node.name or shape.tag
    if shape.tag == "plane":
        scene.floor(shape.number("d"), normal=shape.vector("abc"), name=name)
    else:
        scene.obstacle(name, _shape(shape), **_pose(node))


def _joint(node: Node) -> tuple[Callable[..., str], dict[str, Any]]:
    """Return the method of ``Scene`` that adds this joint, and its arguments."""
    first, second = (link and link.text("body") for link in map(node.maybe, ("link1", "link2")))
    options: dict[str, Any] = {"name": node.name, "first": first, "second": second}
    kind = node.one("fixed", "hinge", "slider")
    if kind.tag == "fixed":
        return Scene.fix, options
    axis = kind.one("axis")

    def setting(attribute: str, unset: float | None = None) -> float | None:
        value = axis.number(attribute) if axis.has(attribute) else None
        return None if value == unset else value

    options |= {
        "axis": axis.vector(),
        "limits": (
            setting("LowStop" if axis.has("LowStop") else "LoStop", -math.inf),
            setting("HiStop", math.inf),
        ),
        # FMax bounds a motor whose target speed is 0.
        "friction": setting("FMax") or 0.0,
        "stop_erp": setting("StopERP"),
        "stop_cfm": setting("StopCFM"),
    }
    if kind.tag == "slider":
        return Scene.slider, options
    anchor = kind.one("anchor")
    anchor.has("absolute")  # PyBrain took world coordinates whatever this said
    return Scene.hinge, options | {"anchor": anchor.vector()}


def _shape(node: Node) -> Shape:
    kind = _SHAPES[node.tag]
    return kind(*map(node.number, kind.xode[1:]))


def _pose(node: Node) -> dict[str, Any]:
    pose: dict[str, Any] = {}
    if transform := node.maybe("transform"):
        if position := transform.maybe("position"):
            pose["position"] = position.vector()
        if rotation := transform.maybe("rotation"):
            euler = rotation.one("euler")
            unit = euler.text("aformat", "radians")
            if unit not in ("degrees", "radians"):
                raise DataError(f"{euler} has aformat={unit[:60]!r}, not degrees or radians.")
            # PyBrain's parser handed ODE the transpose of Rz Ry Rx, which is Rx(-x) Ry(-y) Rz(-z).
            pose["euler"] = [-a if unit == "degrees" else -math.degrees(a) for a in euler.vector()]
    return pose
