"""Feature rows, and the weight tables that score them.

Dense or not, features reach the kernels as CSR. A *table* is ``(1 + features, columns)``: a row of
intercepts and then a row for each feature, so that one non-zero feature reads adjacent weights.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from tectum import Array, DataError
from tectum_ssvm._jit import kernel, leaf
from tectum_ssvm._threads import in_chunks

_VECTOR_WIDTH = 16
"""With fewer columns, numba's loops over them use no vectors."""


class Rows(NamedTuple):
    """A CSR matrix, and whether its rows also have the constant feature."""

    starts: Array
    features: Array
    values: Array
    intercept: bool

    @classmethod
    def of(cls, matrix: Any, *, intercept: bool) -> "Rows":
        """Always of the same types, so that each kernel is compiled once."""
        if isinstance(matrix, np.ndarray):  # SciPy takes ten times as long over this
            return cls(*_non_zeros(np.require(matrix, np.float64, ["C", "W"])), bool(intercept))
        csr = sparse.csr_array(matrix)
        try:
            csr.check_format()  # the kernels check no bounds
        except ValueError as error:
            raise DataError(f"X is no valid sparse matrix: {error}.") from error
        return cls(
            np.require(csr.indptr, np.int64, ["C", "W"]),
            np.require(csr.indices, np.int32, ["C", "W"]),
            np.require(csr.data, np.float64, ["C", "W"]),
            bool(intercept),
        )

    def most_entries(self, offsets: Array | None = None) -> int:
        """The most that ``write_row`` writes for one row, or for the rows between two offsets."""
        totals = self.starts + np.arange(len(self.starts))
        return int(np.diff(totals if offsets is None else totals[offsets]).max(initial=0))


@kernel
def _non_zeros(matrix: Array) -> tuple[Array, Array, Array]:
    starts, room = np.zeros(len(matrix) + 1, np.int64), np.count_nonzero(matrix) + 1
    features, values, used = np.empty(room, np.int32), np.empty(room), 0
    for row in range(len(matrix)):
        for feature in range(matrix.shape[1]):
            features[used], values[used] = feature, matrix[row, feature]
            used += matrix[row, feature] != 0
        starts[row + 1] = used
    return starts, features[:used], values[:used]


def offsets_of(lengths: Any) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def as_matrix(matrix: Any, name: str) -> Any:
    """Finite numbers on two axes, as CSR."""
    try:
        checked = check_array(matrix, "csr", ensure_min_samples=0, ensure_min_features=0)
        return sparse.csr_array(checked, dtype=np.float64)
    except (TypeError, ValueError) as error:
        reason = str(error).splitlines()[0].removesuffix(":").removesuffix(".")
        raise DataError(f"{name} must be a matrix of finite numbers: {reason}.") from error


def stack(matrices: Sequence[Any], name: str) -> tuple[Any, Array]:
    """Matrices end to end as one, and the offsets between them. ``name`` has a {} for the index."""
    try:  # at once, since a check of each costs more than decoding it
        whole = _stacked(matrices) if sparse.issparse(matrices[0]) else np.concatenate(matrices)
        return as_matrix(whole, name), offsets_of([np.shape(matrix)[0] for matrix in matrices])
    except (TypeError, ValueError):
        is_empty = [isinstance(matrix, list) and not matrix for matrix in matrices]
    parts = {i: as_matrix(m, name.format(i)) for i, m in enumerate(matrices) if not is_empty[i]}
    if not parts:
        raise DataError("X holds nothing but empty lists.")
    first = min(parts)
    for i, part in parts.items():
        if part.shape[1] != parts[first].shape[1]:
            raise DataError(
                f"{name.format(i)} has {part.shape[1]} features, and {name.format(first)} has "
                f"{parts[first].shape[1]}."
            )
    lengths = [0 if is_empty[i] else parts[i].shape[0] for i in range(len(matrices))]
    return sparse.vstack(list(parts.values()), "csr"), offsets_of(lengths)


