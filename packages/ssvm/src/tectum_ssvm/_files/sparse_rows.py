"""The lines that SVM-light and SVM-hmm share: ``label qid:N cost:C index:value ... # comment``."""

import math
import os
import re
from array import array
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tectum import Array, DataError
from tectum_ssvm._files.lines import fault, quoted, read_lines

MAX_INDEX = 2**26
GROWTH = 6

NUMBER = rb"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_FEATURES = re.compile(rb"(?:\s*+\d{1,18}+:%s(?!\S))*+" % NUMBER)
_FIELD = re.compile(rb"(?<!\S)(qid(?=:\d{1,18}(?!\S))|sid|cost):(%s)(?!\S)" % NUMBER, re.IGNORECASE)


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
    indices, values, ends = array("q"), array("d"), [0]
    labels, queries, costs, places = [], [], [], []
    for place, line in enumerate(read_lines(path, options.get("encoding"), GROWTH)):
        if not (text := line.partition(b"#")[0].strip()):
            continue
        first = text.split(maxsplit=1)[0]
        label = b"" if b":" in first else first
        text, fields = text[len(label) :], {}
        if not _FEATURES.fullmatch(text):
            fields = {name.lower(): value for name, value in _FIELD.findall(text)}
            text = _FIELD.sub(b"", text).rstrip()
            _check_features(path, place, text)
        cells = text.replace(b":", b" ").split()
        indices.extend(map(int, cells[::2]))
        values.extend(map(float, cells[1::2]))
        ends.append(len(indices))
        labels.append(label)
        queries.append(int(fields.get(b"qid", -1)))
        costs.append(float(fields.get(b"cost", 1)))
        places.append(place)
        if not 0 <= costs[-1] < math.inf:
            raise fault(path, place, f"a cost is a number of 0 or more, not {costs[-1]}.")
    if not labels:
        raise DataError(f"{path} has nothing but comments.")
    entries = np.array(values), np.array(indices), np.array(ends)
    _check_entries(path, places, *entries)
    x, schema = _matrix(path, options, *entries)
    return SparseRows(x, labels, np.array(queries), np.array(costs), np.array(places), schema)


def _check_features(path: object, place: int, text: bytes) -> None:
    if not _FEATURES.fullmatch(text):
        cell = next(cell for cell in text.split() if not _FEATURES.fullmatch(cell))
        raise fault(path, place, f"{quoted(cell)} is no index:value pair of numbers, like 3:0.5.")


def _check_entries(
    path: object, places: list[int], values: Array, indices: Array, ends: Array
) -> None:
    falls = np.diff(indices, prepend=-1, append=MAX_INDEX) <= 0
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
    is_kept = (first <= indices) & (indices < first + width)
    ends = np.concatenate([[0], is_kept.cumsum()])[ends].astype(np.int32)
    columns = (indices[is_kept] - first).astype(np.int32)
    x = csr_array((values[is_kept], columns, ends), shape=(len(ends) - 1, width))
    return x, {"first_index": first, "input_count": width}
