"""What ``tectum check`` cannot guess: this package's examples, and an episodic problem."""

from collections.abc import Callable

import tectum
from tectum.testing import Example
from tectum_rl._episodes import Episodes
from tectum_rl._problem import ControlProblem


@tectum.hookimpl
def tectum_examples() -> dict[str, Example | str]:
    return {
        "layers.rbf": "rbf((-1, -1, -1, -1), (1, 1, 1, 1), centres=2)",
        "models.policy": Example("policy(trainer=snes)", data=Episodes.of("pole(steps=20)")),
    }


@tectum.hookimpl
def tectum_problems() -> dict[str, Callable[[], tectum.Problem]]:
    return {"episodic": _corridor}


def _corridor() -> ControlProblem:
    """Two steps lead to the goal, and a network of zeros walks into the wall."""
    network = tectum.Network(3, ["dense(4)"])
    network.parameters[...] = 0
    return ControlProblem("maze(['..G'], steps=8)", network)
