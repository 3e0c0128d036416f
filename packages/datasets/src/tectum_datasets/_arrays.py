"""Checking and shaping the arrays of NPZ and IDX files."""

from dataclasses import replace

import numpy as np

from tectum import Array, DataError, Dataset
from tectum.reading import check_size
from tectum_datasets._examples import Sequences, from_rows, settle_targets
from tectum_datasets._schema import Schema


def checked(subject: str, array: Array, *, text: bool = False) -> Array:
    """The array, if it holds finite numbers or, where that is allowed, text."""
    if array.ndim == 0 or array.size == 0:
        raise DataError(f"{subject} holds no examples: its shape is {array.shape}.")
    if text and array.dtype.kind in "SU":
        return np.strings.decode(array, "utf-8") if array.dtype.kind == "S" else array
    if array.dtype.kind not in "biuf":
        raise DataError(f"{subject} holds {array.dtype} where numbers are expected.")
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        place = tuple(map(int, np.unravel_index(finite.argmin(), array.shape)))
        raise DataError(f"{subject} holds {array[place]} at {list(place)}.")
    return array


def from_arrays(
    source: object,
    schema: Schema,
    x: Array,
    y: Array | None,
    sequences: Sequences | None = None,
    *,
    ids: Array | None = None,
    weights: Array | None = None,
) -> Dataset:
    """Examples from checked arrays. With ``sequences``, the first axis of ``x`` runs over steps."""
    dtype = np.result_type(x.dtype, np.float32)
    check_size(source, x.size * dtype.itemsize)
    is_flat = x.ndim <= 2 or sequences is not None or schema.images == "flat"
    x = x.reshape(*x.shape[: 1 if is_flat else 2], -1).astype(dtype, copy=False)
    per_sequence = x.ndim == 3
    if y is not None:
        if per_sequence and schema.per_step is None:
            schema = replace(schema, per_step=y.shape[:2] == x.shape[:2])
        leading = x.shape[:2] if per_sequence and schema.per_step else x.shape[:1]
        if (
            sequences
            and sequences.are_end_to_end
            and len(y) == len(sequences.ids)
            and not schema.per_step
        ):
            leading, per_sequence = (len(y),), True
        if y.shape[: len(leading)] != leading or y.ndim > len(leading) + 1:
            raise DataError(
                f"{source}: targets of shape {y.shape} do not fit inputs of shape {x.shape}. "
                f"Expected {leading}, with one more axis if there are several."
            )
        if y.shape == (*leading, 1):
            y = y.reshape(leading)
        schema, y = settle_targets(f"The target of {source}", schema, y, several=y.shape != leading)
    if not per_sequence:
        return from_rows(source, schema, x, y, sequences, ids=ids, weights=weights)
    if sequences is None:
        return schema.dataset(x, y, ids=ids, weights=weights)
    schema = replace(schema, per_step=False)
    return schema.dataset(sequences.split(x), y, ids=sequences.ids, weights=weights)


def with_test(train: Dataset, test: Dataset) -> Dataset:
    widths = train.schema["input_count"], test.schema["input_count"]
    if widths[0] != widths[1]:
        raise DataError("The training data have {} inputs, and the test data {}.".format(*widths))
    return replace(train, test=test)
