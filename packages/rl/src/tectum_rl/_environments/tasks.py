"""What the cart-pole tasks show, pay and end on, written in ``ops``."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from tectum import Array, Value, ops
from tectum.settings import Checked, Finite, Flag, NonNegative, number
from tectum_rl._environments.physics import State, one_pole, runge_kutta, two_poles

TRACK = 2.4
"""The cart fails this many metres from the middle."""
HORIZON = 1000
"""The length of episode that the single pole's penalty and the damping fitness are scaled to."""
_DAMPING_STEPS = 100


class Progress(NamedTuple):
    """How an episode stands."""

    motion: State
    clock: Value
    """The actions taken."""
    tally: Value
    """What the task must remember to give its score."""


@dataclass(frozen=True, kw_only=True)
class Task(Checked, ABC):
    """A reward is a change in ``score``, so an episode has its right return wherever it is cut."""

    velocities: Flag = True
    discrete: Flag = False

    scales: ClassVar[tuple[float, ...]]
    """What each variable is divided by to be observed. Positions and velocities alternate."""

    @property
    def tally_width(self) -> int:
        return 1

    def observe(self, motion: State) -> Value:
        shown = slice(None, None, 1 if self.velocities else 2)
        pairs = zip(motion[shown], self.scales[shown], strict=True)
        return ops.concat(*(value * (1 / scale) for value, scale in pairs))

    @abstractmethod
    def start(self, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def advance(self, now: Progress, push: Value) -> Progress:
        """Take an action from -1 to 1."""

    @abstractmethod
    def has_failed(self, motion: State) -> Value: ...

    @abstractmethod
    def score(self, now: Progress) -> Value:
        """The return of an episode that ends here."""

    @abstractmethod
    def pose(self, motion: Array) -> tuple[float, list[tuple[float, float]]]:
        """Where the cart is, and each pole's angle and length."""


@dataclass(frozen=True, kw_only=True)
class OnePole(Task):
    """Bring a pole upright in the middle of the track (Riedmiller et al. 2007)."""

    random_start: Flag = True

    scales = 3.0, math.pi, math.pi, math.pi

    def start(self, rng: np.random.Generator) -> Array:
        angle, x = rng.uniform([-0.2, -0.5], [0.2, 0.5]) if self.random_start else (-0.2, 0.2)
        return np.array([angle, 0, x, 0])

    def advance(self, now: Progress, push: Value) -> Progress:
        motion = runge_kutta(functools.partial(one_pole, force=50 * push), now.motion, 0.02)
        (angle, _, x, _), clock = motion, now.clock + 1
        is_astray = ops.maximum(ops.abs(angle), ops.abs(x)) >= 0.05
        cost = ops.where(self.has_failed(motion), 2 * ops.maximum(HORIZON - clock, 0), is_astray)
        return Progress(motion, clock, now.tally - cost)

    def has_failed(self, motion: State) -> Value:
        angle, _, x, _ = motion
        return ops.maximum(ops.abs(angle) > 0.7, ops.abs(x) > TRACK)

    def score(self, now: Progress) -> Value:
        return now.tally

    def pose(self, motion: Array) -> tuple[float, list[tuple[float, float]]]:
        return motion[2], [(motion[0], 1.0)]


@dataclass(frozen=True, kw_only=True)
class TwoPoles(Task):
    """Keep two poles up (Wieland 1991), or with ``damping`` also still (Gruau et al. 1996)."""

    damping: Flag = False
    start_degrees: Annotated[Finite, number("within 36 of 0", lambda n: abs(n) < 36)] = 4.0
    track_friction: NonNegative = 0.0005

    scales = 4.8, 2.0, 0.52, 2.0, 0.52, 2.0

    @property
    def tally_width(self) -> int:
        return _DAMPING_STEPS if self.damping else 1

    def start(self, rng: np.random.Generator) -> Array:
        return np.array([0, 0, math.radians(self.start_degrees), 0, 0, 0])

    def advance(self, now: Progress, push: Value) -> Progress:
        # The motor never rests, or a controller could stop the poles dead and do nothing more.
        force = ops.where(push < 0, -10, 10) * ops.maximum(ops.abs(push), 1 / 256)
        rates = functools.partial(two_poles, force=force, track_friction=self.track_friction)
        motion = runge_kutta(rates, runge_kutta(rates, now.motion, 0.01), 0.01)
        tally = now.tally
        if self.damping:
            x, speed, angle, spin = map(ops.abs, motion[:4])
            oldest = ops.one_hot(now.clock % _DAMPING_STEPS, _DAMPING_STEPS)
            tally = ops.where(oldest, x + speed + angle + spin, tally)
        return Progress(motion, now.clock + 1, tally)

    def has_failed(self, motion: State) -> Value:
        x, long, short = map(ops.abs, motion[::2])
        return ops.maximum(x > TRACK, ops.maximum(long, short) > math.radians(36))

    def score(self, now: Progress) -> Value:
        survived = now.clock - self.has_failed(now.motion)
        if not self.damping:
            return survived
        stillness = 0.75 / ops.where(survived < _DAMPING_STEPS, math.inf, ops.sum(now.tally))
        return 0.1 / HORIZON * survived + 0.9 * stillness

    def pose(self, motion: Array) -> tuple[float, list[tuple[float, float]]]:
        return motion[0], [(motion[2], 1.0), (motion[4], 0.1)]
