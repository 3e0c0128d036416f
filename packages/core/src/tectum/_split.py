"""Choosing the examples to hold out."""

from typing import Any

import numpy as np

from tectum._errors import DataError
from tectum._graph.value import Array

_DRAWS = 32
"""How many random choices of groups compete for the best proportions."""


def split_rows(
    count: int, fraction: float, seed: int, classes: Any = None, groups: Any = None
) -> tuple[Array, Array]:
    """The sorted indices to keep and to hold out. Every class keeps an example or more.

    With ``groups``, one for each row, whole groups are held out, and the share and the classes'
    proportions are met as far as they allow. Nothing is held out if no group can be spared.
    """
    if not 0 <= fraction < 1:
        raise DataError(f"The share to hold out must be at least 0 and below 1, not {fraction}.")
    rng = np.random.default_rng(seed)
    codes = np.zeros(count, int) if classes is None else _codes(classes)
    if groups is None or not fraction * count:
        held = _hold_rows(codes, fraction, rng)
    elif np.shape(groups) != (count,):
        raise DataError(f"groups has the shape {np.shape(groups)}, and there are {count} examples.")
    else:
        held = _hold_groups(codes, _codes(groups), fraction, rng)
    return np.flatnonzero(~held), np.flatnonzero(held)


def _codes(values: Any) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _hold_rows(classes: Array, fraction: float, rng: np.random.Generator) -> Array:
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    # Taking evenly spaced places from the rows in order of class gives each class its share.
    taken = np.diff(np.floor(np.arange(len(classes) + 1) * fraction + 0.5)) > 0
    held = np.empty(len(classes), bool)
    held[order] = taken & (np.diff(classes[order], prepend=-1) == 0)
    return held


def _hold_groups(classes: Array, groups: Array, fraction: float, rng: np.random.Generator) -> Array:
    """The best of several draws, in each of which groups are dealt out by their commonest class."""
    totals, sizes = np.bincount(classes), np.bincount(groups)
    pairs, counts = np.unique(groups * len(totals) + classes, return_counts=True)
    group_of, class_of = np.divmod(pairs, len(totals))
    commonest = class_of[np.lexsort((counts, group_of))][np.cumsum(np.bincount(group_of)) - 1]
    first_pair = np.unique(class_of, return_index=True)[1]
    best, least = np.zeros(len(sizes), bool), np.inf
    for _ in range(_DRAWS):
        order = rng.permutation(len(sizes))
        order = order[np.argsort(commonest[order], kind="stable")]
        held = np.empty(len(sizes), bool)
        held[order] = np.diff(np.floor(np.arange(len(sizes) + 1) * fraction + rng.random())) > 0
        held[rng.integers(len(sizes))] |= not held.any()
        # A class that would be lost to training takes one of its groups back.
        kept = np.bincount(class_of, counts * ~held[group_of], len(totals))
        held[group_of[first_pair[kept == 0]]] = False
        taken = np.bincount(class_of, counts * held[group_of], len(totals))
        distance = np.square(taken / totals - fraction).sum()
        if held.any() and distance < least:
            best, least = held, distance
    return best[groups]
