"""Neighbour search among sets, by Jaccard distance."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import murmurhash3_32

from tectum import Array
from tectum_classic._estimator import blocks
from tectum_classic._neighbours import NeighbourIndex

_HASHES_PER_KEY = 4


class MinHash(NeighbourIndex):
    """Finds similar sets through MinHash (Broder 1997). A row's set is its non-zero columns.

    The distance is Jaccard's: one minus the share of two sets' members that both have. ``fit``
    measures how many candidates it takes to find the share ``recall`` of the true ``n_neighbors``.
    To look for near duplicates, set ``within``, and farther neighbours do not count.

    >>> index = MinHash(1).fit([[1, 1, 1, 1, 0], [0, 0, 0, 1, 1]])
    >>> index.kneighbors([[1, 1, 1, 0, 0]])
    (array([[0.25]]), array([[0]]))
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        recall: float = 0.9,
        within: float | None = None,
        tables: int = 32,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.recall = recall
        self.within = within
        self.tables = tables
        self.random_state = random_state

    def _prepared(self, X: Any, *, reset: bool = False) -> Any:
        sets = sparse.csr_array(self._checked(X, reset=reset, dtype="numeric"), copy=True)
        sets.sum_duplicates()
        return sets != 0

    def _draw_hashes(self, rng: np.random.Generator) -> list[Array]:
        factors, shifts = rng.integers(2**32, size=(2, self.tables * _HASHES_PER_KEY), dtype="u4")
        return [factors | 1, shifts]  # an odd factor permutes the 32-bit numbers

    def _keys(self, rows: Any) -> Array:
        factors, shifts = self.hashes_
        # Linear maps alone would favour some members of a run of columns.
        members = murmurhash3_32(rows.indices.astype(np.int32), positive=True)
        has_members = np.diff(rows.indptr) > 0
        starts = rows.indptr[:-1][has_members]
        least = np.zeros((rows.shape[0], len(factors)), "<u2")
        at_once = max(2**17 // max(len(members), 1), 1)
        for first in range(0, len(factors), at_once):
            some = slice(first, first + at_once)
            ranks = factors[some, None] * members + shifts[some, None]
            # The high bits of a minimum are mostly zero, so the low ones stand for it.
            least[has_members, some] = np.minimum.reduceat(ranks, starts, axis=1).T
        return least.view("<u8")

    def _distances(self, queries: Any, candidates: Array) -> Array:
        asking = queries[np.repeat(np.arange(len(candidates)), candidates.shape[1])]
        offered = self.rows_[candidates.ravel()]
        distances = _jaccard(_sizes(asking.multiply(offered)), _sizes(asking), _sizes(offered))
        return distances.reshape(candidates.shape)

    def _scan(self, queries: Any, count: int) -> Array:
        sizes, nearest = _sizes(self.rows_), []
        # Only the columns in use, since hashed features may have a billion.
        columns, places = np.unique(self.rows_.indices, return_inverse=True)
        parts = np.ones(len(places), np.float32), places, self.rows_.indptr
        holders = sparse.csr_array(parts, (len(sizes), len(columns))).T.tocsr()
        for block in blocks(queries, len(sizes)):
            shared = (_among(columns, block) @ holders).toarray()
            distances = _jaccard(shared, _sizes(block)[:, None], sizes)
            nearest.append(distances.argpartition(count - 1)[:, :count].copy())
        return np.concatenate(nearest)


def _among(columns: Array, sets: Any) -> Any:
    """``sets[:, columns]`` for sorted columns, in memory that the width has no part in."""
    is_kept = np.isin(sets.indices, columns)
    starts = np.concatenate([[0], np.cumsum(is_kept)])[sets.indptr]
    parts = sets.data[is_kept], np.searchsorted(columns, sets.indices[is_kept]), starts
    return sparse.csr_array(parts, (sets.shape[0], len(columns)))


def _sizes(sets: Any) -> Array:
    return np.diff(sets.indptr)


def _jaccard(shared: Array, sizes: Array, other_sizes: Array) -> Array:
    """Two empty sets are equal."""
    union = sizes + other_sizes - shared
    return (union - shared) / np.maximum(union, 1)
