"""The lines that SVM-light and SVM-hmm share: ``label qid:N cost:C index:value ... # comment``."""

import math
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tectum import Array, DataError
from tectum_ssvm._files.lines import fault, quoted, read_text
from tectum_ssvm._files.scanner import scan

MAX_INDEX = 2**26
GROWTH = 6


class SparseRows(NamedTuple):
    x: csr_array
    labels: list[bytes]
    """Empty where a line has none."""
    queries: Array
    """Each row's ``qid``, or -1."""
    costs: Array
    places: Array
    """The index of each row's line."""
    schema: dict[str, int]


def read_sparse_rows(path: str | os.PathLike[str], options: Mapping[str, Any]) -> SparseRows:
    text = read_text(path, options.get("encoding"), GROWTH)
    found, (rows, pairs, letters, bad_start, bad_end) = scan(text)
    if bad_end:
        cell = quoted(text[bad_start:bad_end])
        raise fault(
            path, found.places[rows], f"{cell} is no index:value pair of numbers, like 3:0.5."
        )
    if not rows:
        raise DataError(f"{path} has nothing but comments.")
    places, values = found.places[:rows], found.values[:pairs]
    if letters:
        values[np.isnan(values)] = np.fromstring(found.spelt[:letters].tobytes(), sep=" ")
    labels = [text[start:end] for start, end in zip(*found.labels[:rows].T.tolist(), strict=True)]
    costs = np.ones(rows)
    for row in np.flatnonzero(found.costs[:rows, 1]):
        costs[row] = cost = float(text[slice(*found.costs[row])])
        if not 0 <= cost < math.inf:
            raise fault(path, places[row], f"a cost is a number of 0 or more, not {cost}.")
    entries = values, found.indices[:pairs], found.ends[: rows + 1]
    _check_entries(path, places, *entries)
    x, schema = _matrix(path, options, *entries)
    return SparseRows(x, labels, found.queries[:rows], costs, places, schema)


def _check_entries(path: object, places: Array, values: Array, indices: Array, ends: Array) -> None:
    falls = np.r_[False, indices[1:] <= indices[:-1], False]
    falls[ends] = False
    for is_wrong, complaint in (
        (indices > MAX_INDEX, f"is past the limit of {MAX_INDEX:,}"),
        (falls, "does not exceed the one before it, and indices must rise"),
        (~np.isfinite(values), "has a value that is too large"),
    ):
        if is_wrong.any():
            entry = is_wrong.argmax()
            row = np.searchsorted(ends, entry, side="right") - 1
            raise fault(path, places[row], f"the index {indices[entry]} {complaint}.")


def _matrix(
    path: object, options: Mapping[str, Any], values: Array, indices: Array, ends: Array
) -> tuple[csr_array, dict[str, int]]:
    """The matrix, as wide as the training data. A model has no weight for any other feature."""
    first = options.get("first_index", int(indices.min(initial=1)))
    width = options.get("input_count") or int(indices.max(initial=0)) + 1 - first
    if not width:
        raise DataError(f"{path} has no features.")
    columns = indices.astype(np.int32) - first
    if len(foreign := np.flatnonzero((columns < 0) | (columns >= width))):
        values, columns = np.delete(values, foreign), np.delete(columns, foreign)
        ends = ends - foreign.searchsorted(ends)
    x = csr_array((values, columns, ends.astype(np.int32)), shape=(len(ends) - 1, width))
    return x, {"first_index": first, "input_count": width}
