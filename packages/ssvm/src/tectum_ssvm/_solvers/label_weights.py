"""Scoring a row against each label's weights, and adding it to them.

Sparse rows work on the usual table. Full rows work on its transpose, along which loops vectorise.
"""

import functools
from typing import NamedTuple

import numpy as np

from tectum import Array
from tectum_ssvm._intrinsics import prefetch
from tectum_ssvm._jit import kernel, leaf
from tectum_ssvm._structures.rows import Rows, four_scores, score_row

_LANES = 8
_AHEAD = 3
_PREFETCHED = 64
"""Of a longer row, the processor sees the rest coming."""


class Examples(NamedTuple):
    rows: Rows
    full: Array
    """The rows with their constant feature, padded to whole vectors. Empty if they are sparse."""

    @classmethod
    def of(cls, rows: Rows, features: int) -> "Examples":
        count = len(rows.starts) - 1
        if 2 * len(rows.values) < count * features:
            return cls(rows, np.empty((0, 0)))
        return cls(rows, _filled(rows, np.zeros((count, features // _LANES * _LANES + _LANES))))

    def table_of(self, weights: Array, labels: int) -> Array:
        """The weights as the kernels here take them, which may share their memory."""
        table = weights.reshape(-1, labels)
        if not len(self.full):
            return table
        turned = np.zeros((labels, self.full.shape[1]))
        turned[:, : len(table)] = table.T
        return turned


@kernel
def _filled(rows: Rows, full: Array) -> Array:
    starts, features, values, intercept = rows
    for row in range(len(full)):
        full[row, 0] = intercept
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            full[row, np.uint32(features[entry] + 1)] += values[entry]
    return full


def curvatures(rows: Rows, features: int, costs: Array) -> Array:
    """Of the dual in each example's mass. A row of zeros gets a tiny one, to be divided by."""
    return np.maximum(costs * _squared_norms(rows, features), 1e-100)


@kernel
def _squared_norms(rows: Rows, width: int) -> Array:
    """Of each row with its constant feature. A CSR row may name a feature twice."""
    starts, features, values, intercept = rows
    squares, row_sums = np.full(len(starts) - 1, 1.0 if intercept else 0.0), np.zeros(width)
    for row in range(len(squares)):
        entries, total = range(np.uint64(starts[row]), np.uint64(starts[row + 1])), 0.0
        for entry in entries:
            row_sums[np.uint32(features[entry])] += values[entry]
        for entry in entries:
            total += row_sums[np.uint32(features[entry])] ** 2
            row_sums[np.uint32(features[entry])] = 0.0
        squares[row] += total
    return squares


@leaf
def announce(examples: Examples, order: Array, turn: int) -> int:
    """Start loading a row whose turn is near, and return it.

    In random order, waiting for a row takes longer than its arithmetic.
    """
    (starts, features, values, _), full = examples
    row: int = order[min(turn + _AHEAD, len(order) - 1)]
    if len(full):
        for column in range(0, min(full.shape[1], _PREFETCHED) + 1, _LANES):
            prefetch(full, row * full.shape[1] + column)
        return row
    for entry in range(starts[row], min(starts[row + 1], starts[row] + _PREFETCHED), _LANES):
        prefetch(features, entry)
        prefetch(values, entry)
    return row


@functools.partial(leaf, fastmath={"reassoc", "contract"})  # to sum a vector at a time
def _dot(full: Array, row: int, table: Array, label: int) -> float:
    total = 0.0
    for column in range(full.shape[1]):
        total += full[row, column] * table[label, column]
    return total


@leaf
def score_one(examples: Examples, row: int, table: Array, label: int) -> float:
    if len(examples.full):
        return _dot(examples.full, row, table, label)
    return four_scores(examples.rows, row, table, (label, label, label, label))[0]


@leaf
def score_all(examples: Examples, row: int, table: Array, scores: Array) -> None:
    if not len(examples.full):
        score_row(examples.rows, row, table, scores)
        return
    for label in range(len(scores)):
        scores[label] = _dot(examples.full, row, table, label)


@leaf
def score_some(examples: Examples, row: int, table: Array, labels: Array, scores: Array) -> None:
    if len(examples.full):
        for place in range(len(labels)):
            scores[place] = _dot(examples.full, row, table, labels[place])
        return
    last = len(labels) - 1
    for a in range(0, len(labels), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        four = labels[a], labels[b], labels[c], labels[d]
        scores[a], scores[b], scores[c], scores[d] = four_scores(examples.rows, row, table, four)


@leaf
def add_row(examples: Examples, row: int, table: Array, label: int, factor: float) -> None:
    (starts, features, values, intercept), full = examples
    if len(full):
        for column in range(full.shape[1]):
            table[label, column] += factor * full[row, column]
        return
    own = np.uint32(label)
    if intercept:
        table[0, own] += factor
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        table[np.uint32(features[entry] + 1), own] += factor * values[entry]
