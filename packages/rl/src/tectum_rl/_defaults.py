"""The network and trainer that a policy has when none is named."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tectum import Backend, Layer, Network, Spec
from tectum_rl._rollout import Arena

HIDDEN_UNITS = 8
SMALL_SEARCH = "cmaes(sigma=1.0, population=16, restarts=9)"
LARGE_SEARCH = "ars(sigma=0.03, lr=0.02, directions=16, top=8)"
GAIT_SEARCH = "ars(sigma=0.03, lr=0.02, directions=16, top=4)"
BALANCED_GAIT_SEARCH = "ars(sigma=0.025, lr=0.01, directions=8, top=4, restart_after=100)"
"""For a body that can fall. Bolder steps teach it only to dive forward, and so do some starts."""
MOST_FOR_SMALL_SEARCH = 100
"""Parameters. The generations that a covariance takes to adapt grow as their square."""


def locomotion_bonus(arena: Arena) -> float | None:
    """If the task is to move forward, what it pays for each step survived; else None.

    Gymnasium's locomotion tasks say so by listing the terms of the reward in a step's ``info``.
    They get the recipe of Mania, Guy & Recht (2018): a linear policy with no bias, ARS, and no
    bonus while training, as it makes standing still a local optimum.
    """
    environment = arena.environment
    environment.reset(seed=0)
    _, reward, *_, info = environment.step(arena.actions(np.zeros((1, arena.actions.size)))[0])
    if "reward_forward" not in info:
        return None
    listed = sum(term for name, term in info.items() if str(name).startswith("reward_"))
    is_unchanged = math.isclose(listed, reward, abs_tol=1e-6)  # a wrapper may have scaled it
    return float(info.get("reward_survive", 0)) if is_unchanged else 0.0


def choose_layers(arena: Arena, trainer: Any, *, is_locomotion: bool) -> list[str]:
    """Those that a learner asks for, or else a hidden layer if the search stays small with it."""
    if hasattr(trainer, "hidden_layers"):
        return trainer.hidden_layers(arena.environment.observation_space)
    if is_locomotion:
        return []
    inputs, outputs = arena.observations.size, arena.actions.size
    is_small = (inputs + 1) * HIDDEN_UNITS + (HIDDEN_UNITS + 1) * outputs <= MOST_FOR_SMALL_SEARCH
    is_table = not arena.observations.is_measurement.any()
    return [f"dense({HIDDEN_UNITS}, tanh)"] if is_small and not is_table else []


def build_network(
    arena: Arena,
    layers: Sequence[Layer | Spec | str],
    backend: Backend | Spec | str,
    seed: int,
    *,
    is_locomotion: bool,
) -> Network:
    """These layers, and a linear one after them unless they end in the width of the actions."""
    inputs, outputs = arena.observations.size, arena.actions.size
    if not layers:
        # On one-hot inputs a bias would only tie the rows of a table together.
        bias = bool(arena.observations.is_measurement.any()) and not is_locomotion
        network = Network(inputs, [f"dense({outputs}, bias={bias})"], backend=backend)
        network.parameters[...] = 0
        return network
    network = Network(inputs, layers, backend=backend, seed=seed)
    if network.outputs == outputs and network.parameters.size:
        return network
    return Network(inputs, [*layers, f"dense({outputs})"], backend=backend, seed=seed)


def choose_trainer(network: Network, locomotion_bonus: float | None) -> str:
    if locomotion_bonus is not None:
        return BALANCED_GAIT_SEARCH if locomotion_bonus else GAIT_SEARCH
    return SMALL_SEARCH if network.parameters.size <= MOST_FOR_SMALL_SEARCH else LARGE_SEARCH
