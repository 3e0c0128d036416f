"""Neighbour search among sets, by Jaccard distance."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import murmurhash3_32

from tectum import Array, DataError, Dataset
from tectum_classic._estimator import blocks
from tectum_classic._neighbours import NeighbourIndex

_HASHES_PER_KEY = 8
_DENSE_SHARE = 0.04
"""Sets that hold this share of the columns are quicker to compare in dense form."""


class MinHash(NeighbourIndex):
    """Finds similar sets through MinHash (Broder 1997). A row's set is its non-zero columns.

    The distance is Jaccard's: one minus the share of two sets' members that both have. ``fit``
    measures how many candidates it takes to find the share ``recall`` of the true ``n_neighbors``.
    To look for near duplicates, set ``within``, and farther neighbours do not count.

    >>> index = MinHash(1).fit([[1, 1, 1, 1, 0], [0, 0, 0, 1, 1]])
    >>> index.kneighbors([[1, 1, 1, 0, 0]])
    (array([[0.25]]), array([[0]]))
    """

    _FACTS = (*NeighbourIndex._FACTS, "bits_")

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

    def _training_rows(self, data: Dataset) -> Any:
        rows = super()._training_rows(data)
        if not sparse.issparse(rows) and rows.all():
            raise DataError(
                "MinHash takes each row as the set of its columns that are not 0, and these data "
                "have no 0. For measurements, choose the model euclidean_lsh."
            )
        return rows

    def _prepared(self, X: Any, *, reset: bool = False) -> Any:
        sets = sparse.csr_array(self._checked(X, reset=reset, dtype="numeric"), copy=True)
        sets.sum_duplicates()
        sets = sets != 0
        if reset:
            is_dense = sets.nnz >= _DENSE_SHARE * sets.shape[0] * sets.shape[1]
            self.bits_ = _as_bits(sets) if is_dense else None
            self._cache = _inverted(sets)
        return sets

    def _draw_hashes(self, rng: np.random.Generator) -> list[Array]:
        factors, shifts = rng.integers(2**32, size=(2, self.tables * _HASHES_PER_KEY), dtype="u4")
        return [factors | 1, shifts]  # an odd factor permutes the 32-bit numbers

    def _keys(self, rows: Any) -> Array:
        factors, shifts = self.hashes_
        # Linear maps alone would favour some members of a run of columns.
        members = murmurhash3_32(rows.indices.astype(np.int32), positive=True)
        has_members = np.diff(rows.indptr) > 0
        starts = rows.indptr[:-1][has_members]
        least = np.zeros((rows.shape[0], len(factors)), np.uint8)
        at_once = max(2**17 // max(len(members), 1), 1)
        for first in range(0, len(factors), at_once):
            some = slice(first, first + at_once)
            ranks = factors[some, None] * members + shifts[some, None]
            # One byte stands for a minimum. The high ones are mostly 0, and the lowest ill mixed.
            least[has_members, some] = np.minimum.reduceat(ranks, starts, axis=1).T >> 8
        return least.view("<u8")

    def _distances(self, queries: Any, candidates: Array) -> Array:
        if self.bits_ is not None:
            both = self.bits_.take(candidates, axis=0) & _as_bits(queries)[:, None]
            shared = np.bitwise_count(both).sum(axis=2, dtype=np.int32)
        else:
            asking = queries[np.repeat(np.arange(len(candidates)), candidates.shape[1])]
            both = asking.multiply(self.rows_[candidates.ravel()])
            shared = _sizes(both).reshape(candidates.shape)
        sizes = self.rows_.indptr[1:][candidates] - self.rows_.indptr[:-1][candidates]
        return _jaccard(shared, _sizes(queries)[:, None], sizes)

    def _scan(self, queries: Any, count: int) -> Array:
        if not hasattr(self, "_cache"):
            self._cache = _inverted(self.rows_)
        (columns, holders), is_dense = self._cache, self.bits_ is not None
        holders = holders.toarray() if is_dense else holders
        sizes, nearest = _sizes(self.rows_).astype(np.float32), []
        for block in blocks(queries, max(holders.shape) if is_dense else len(sizes)):
            asking = _among(columns, block)
            shared = asking.toarray() @ holders if is_dense else (asking @ holders).toarray()
            distances = _jaccard(shared, _sizes(block)[:, None].astype(np.float32), sizes)
            nearest.append(distances.argpartition(count - 1)[:, :count].copy())
        return np.concatenate(nearest)


def _as_bits(sets: Any) -> Array:
    octets = np.packbits(sets.toarray(), axis=1)
    return np.pad(octets, [(0, 0), (0, -octets.shape[1] % 8)]).view("<u8")


def _inverted(sets: Any) -> tuple[Array, Any]:
    """The columns in use, of what may be a billion hashed ones, and the rows that hold each."""
    columns = np.unique(sets.indices)
    return columns, _among(columns, sets).T.tocsr().astype(np.float32)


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
