"""Ranking by several objectives at once. Each takes a (candidates, objectives) array."""

import numpy as np

from tectum import Array


def fronts(objectives: Array, violation: Array) -> Array:
    """0 for those that nobody dominates, 1 for those that only they dominate, and so on.

    >>> fronts(np.array([[0, 2], [1, 1], [2, 2], [0, 0]]), np.array([0, 0, 0, 5])).tolist()
    [0, 0, 1, 2]
    """
    no_worse = (objectives[:, None] <= objectives).all(axis=2)
    dominates = np.where(
        violation[:, None] == violation, no_worse & ~no_worse.T, violation[:, None] < violation
    )
    front, above = np.full(len(objectives), -1), dominates.sum(axis=0)
    while (free := (above == 0) & (front < 0)).any():
        front[free] = front.max() + 1
        above -= dominates[free].sum(axis=0)
    return front


def crowding(objectives: Array) -> Array:
    """The room around each member of a front, which is infinite at its ends.

    >>> crowding(np.array([[0.0, 4], [1, 2], [3, 1], [4, 0]])).tolist()
    [inf, 1.5, 1.25, inf]
    """
    room = np.zeros(len(objectives))
    for values in objectives.T:
        order = np.argsort(values, kind="stable")
        room[order[1:-1]] += (values[order[2:]] - values[order[:-2]]) / (np.ptp(values) or 1)
        room[order[[0, -1]]] = np.inf
    return room
