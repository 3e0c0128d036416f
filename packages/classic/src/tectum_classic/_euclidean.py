"""Neighbour search by Euclidean distance."""

from typing import Any, ClassVar

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from tectum import Array
from tectum.settings import Flag
from tectum_classic._estimator import sample
from tectum_classic._neighbours import NeighbourIndex

_BITS = 32
_AXES, _ROWS_FOR_AXES = 128, 4000
_CACHED_VALUES = 2**17


class EuclideanLSH(NeighbourIndex):
    """Finds near rows by Euclidean distance, through locality-sensitive hashing.

    Each bit of a hash is the side of a random plane. ``fit`` measures how many candidates it takes
    to find the share ``recall`` of the true ``n_neighbors``, counting only those ``within`` a
    distance if that is given. With ``scale``, distances are between standardised rows.

    >>> index = EuclideanLSH(2).fit([[0, 0], [3, 4], [30, 40]])
    >>> distances, rows = index.kneighbors([[6, 8]])
    >>> distances.round(3).tolist(), rows.tolist()
    ([[5.0, 10.0]], [[1, 0]])
    """

    _RULES: ClassVar = {**NeighbourIndex._RULES, "scale": Flag}
    _FACTS = (*NeighbourIndex._FACTS, "mean_", "scale_")
    _TAKES_SPARSE = False

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        recall: float = 0.9,
        within: float | None = None,
        tables: int = 64,
        scale: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.recall = recall
        self.within = within
        self.tables = tables
        self.scale = scale
        self.random_state = random_state

    def _prepared(self, X: Any, *, reset: bool = False) -> Array:
        X = self._checked(X, reset=reset, dtype="numeric")
        if reset:
            # Centred, so that large offsets cost neither the hashes nor a scan their precision.
            dtype = np.result_type(X.dtype, np.float32)
            self.mean_ = X.mean(axis=0, dtype=float).astype(dtype)
            self.scale_ = StandardScaler().fit(X).scale_.astype(dtype) if self.scale else None
        rows = np.ascontiguousarray(X - self.mean_, self.mean_.dtype)
        return rows if self.scale_ is None else rows / self.scale_

    def _draw_hashes(self, rng: np.random.Generator) -> list[Array]:
        rows = self.rows_[sample(len(self.rows_), _ROWS_FOR_AXES, rng)]
        _, spreads, axes = randomized_svd(rows, min(_AXES, *rows.shape), random_state=self.seed_)
        # Planes that lean towards the main axes part neighbours less often than uniform ones,
        # and the root keeps them from all being alike.
        axes = axes.T * np.sqrt(spreads / (spreads[0] or 1))
        normals = rng.standard_normal((len(spreads), self.tables * _BITS)).astype(rows.dtype)
        # Each passes midway between two rows, so planes are dense where the rows are.
        midpoints = (rows @ axes)[rng.integers(len(rows), size=(2, normals.shape[1]))].mean(axis=0)
        return [axes, normals, (midpoints * normals.T).sum(axis=1)]

    def _keys(self, rows: Array) -> Array:
        axes, normals, offsets = self.hashes_
        return np.packbits(rows @ axes @ normals > offsets, axis=1).view(">u4").astype(np.uint32)

    def _distances(self, queries: Array, candidates: Array) -> Array:
        squares = np.empty(candidates.shape, queries.dtype)
        at_once = max(_CACHED_VALUES // (candidates.shape[1] * queries.shape[1]), 1)
        for batch in gen_batches(len(queries), at_once):
            offsets = self.rows_.take(candidates[batch], axis=0)
            offsets -= queries[batch, None]
            squares[batch] = np.vecdot(offsets, offsets)
        return np.sqrt(squares)

    def _scan(self, queries: Array, count: int) -> Array:
        scanner = NearestNeighbors(algorithm="brute").fit(self.rows_)
        return scanner.kneighbors(queries, count, return_distance=False)
