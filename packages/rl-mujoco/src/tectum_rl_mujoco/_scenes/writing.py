"""A scene as XODE, with PyBrain's block of parameters."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import astuple
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tectum import DataError
from tectum_rl_mujoco._scenes.parts import ORIGIN, Joint, Placed, Plane, Sensor
from tectum_rl_mujoco._scenes.shapes import Shape

if TYPE_CHECKING:
    from tectum_rl_mujoco._scenes.scene import Scene

_HYPHENS = re.compile("(?<=-)-")
_SENSORS = {
    "joint_position": "SpecificJointSensor",
    "joint_speed": "SpecificJointVelocitySensor",
    "position": "SpecificBodyPositionSensor",
}


def xode_text(scene: Scene) -> str:
    root = Element("xode", version="1.0r23", name=scene.name)
    space = SubElement(SubElement(root, "world"), "space")
    for body in scene.bodies.values():
        element = _placed(space, "body", body)
        mass = _numbers(SubElement(element, "mass"), "mass_shape", ["density"], [body.density])
        _shape(mass, body.mass_shape)
        if body.shape is not None:
            _shape(SubElement(element, "geom"), body.shape)
    for joint in scene.joints.values():
        _joint(SubElement(space, "joint", name=joint.name), joint)
    for part in scene.scenery.values():
        if isinstance(part, Plane):
            geom = SubElement(space, "geom", name=part.name)
            _numbers(geom, "plane", "abcd", (*part.normal, part.offset))
        else:
            _shape(_placed(space, "geom", part), part.shape)
    indent(root)
    return f"{tostring(root, encoding='utf-8', xml_declaration=True).decode()}\n{_block(scene)}\n"


def _placed(space: Element, tag: str, part: Placed) -> Element:
    element = SubElement(space, tag, name=part.name)
    transform = SubElement(element, "transform")
    _numbers(transform, "position", "xyz", part.position)
    if part.euler != ORIGIN:
        inverted = (0 - angle for angle in part.euler)
        euler = _numbers(SubElement(transform, "rotation"), "euler", "xyz", inverted)
        euler.set("aformat", "degrees")
    return element


def _shape(parent: Element, shape: Shape) -> None:
    _numbers(parent, shape.xode[0], shape.xode[1:], astuple(shape))


def _joint(element: Element, joint: Joint) -> None:
    for tag, body in [("link1", joint.first), ("link2", joint.second)]:
        if body is not None:
            SubElement(element, tag, body=body)
    kind = SubElement(element, joint.kind)
    if joint.kind == "hinge":
        _numbers(kind, "anchor", "xyz", joint.anchor).set("absolute", "true")
    if joint.kind != "fixed":
        names = *"xyz", "LowStop", "HiStop", "FMax", "StopERP", "StopCFM"
        stops = joint.low, joint.high, joint.friction or None, joint.stop_erp, joint.stop_cfm
        _numbers(kind, "axis", names, (*joint.axis, *stops))


def _numbers(
    parent: Element, tag: str, names: Iterable[str], values: Iterable[float | None]
) -> Element:
    pairs = zip(names, values, strict=True)
    return SubElement(parent, tag, {name: repr(float(x)) for name, x in pairs if x is not None})


def _block(scene: Scene) -> str:
    followed = scene.followed or ""
    if "--" in followed or followed.startswith("<") or followed != followed.strip():
        raise DataError(f"XODE cannot follow {followed!r}: its name must stand bare in a comment.")
    literals = {
        "passpairs": [repr(group) for group in scene.pass_groups],
        "sensors": [_sensor(sensor) for sensor in scene.sensors.values()],
        "colors": [repr((body.name, body.color)) for body in scene.bodies.values() if body.color],
    }
    lines = ["<!--odeenvironment parameters"]
    for section, entries in literals.items():
        # A comment cannot hold two hyphens in a row, which only a name in quotes can have.
        lines += [f"<{section}>", *(_HYPHENS.sub(r"\\x2d", e) for e in entries)] if entries else []
    lines += ["<centerOn>", followed] if followed else []
    return "\n".join([*lines, "<end>", "-->"])


def _sensor(sensor: Sensor) -> str:
    if sensor.quantity != "distance":
        return f"{_SENSORS[sensor.quantity]}{list(sensor.targets), sensor.name}"
    if len(sensor.targets) == 2:
        return f"BodyDistanceSensor{(*sensor.targets, sensor.name)}"
    return f"DistToPointSensor{(*sensor.targets, sensor.name, sensor.point)}"
