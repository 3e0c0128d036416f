"""The comment in which PyBrain kept what XODE cannot say. PyBrain ran it; this only parses it."""

import ast
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tectum import DataError
from tectum_rl_mujoco._scenes.parts import ORIGIN, Quantity
from tectum_rl_mujoco._scenes.scene import Scene

HEADING = ["odeenvironment", "parameters"]
MAX_ENTRIES = 2_000
MAX_ENTRY_LENGTH = 20_000

# What each of PyBrain's sensors measures, and its arguments.
_SENSORS: dict[str, tuple[Quantity, str]] = {
    "JointSensor": ("joint_position", "name"),
    "JointVelocitySensor": ("joint_speed", "name"),
    "BodyPositionSensor": ("position", "name"),
    "SpecificJointSensor": ("joint_position", "jointNames name"),
    "SpecificJointVelocitySensor": ("joint_speed", "jointNames name"),
    "SpecificBodyPositionSensor": ("position", "bodyNames name"),
    "BodyDistanceSensor": ("distance", "bodyName1 bodyName2 name"),
    "DistToPointSensor": ("distance", "bodyName name point"),
}


def configure(scene: Scene, comments: list[str]) -> None:
    blocks = [comment for comment in comments if comment.lower().split(maxsplit=2)[:2] == HEADING]
    if len(blocks) > 1:
        raise DataError("It has more than one block of odeenvironment parameters.")
    lines = blocks[0].split(maxsplit=2)[2:] if blocks else []
    entries = [line.strip() for line in "".join(lines).splitlines() if line.strip()]
    if len(entries) > MAX_ENTRIES:
        raise DataError(f"Its parameters have more than {MAX_ENTRIES} lines.")
    section = "<end>"
    for entry in entries:
        if entry.startswith("<"):
            if (section := entry) not in (*_SECTIONS, "<end>"):
                raise DataError(f"The section {entry[:60]} is none of {', '.join(_SECTIONS)}.")
        elif section == "<end>":
            raise DataError(f"The parameter {entry[:60]!r} is in no section.")
        else:
            try:
                _SECTIONS[section](scene, entry)
            except DataError as error:
                raise DataError(f"In {section}, {entry[:80]!r}: {error}") from error


def _pass_through(scene: Scene, entry: str) -> None:
    scene.pass_through(*_sequence(_literal(_expression(entry)), str, "names in quotes"))


def _affix(scene: Scene, name: str) -> None:
    if name in scene.bodies:
        scene.fix(name)
    elif name in scene.joints:
        joint = scene.joints[name]
        if joint.first is not None:
            scene.joints[name] = replace(joint, second=None)
    else:
        raise DataError("No body or joint has this name.")


def _paint(scene: Scene, entry: str) -> None:
    match _literal(_expression(entry)):
        case (str(body), color):
            scene.paint(body, _sequence(color, int | float, "numbers"))
        case _:
            raise DataError("Expected ('body', (red, green, blue, alpha)).")


def _follow(scene: Scene, name: str) -> None:
    if scene.followed is None:  # PyBrain used the first
        scene.follow(name)


def _add_sensor(scene: Scene, entry: str) -> None:
    match _expression(entry):
        case ast.Call(ast.Name(kind), arguments, keywords) if kind in _SENSORS:
            quantity, parameters = _SENSORS[kind]
        case _:
            raise DataError(f"Expected a call of {', '.join(_SENSORS)}.")
    names = parameters.split()
    pairs = [*zip(names, arguments, strict=False), *((k.arg, k.value) for k in keywords)]
    given = {name: _literal(value) for name, value in pairs}
    if len(given) < len(arguments) + len(keywords) or not given.keys() <= set(names):
        raise DataError(f"{kind} takes {', '.join(names)}.")
    label, point = given.get("name") or kind, given.get("point", ORIGIN)
    subjects: list[Any] = [given.get(name) for name in names if name not in ("name", "point")]
    if quantity == "distance":
        targets = subjects
    elif subjects:
        targets = subjects[0]
    elif quantity == "position":
        targets = list(scene.bodies)
    else:
        targets = [joint.name for joint in scene.joints.values() if joint.kind != "fixed"]
    scene.sensor(
        quantity,
        *_sequence(targets, str, "names in quotes"),
        name=str(label),
        point=_sequence(point, int | float, "numbers"),
    )


def _expression(entry: str) -> ast.expr:
    if len(entry) > MAX_ENTRY_LENGTH:
        raise DataError(f"It is longer than {MAX_ENTRY_LENGTH} characters.")
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python 2 allowed
            return ast.parse(entry, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise DataError("It is not valid Python.") from error


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError, OverflowError) as error:
        raise DataError("Only plain strings, numbers and lists of them are read.") from error


def _sequence(value: Any, kind: Any, what: str) -> Any:
    if not isinstance(value, list | tuple) or not all(isinstance(item, kind) for item in value):
        raise DataError(f"Expected a list of {what}.")
    return value


_SECTIONS: dict[str, Callable[[Scene, str], None]] = {
    "<passpairs>": _pass_through,
    "<affixToEnvironment>": _affix,
    "<sensors>": _add_sensor,
    "<colors>": _paint,
    "<centerOn>": _follow,
}
