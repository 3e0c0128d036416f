"""The scene builder."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, get_args

import mujoco

import tectum
from tectum import DataError
from tectum_rl_mujoco._scenes.mjcf import build_spec, compiled
from tectum_rl_mujoco._scenes.parts import ORIGIN, Body, Joint, Obstacle, Plane, Quantity, Sensor
from tectum_rl_mujoco._scenes.shapes import Shape
from tectum_rl_mujoco._scenes.writing import xode_text

MAX_PARTS = 400
"""Of each kind. Pass groups grow with its square, and MuJoCo reads XML only 500 deep."""
LARGEST = 1e9

Numbers = Sequence[float]


@dataclass
class Scene:
    """Bodies and joints, all given in world coordinates with +y up, in any order of descent.

    >>> from tectum_rl_mujoco import Box
    >>> scene = Scene("pendulum")
    >>> arm = scene.body("arm", Box(0.1, 1, 0.1), (0, -0.5, 0), mass=2)
    >>> scene.hinge(arm, None, anchor=(0, 0, 0), axis=(0, 0, 1))
    'arm_world'
    >>> model = scene.model()
    >>> model.nu, float(model.body_mass.sum())
    (1, 2.0)
    """

    name: str = "scene"
    bodies: dict[str, Body] = field(default_factory=dict, init=False)
    joints: dict[str, Joint] = field(default_factory=dict, init=False)
    scenery: dict[str, Obstacle | Plane] = field(default_factory=dict, init=False)
    pass_groups: list[tuple[str, ...]] = field(default_factory=list, init=False)
    sensors: dict[str, Sensor] = field(default_factory=dict, init=False)
    followed: str | None = field(default=None, init=False)

    def body(
        self,
        name: str,
        shape: Shape | None,
        position: Numbers = ORIGIN,
        *,
        euler: Numbers = ORIGIN,
        mass: float | None = None,
        density: float | None = None,
        mass_shape: Shape | None = None,
        color: Numbers | None = None,
    ) -> str:
        """Add a body with a ``mass`` or a ``density``, and return its name.

        ``euler`` turns it, in degrees, about its x, then its new y, then its new z. The mass fills
        ``mass_shape`` if there is one, and then ``shape`` may be None. ``color`` is RGB or RGBA.
        """
        if name in self.bodies or name in self.scenery or name == "world":
            raise DataError(f"The name {name!r} is taken; each body needs its own.")
        if (solid := mass_shape or shape) is None:
            raise DataError(f"The body {name!r} needs a shape or a mass_shape.")
        if mass is not None and density is None:
            density = mass / solid.volume
        elif mass is not None or density is None:
            raise DataError(f"Give the body {name!r} either a mass or a density.")
        if not 0 < density < math.inf:
            raise DataError(f"The mass of {name!r} must be finite and above 0.")
        pose, rgba = _pose(name, position, euler), None if color is None else _rgba(name, color)
        return _add(self.bodies, Body(name, *pose, shape, solid, density, rgba))

    def paint(self, body: str, color: Numbers) -> None:
        """Give a body a colour, RGB or RGBA from 0 to 1."""
        _require(body, self.bodies, "body")
        self.bodies[body] = replace(self.bodies[body], color=_rgba(body, color))

    def floor(self, offset: float, *, normal: Numbers = (0, 1, 0), name: str = "floor") -> str:
        """Add the plane of points p with ``normal @ p == offset``: by default, at that height."""
        normal = _direction(normal, f"The normal of {name!r}")
        (offset,) = _numbers([offset], f"The offset of {name!r}", 1)
        return _add(self.scenery, Plane(_unused(name, self.scenery | self.bodies), normal, offset))

    def obstacle(
        self, name: str, shape: Shape, position: Numbers = ORIGIN, *, euler: Numbers = ORIGIN
    ) -> str:
        """Add a shape that never moves and has no mass."""
        name = _unused(name, self.scenery | self.bodies)
        return _add(self.scenery, Obstacle(name, *_pose(name, position, euler), shape))

    def fix(self, first: str | None, second: str | None = None, *, name: str = "") -> str:
        """Hold two bodies together, or one to the world. Each joint method returns its name."""
        return self._join("fixed", first, second, name)

    def hinge(
        self,
        first: str | None,
        second: str | None,
        *,
        anchor: Numbers,
        axis: Numbers,
        **options: Any,
    ) -> str:
        """Add a hinge with a motor. Its angle is that of ``first`` relative to ``second``.

        The angle is right-handed about ``axis``, and 0 as built. None stands for the world.
        The options are ``name``; ``limits``, a pair of which either may be None; dry ``friction``;
        and ODE's ``stop_erp`` and ``stop_cfm``, which soften the limits.
        """
        anchor = _numbers(anchor, f"The anchor between {first!r} and {second!r}")
        return self._join_on_axis("hinge", first, second, anchor, axis, **options)

    def slider(
        self, first: str | None, second: str | None, *, axis: Numbers, **options: Any
    ) -> str:
        """Add a joint without a motor that lets ``first`` move along ``axis``; see ``hinge``."""
        return self._join_on_axis("slider", first, second, ORIGIN, axis, **options)

    def pass_through(self, *parts: str) -> None:
        """Let bodies pass through each other if their names each *contain* one of ``parts``."""
        if len(self.pass_groups) >= MAX_PARTS or not 0 < len(parts) <= MAX_PARTS:
            raise DataError(f"There may be {MAX_PARTS} pass groups, of 1 to {MAX_PARTS} names.")
        self.pass_groups.append(parts)

    def sensor(
        self, quantity: Quantity, *targets: str, name: str = "", point: Numbers = ORIGIN
    ) -> str:
        """Measure joints' ``joint_position`` or ``joint_speed``, or bodies' ``position``.

        A ``distance`` is between two bodies, or from one to ``point``.
        """
        _require(quantity, get_args(Quantity), "quantity")
        moving = [joint.name for joint in self.joints.values() if joint.kind != "fixed"]
        for target in targets:
            if quantity.startswith("joint"):
                _require(target, moving, "hinge or slider")
            else:
                _require(target, self.bodies, "body")
        if quantity == "distance" and len(targets) not in (1, 2):
            raise DataError("A distance is measured from one body, or between two.")
        if (
            len(targets) + sum(len(other.targets) for other in self.sensors.values())
            > 4 * MAX_PARTS
        ):
            raise DataError(f"A scene's sensors may have {4 * MAX_PARTS} targets in all.")
        name = _unused(name or quantity, self.sensors)
        point = _numbers(point, f"The point of {name!r}")
        return _add(self.sensors, Sensor(name, quantity, targets, point))

    def follow(self, body: str) -> None:
        """Keep the camera on a body."""
        _require(body, self.bodies, "body")
        self.followed = body

    def spec(self, *, timestep: float = 0.01, friction: float = 8.0) -> mujoco.MjSpec:
        """Describe the scene to MuJoCo. XODE has no place for these two settings."""
        if not (0 < timestep < math.inf and 0 <= friction < math.inf):
            raise DataError("The timestep must be above 0, and the friction at least 0.")
        return build_spec(self, timestep, friction)

    def model(self, **settings: float) -> mujoco.MjModel:
        """Compile ``spec(**settings)``."""
        return compiled(self.spec(**settings))

    def save(self, path: str | os.PathLike[str], **settings: float) -> None:
        """Write XODE to a ``.xode`` file, or ``spec(**settings)`` to a ``.xml`` or ``.mjcf``."""
        suffix = Path(path).suffix.lower()
        if suffix in (".xml", ".mjcf"):
            compiled(spec := self.spec(**settings))
            text = spec.to_xml()
        elif suffix != ".xode":
            raise DataError(f"The name {path} must end in .xml or .mjcf for MJCF, or in .xode.")
        elif settings:
            raise DataError(f"XODE has no place for the {' or '.join(settings)}.")
        else:
            text = xode_text(self)
        try:
            with tectum.replacing(path) as draft:
                draft.write_text(text, encoding="utf-8")
        except OSError as error:
            raise DataError(f"Cannot write {path}: {error.strerror}.") from error

    def _join_on_axis(
        self,
        kind: str,
        first: str | None,
        second: str | None,
        anchor: Numbers,
        axis: Numbers,
        *,
        name: str = "",
        limits: tuple[float | None, float | None] = (None, None),
        friction: float = 0.0,
        stop_erp: float | None = None,
        stop_cfm: float | None = None,
    ) -> str:
        what = f"the {kind} {name!r}" if name else f"the {kind} between {first!r} and {second!r}"
        low, high = limits
        for setting, value, least, most in [
            ("high limit", high, -LARGEST, LARGEST),
            ("low limit", low, -LARGEST, LARGEST if high is None else high),
            ("friction", friction, 0, LARGEST),
            ("stop ERP", stop_erp, 1e-9, 1),
            ("stop CFM", stop_cfm, 0, LARGEST),
        ]:
            if value is not None and not least <= value <= most:
                raise DataError(f"The {setting} of {what} is {value}, not {least:g} to {most:g}.")
        axis = _direction(axis, f"The axis of {what}")
        motion = anchor, axis, low, high, friction, stop_erp, stop_cfm
        return self._join(kind, first, second, name, *motion)

    def _join(
        self, kind: Any, first: str | None, second: str | None, name: str, *motion: Any
    ) -> str:
        for link in (first, second):
            if link is not None:
                _require(link, self.bodies, "body")
        if first == second:
            raise DataError(f"A joint cannot link {first or 'the world'!r} to itself.")
        name = _unused(name or f"{first or 'world'}_{second or 'world'}", self.joints)
        return _add(self.joints, Joint(name, kind, first, second, *motion))


def _add(parts: dict[str, Any], part: Any) -> str:
    kind = type(part).__name__.lower()
    if not (part.name and part.name.isprintable() and len(part.name) <= 200):
        raise DataError(f"The {kind} name {part.name[:60]!r} is not 1 to 200 printable characters.")
    if len(parts) >= MAX_PARTS:
        raise DataError(f"The {kind} {part.name!r} is over the limit of {MAX_PARTS} in a scene.")
    parts[part.name] = part
    return part.name


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(option for option in itertools.chain([name], numbered) if option not in taken)


def _require(name: str, known: Collection[str], kind: str) -> None:
    if name not in known:
        shown = ", ".join(itertools.islice(known, 40)) or "none"
        raise DataError(f"No {kind} is called {name!r}. Known: {shown}.")


def _numbers(values: Numbers, what: str, count: int = 3) -> Any:
    if len(values) != count or not all(isinstance(x, Real) and abs(x) <= LARGEST for x in values):
        raise DataError(f"{what} must be {count} finite numbers within ±1e9, not {values!r:.80}.")
    return tuple(map(float, values))


def _direction(values: Numbers, what: str) -> Any:
    if math.hypot(*(vector := _numbers(values, what))) < 1e-6:
        raise DataError(f"{what} is {vector}, which has no direction.")
    return vector


def _pose(name: str, position: Numbers, euler: Numbers) -> tuple[Any, Any]:
    return (
        _numbers(position, f"The position of {name!r}"),
        _numbers(euler, f"The rotation of {name!r}"),
    )


def _rgba(name: str, color: Numbers) -> Any:
    return (*_numbers(color, f"The colour of {name!r}", 4 if len(color) > 3 else 3), 1.0)[:4]
