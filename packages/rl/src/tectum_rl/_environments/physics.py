"""The equations of motion of poles on a cart, in SI units.

Each variable is a value of width 1, so that a CPU runs one cart in each of its vector lanes.
"""

from collections.abc import Callable

from tectum import Value, ops

State = tuple[Value, ...]

CART_MASS = 1.0
LONG_POLE = (0.1, 0.5)
SHORT_POLE = (0.01, 0.05)
"""A pole is its mass and half its length."""
HINGE_FRICTION = 2e-6


def runge_kutta(rates: Callable[[State], State], state: State, seconds: float) -> State:
    """One step of the classical fourth-order method."""

    def ahead(slope: State, by: float) -> State:
        return tuple(y + by * k for y, k in zip(state, slope, strict=True))

    k1 = rates(state)
    k2 = rates(ahead(k1, seconds / 2))
    k3 = rates(ahead(k2, seconds / 2))
    k4 = rates(ahead(k3, seconds))
    slopes = zip(k1, k2, k3, k4, strict=True)
    return ahead(tuple(a + 2 * (b + c) + d for a, b, c, d in slopes), seconds / 6)


def one_pole(state: State, force: Value) -> State:
    """The rates of (angle, spin, x, speed), without friction (Riedmiller et al. 2007)."""
    angle, spin, _, speed = state
    (mass, length), gravity = LONG_POLE, 9.81
    total, moment = CART_MASS + mass, mass * length
    sin, cos = ops.sin(angle), ops.cos(angle)
    push = force + moment * spin * spin * sin
    turn = (total * gravity * sin - push * cos) / (4 / 3 * length * total - moment * cos * cos)
    return spin, turn, speed, (push - moment * turn * cos) * (1 / total)


def two_poles(state: State, force: Value, track_friction: float) -> State:
    """The rates of (x, speed, angle 1, spin 1, angle 2, spin 2), after Wieland (1991).

    Each pole pulls on the cart and adds to its inertia, which is how the two feel each other.
    """
    _, speed, *hinges = state
    gravity = -9.8
    pull, inertia, poles = force - track_friction * ops.sign(speed), ops.constant(CART_MASS), []
    for (mass, length), angle, spin in zip(
        (LONG_POLE, SHORT_POLE), hinges[::2], hinges[1::2], strict=True
    ):
        sin, cos = ops.sin(angle), ops.cos(angle)
        resistance = HINGE_FRICTION / (mass * length) * spin + gravity * sin
        pull += mass * length * spin * spin * sin + 0.75 * mass * cos * resistance
        inertia += mass * (1 - 0.75 * cos * cos)
        poles.append((length, spin, cos, resistance))
    acceleration = pull / inertia
    rates = [speed, acceleration]
    for length, spin, cos, resistance in poles:
        rates += [spin, -0.75 / length * (acceleration * cos + resistance)]
    return tuple(rates)
