"""What the neighbour indexes share: the search, and finding the effort that a recall takes."""

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from tectum import Array, DataError, Dataset, Scores, thread_limit
from tectum.settings import NonNegative, Rate, Size, check
from tectum_classic._estimator import Estimator, blocks, numbered, sample, with_ids
from tectum_classic._forest import Forest

_TRIAL_QUERIES, _FEWEST_TRIAL_QUERIES = 500, 50
_SCORED_QUERIES = 1000
_FEWEST_CANDIDATES = 16
_ROWS_PER_CANDIDATE = 50
"""Finding and measuring a candidate costs about as much as this many rows of a full scan."""
_CANDIDATES_AT_ONCE = 2**13


class NeighbourIndex(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """A subclass hashes rows and measures distances."""

    _RULES: ClassVar = {
        "n_neighbors": Size,
        "recall": Rate,
        "within": NonNegative | None,
        "tables": Size,
    }
    _FACTS: ClassVar[tuple[str, ...]] = (
        "rows_", "ids_", "hashes_", "forest_", "candidates_", "recall_", "n_neighbors_",
    )  # fmt: skip

    needs_targets = False
    holds_out = False
    n_neighbors: int
    recall: float
    within: float | None
    tables: int

    @abstractmethod
    def _prepared(self, X: Any, *, reset: bool = False) -> Any:
        """Checked rows, in the form that the other methods take."""

    @abstractmethod
    def _draw_hashes(self, rng: np.random.Generator) -> list[Array]: ...

    @abstractmethod
    def _keys(self, rows: Any) -> Array:
        """``(rows, tables)`` unsigned integers, whose leading bits near rows tend to share."""

    @abstractmethod
    def _distances(self, queries: Any, candidates: Array) -> Array:
        """From each query to each of the indexed rows in its row of ``candidates``."""

    @abstractmethod
    def _scan(self, queries: Any, count: int) -> Array:
        """The true nearest rows of each query, in any order."""

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        super().learn(data, resume=resume)
        if data.ids is not None:
            self.ids_ = np.asarray(data.ids)
        if checkpoint:
            checkpoint()
        return self

    def _fit(self, X: Any, y: Any) -> None:
        self.rows_ = self._prepared(X, reset=True)
        size, rng = self.rows_.shape[0], np.random.default_rng(self.seed_)
        _require_rows(self.n_neighbors, size)
        self.ids_, self.n_neighbors_ = np.arange(size), self.n_neighbors
        self.hashes_: Any = None
        self.forest_: Any = None
        self.candidates_: int | None = None
        self.recall_ = 1.0
        efforts = [max(_FEWEST_CANDIDATES, 2 * self.n_neighbors + 2)]
        while efforts[-1] * _ROWS_PER_CANDIDATE <= size:
            efforts.append(efforts[-1] * 5 // 4)
        if self.recall < 1 and len(efforts) > 1:
            self.hashes_ = self._draw_hashes(rng)
            self.forest_ = Forest.of(self._all_keys(self.rows_))
            self._calibrate(sample(size, _TRIAL_QUERIES, rng), efforts[:-1])

    def _calibrate(self, trial: Array, efforts: list[int]) -> None:
        """Take the fewest candidates with which indexed rows find enough of their neighbours."""
        queries, count = self.rows_[trial], self.n_neighbors + 1
        truth, _ = _without(trial, *self._search(queries, count, None))
        # If few rows have a neighbour within reach, the closest, which are harder, stand in.
        reach = max(self._reach, np.sort(truth[:, 0])[:_FEWEST_TRIAL_QUERIES][-1])
        for effort in efforts:
            found, _ = _without(trial, *self._search(queries, count, effort))
            recall, error = _recall(found, truth, reach)
            if recall - 2 * error >= self.recall:
                self.candidates_, self.recall_ = effort, recall
                return
        self.hashes_ = self.forest_ = None

    @property
    def _n_features_out(self) -> int:
        return len(self.ids_)

    @property
    def _reach(self) -> float:
        return np.inf if self.within is None else self.within

    def _all_keys(self, rows: Any) -> Array:
        return np.concatenate([self._keys(block) for block in blocks(rows, 32 * self.tables)])

    def _search(self, queries: Any, count: int, effort: int | None) -> tuple[Array, Array]:
        """The nearest of ``effort`` candidates for each query, or with None of all rows."""
        if effort is None:
            leads = self._scan(queries, count)
        else:
            forest = Forest(*self.forest_)
            leads = forest.places(self._all_keys(queries))

        def nearest(batch: slice) -> tuple[Array, Array]:
            rows = (
                leads[batch] if effort is None else forest.candidates(leads[batch], effort, count)
            )
            distances = np.where(rows < 0, np.inf, self._distances(queries[batch], rows))
            order = np.lexsort((rows, distances))[:, :count]
            return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)

        batches = list(gen_batches(len(leads), -(-_CANDIDATES_AT_ONCE // (effort or count))))
        with ThreadPoolExecutor(thread_limit()) as pool:
            distances, rows = zip(
                *(pool.map if batches[1:] else map)(nearest, batches), strict=True
            )
        return np.concatenate(distances, dtype=float), np.concatenate(rows, dtype=np.intp)

    def _effort(self, count: int) -> int | None:
        """More neighbours than were fitted for get more candidates, in proportion."""
        if self.candidates_ is None:
            return None
        effort = self.candidates_ * max(count, self.n_neighbors_) // self.n_neighbors_
        return effort if effort * _ROWS_PER_CANDIDATE <= len(self.ids_) else None

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The ``(queries, n_neighbors)`` distances and indices of near rows, the nearest first.

        Without ``X``, the queries are the indexed rows, and none is its own neighbour.
        """
        check_is_fitted(self)
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        check(Size, n_neighbors=count)
        size = self.rows_.shape[0]
        _require_rows(count, size - (X is None))
        effort = self._effort(count)
        if X is None:
            found = _without(np.arange(size), *self._search(self.rows_, count + 1, effort))
        else:
            found = self._search(self._prepared(X), count, effort)
        return found if return_distance else found[1]

    def transform(self, X: Any) -> Any:
        """A sparse ``(queries, indexed rows)`` matrix of the distances to each one's neighbours."""
        distances, rows = self.kneighbors(X)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        shape = len(rows), self.rows_.shape[0]
        return sparse.csr_matrix((distances.ravel(), rows.ravel(), starts), shape)

    def infer(self, data: Dataset) -> dict[str, Array]:
        """The ids of each example's neighbours."""
        rows = self.kneighbors(self._rows(data), return_distance=False)
        return with_ids(data, numbered("neighbour", self.ids_[rows]))

    def infer_distances(self, data: Dataset) -> dict[str, Array]:
        """The distance to each neighbour."""
        return numbered("distance", self.kneighbors(self._rows(data))[0])

    def evaluate(self, data: Dataset) -> Scores:
        """The recall against a full scan, and the mean distance, on at most 1,000 examples."""
        return self._scores(data, lambda X: self.kneighbors(X)[0])

    def baseline(self, data: Dataset) -> Scores:
        """The same for answering every query with the same few rows, drawn at random."""
        rows = sample(len(self.ids_), self.n_neighbors, np.random.default_rng(self.seed_))
        return self._scores(
            data, lambda X: self._distances(self._prepared(X), np.tile(rows, (X.shape[0], 1)))
        )

    def _scores(self, data: Dataset, answer: Callable[[Any], Array]) -> Scores:
        X = self._rows(data.take(sample(len(data), _SCORED_QUERIES, np.random.default_rng(0))))
        found, (truth, _) = answer(X), self._search(self._prepared(X), self.n_neighbors, None)
        return {"recall": _recall(found, truth, self._reach)[0], "distance": float(found.mean())}

    def describe(self) -> dict[str, Any]:
        is_hashed = self.candidates_ is not None
        return {
            "rows": len(self.ids_),
            "neighbours": self.n_neighbors,
            "search": "hashed" if is_hashed else "exact, as hashing would be no quicker here",
            "candidates": self.candidates_,
            "estimated_recall": self.recall_,
            "backend": "numpy",
        }


def _require_rows(count: int, size: int) -> None:
    if count > size:
        raise DataError(f"n_neighbors is {count}, and there are only n_samples = {size} to find.")


def _recall(found: Array, truth: Array, reach: float) -> tuple[float, float]:
    """The share of true neighbours found, and its standard error. One as near is as good."""
    wanted = (truth <= reach).sum(axis=1)
    if not wanted.any():
        return 1.0, 0.0
    is_hit = found <= np.minimum(truth[:, -1:], reach) * (1 + 1e-6)
    hits = np.minimum(is_hit.sum(axis=1), wanted)
    recall = hits.sum() / wanted.sum()
    return float(recall), float(np.linalg.norm(hits - recall * wanted) / wanted.sum())


def _without(own: Array, distances: Array, rows: Array) -> tuple[Array, Array]:
    """Drop each query's own row from its neighbours, or else the farthest."""
    keep = rows != own[:, None]
    keep[keep.all(axis=1), -1] = False
    return distances[keep].reshape(len(own), -1), rows[keep].reshape(len(own), -1)
