"""What a scene is made of. Positions, anchors and axes are in world coordinates, with +y up."""

from dataclasses import dataclass
from typing import Literal

from scipy.spatial.transform import Rotation

from tectum_rl_mujoco._scenes.shapes import Shape, Vector

Quantity = Literal["joint_position", "joint_speed", "position", "distance"]
ORIGIN = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Placed:
    name: str
    position: Vector
    euler: Vector
    """Degrees about the part's x, then its new y, then its new z."""

    @property
    def rotation(self) -> Rotation:
        return Rotation.from_euler("XYZ", self.euler, degrees=True)


@dataclass(frozen=True)
class Body(Placed):
    shape: Shape | None
    """What collides and is drawn."""
    mass_shape: Shape
    density: float
    color: tuple[float, ...] | None = None

    @property
    def mass(self) -> float:
        return self.density * self.mass_shape.volume


@dataclass(frozen=True)
class Obstacle(Placed):
    shape: Shape


@dataclass(frozen=True)
class Plane:
    """The points p with ``normal @ p == offset``."""

    name: str
    normal: Vector
    offset: float


@dataclass(frozen=True)
class Joint:
    """It measures ``first`` relative to ``second``. None is the world."""

    name: str
    kind: Literal["fixed", "hinge", "slider"]
    first: str | None
    second: str | None
    anchor: Vector = ORIGIN
    axis: Vector = ORIGIN
    low: float | None = None
    high: float | None = None
    friction: float = 0.0
    stop_erp: float | None = None
    stop_cfm: float | None = None


@dataclass(frozen=True)
class Sensor:
    name: str
    quantity: Quantity
    targets: tuple[str, ...]
    point: Vector = ORIGIN
