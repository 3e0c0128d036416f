"""Uniform solids, centred on their body's origin. Sizes are full lengths, as in XODE."""

import math
from dataclasses import astuple, dataclass
from typing import ClassVar

from tectum import DataError

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Shape:
    xode: ClassVar[tuple[str, ...]]
    """The XODE element, then the attribute that holds each field."""

    def __post_init__(self) -> None:
        if not all(1e-9 <= size <= 1e9 for size in astuple(self)):
            raise DataError(f"The sizes of {self} must be between 1e-9 and 1e9.")

    @property
    def volume(self) -> float:
        raise NotImplementedError

    @property
    def gyration(self) -> Vector:
        """The principal moments of inertia of a unit mass."""
        raise NotImplementedError

    @property
    def half_sizes(self) -> Vector:
        """The size of a MuJoCo geom."""
        raise NotImplementedError


@dataclass(frozen=True)
class Box(Shape):
    """A box with edges of these lengths."""

    x: float
    y: float
    z: float
    xode = ("box", "sizex", "sizey", "sizez")

    @property
    def volume(self) -> float:
        return self.x * self.y * self.z

    @property
    def gyration(self) -> Vector:
        x, y, z = self.x**2 / 12, self.y**2 / 12, self.z**2 / 12
        return y + z, x + z, x + y

    @property
    def half_sizes(self) -> Vector:
        return self.x / 2, self.y / 2, self.z / 2


@dataclass(frozen=True)
class Sphere(Shape):
    """A ball."""

    radius: float
    xode = ("sphere", "radius")

    @property
    def volume(self) -> float:
        return 4 / 3 * math.pi * self.radius**3

    @property
    def gyration(self) -> Vector:
        return (2 / 5 * self.radius**2,) * 3

    @property
    def half_sizes(self) -> Vector:
        return self.radius, 0, 0


@dataclass(frozen=True)
class Cylinder(Shape):
    """A cylinder along its body's z axis."""

    radius: float
    length: float
    xode = ("cylinder", "radius", "length")

    @property
    def volume(self) -> float:
        return math.pi * self.radius**2 * self.length

    @property
    def gyration(self) -> Vector:
        across = self.radius**2 / 4 + self.length**2 / 12
        return across, across, self.radius**2 / 2

    @property
    def half_sizes(self) -> Vector:
        return self.radius, self.length / 2, 0


@dataclass(frozen=True)
class Capsule(Cylinder):
    """A cylinder with half a ball on each end. ``length`` leaves those out."""

    xode = ("cappedCylinder", "radius", "length")

    @property
    def volume(self) -> float:
        return super().volume + Sphere(self.radius).volume

    @property
    def gyration(self) -> Vector:
        ball = Sphere(self.radius)
        caps = ball.volume / self.volume
        offset = self.length**2 / 4 + 3 / 8 * self.length * self.radius
        shaft = super().gyration
        across, _, along = ((1 - caps) * moment + caps * ball.gyration[0] for moment in shaft)
        return across + caps * offset, across + caps * offset, along
