"""From text to integers, with the loops over tokens left to C."""

from collections.abc import Iterable, Sequence
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from tectum import Array

ABSENT = -1
LARGEST_DIRECT_TABLE = 2**20


def flatten(sequences: Iterable[Iterable[Any]]) -> list[Any]:
    return list(chain.from_iterable(sequences))


def encode(values: Sequence[Any], vocabulary: Iterable[Any]) -> Array:
    """Each value's place in the vocabulary.

    >>> encode(["b", "z", "a"], ["a", "b"]).tolist()
    [1, -1, 0]
    """
    places = dict(zip(vocabulary, count()))
    return np.fromiter(map(places.get, values, repeat(ABSENT)), np.int64, len(values))


def find(keys: Array, table: Array) -> Array:
    """Each key's place in a sorted table of whole numbers from 0 up. A key may be ``ABSENT``."""
    if not len(table):
        return np.full(len(keys), ABSENT)
    if table[-1] < LARGEST_DIRECT_TABLE:
        places = np.full(table[-1] + 2, ABSENT)
        places[table] = np.arange(len(table))
        return places[np.minimum(keys, table[-1] + 1)]
    places = np.minimum(np.searchsorted(table, keys), len(table) - 1)
    return np.where(table[places] == keys, places, ABSENT)