def _stacked(matrices: Sequence[Any]) -> Any:
    """SciPy's ``vstack`` takes longer over each matrix than decoding a short sentence does."""
    if {getattr(matrix, "format", None) for matrix in matrices} != {"csr"}:
        return sparse.vstack(matrices)
    (width,) = {matrix.shape[1:] for matrix in matrices}
    ends = np.concatenate([matrix.indptr for matrix in matrices])
    lasts = offsets_of([len(matrix.indptr) for matrix in matrices])[1:] - 1
    starts = offsets_of(np.delete(np.diff(ends), lasts[:-1]))
    features = np.concatenate([matrix.indices for matrix in matrices])
    values = np.concatenate([matrix.data for matrix in matrices])
    if not len(features) == len(values) == starts[-1]:  # some have room to spare
        return sparse.vstack(matrices)
    return sparse.csr_array((values, features, starts), (len(starts) - 1, *width))


@leaf
def four_scores(
    rows: Rows, row: int, table: Array, columns: tuple[int, int, int, int]
) -> tuple[float, float, float, float]:
    """The product of a row with some columns. Four sums at once need not wait for each other."""
    starts, features, values, intercept = rows
    # Unsigned, to spare each access the test for a negative index.
    a, b, c, d = (
        np.uint32(columns[0]),
        np.uint32(columns[1]),
        np.uint32(columns[2]),
        np.uint32(columns[3]),
    )
    x = 1.0 if intercept else 0.0
    sums = x * table[0, a], x * table[0, b], x * table[0, c], x * table[0, d]
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        line, x = np.uint32(features[entry] + 1), values[entry]
        sums = (
            sums[0] + x * table[line, a],
            sums[1] + x * table[line, b],
            sums[2] + x * table[line, c],
            sums[3] + x * table[line, d],
        )
    return sums


@leaf
def score_row(rows: Rows, row: int, table: Array, scores: Array) -> None:
    """Write the product of one row with a table."""
    starts, features, values, intercept = rows
    width, first, last = table.shape[1], starts[row], starts[row + 1]
    for k in range(width):
        scores[k] = table[0, k] if intercept else 0.0
    if width < _VECTOR_WIDTH:
        for k in range(0, width, 4):
            second, third, fourth = (
                min(k + 1, width - 1),
                min(k + 2, width - 1),
                min(k + 3, width - 1),
            )
            sums = four_scores(rows, row, table, (k, second, third, fourth))
            scores[k], scores[second], scores[third], scores[fourth] = sums
        return
    rest = last - (last - first) % 4
    # Four at a time, so that their cache misses overlap and the short loop is entered less.
    for p in range(first, rest, 4):
        a, b, c, d = features[p], features[p + 1], features[p + 2], features[p + 3]
        x_a, x_b, x_c, x_d = values[p], values[p + 1], values[p + 2], values[p + 3]
        for k in range(width):
            pair = x_a * table[1 + a, k] + x_b * table[1 + b, k]
            scores[k] += pair + (x_c * table[1 + c, k] + x_d * table[1 + d, k])
    for p in range(rest, last):
        a, x_a = features[p], values[p]
        for k in range(width):
            scores[k] += x_a * table[1 + a, k]


def all_scores(rows: Rows, table: Array) -> Array:
    """The product of every row with a table, whose last axes may be several."""
    flat = np.require(table.reshape(len(table), -1), requirements=["C", "W"])
    parts = in_chunks(lambda a, b: row_scores(rows, a, b, flat), len(rows.starts) - 1, least=1000)
    return np.concatenate(parts).reshape(-1, *table.shape[1:])


@kernel
def row_scores(rows: Rows, start: int, stop: int, table: Array) -> Array:
    """The product of some rows with a table."""
    scores = np.empty((stop - start, table.shape[1]))
    for row in range(start, stop):
        score_row(rows, row, table, scores[row - start])
    return scores


@leaf
def write_row(
    rows: Rows, row: int, column: int, width: int, scale: float, out: tuple[Array, Array], used: int
) -> int:
    """Append to ``out`` the indices and values that add a multiple of a row to a table's column.

    ``column`` is the place of that column's intercept among all the weights. Returns the new
    number of entries.
    """
    starts, features, values, intercept = rows
    indices, amounts = out
    if intercept:
        indices[used], amounts[used] = column, scale
        used += 1
    # Unsigned, to spare each access the test for a negative index and let the loop vectorise.
    source, target = np.uint64(starts[row]), np.uint64(used)
    count = starts[row + 1] - starts[row]
    for p in range(np.uint64(count)):
        indices[target + p] = column + (1 + features[source + p]) * width
        amounts[target + p] = scale * values[source + p]
    return used + count
