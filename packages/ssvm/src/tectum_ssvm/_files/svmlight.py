"""SVM-light, with its multiclass and multi-label dialects, and SVM-hmm."""

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tectum import Array, DataError, Dataset
from tectum.reading import check_size
from tectum_ssvm._files.lines import cut, fault, quoted
from tectum_ssvm._files.sparse_rows import SparseRows, read_sparse_rows

DENSE_SHARE = 0.25
"""With so many of its entries given, a matrix is no larger or slower as a plain array."""

_NUMBER = re.compile(rb"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?")
_LABEL_SET = re.compile(rb"(\d{1,9}(,\d{1,9})*)?")


def read_svmlight(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read a row for each example, with its label, and its ``cost:`` as its weight.

    ``x`` is a CSR matrix, or a plain array if a quarter of it is filled or the task is regression.
    Labels such as ``1,3`` give an ``(examples, labels)`` array of 0 and 1.
    ``read_svmlight(path, **train.schema)`` gives a further file the same width and form.
    """
    rows = read_sparse_rows(path, options)
    count, width = rows.x.shape
    schema: dict[str, Any] = {"format": "svmlight", **rows.schema}
    if options.get("format") == "multilabel" or any(b"," in label for label in rows.labels):
        y, numbers = _label_sets(path, rows, options.get("label_numbers"))
        schema |= {"format": "multilabel", "label_numbers": numbers, "task": "classification"}
        names = tuple(f"label_{number}" for number in numbers)
    else:
        y, names = _labels(path, rows, options), ("label",)
        is_real = y is not None and y.dtype.kind == "f"
        schema["task"] = _task(options) or ("regression" if is_real else "classification")
    if schema["task"] == "classification" and y is not None:
        _check_weights_fit(path, len(numbers) if y.ndim > 1 else len(set(y.tolist())), width)
    is_filled = schema["task"] == "regression" or rows.x.nnz >= DENSE_SHARE * count * width
    schema["dense"] = options.get("dense", is_filled)
    if schema["dense"]:
        check_size(f"{path}, as an array of {count:,} x {width:,},", 8 * count * width)
    return Dataset(
        rows.x.toarray() if schema["dense"] else rows.x,
        y,
        task=schema["task"],
        weights=rows.costs if (rows.costs != 1).any() else None,
        target_names=names,
        schema=schema,
    )


def read_svmhmm(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read sequences, each as a ``(tokens, features)`` CSR matrix, with their tags and ``qid``.

    ``read_svmhmm(path, **train.schema)`` gives a further file the same width.
    """
    rows = read_sparse_rows(path, options)
    rises = np.diff(rows.queries, prepend=-1)
    for is_wrong, complaint in (
        (rows.queries < 0, "qid: is missing. Give --format svmlight if these are no sequences."),
        (rises < 0, "the qid falls, and sequences must come in rising order."),
        (rows.costs != 1, "a token cannot have a cost."),
    ):
        if is_wrong.any():
            raise fault(path, rows.places[is_wrong.argmax()], complaint)
    y = _labels(path, rows, {"task": "classification"})
    if y is not None:
        _check_weights_fit(path, len(set(y.tolist())), rows.x.shape[1])
    starts = np.flatnonzero(rises)
    lengths = np.diff(starts, append=len(rises))
    return Dataset(
        cut(rows.x, lengths),
        None if y is None else cut(y, lengths),
        task="classification",
        per_step=True,
        ids=rows.queries[starts],
        target_names=("label",),
        schema={"format": "svmhmm", **rows.schema},
    )


def _task(options: Mapping[str, Any]) -> str | None:
    task = options.get("task") and options["task"].strip().lower()
    if task not in (None, "classification", "regression"):
        raise DataError(f"--task is 'classification' or 'regression', not {options['task']!r}.")
    return task


def _labels(path: object, rows: SparseRows, options: Mapping[str, Any]) -> Array | None:
    """Whole numbers, real numbers or text, as most labels are. None if no line has one."""
    if not any(rows.labels):
        return None
    if not all(rows.labels):
        message = "the label is missing. If a row may have none, give --format multilabel."
        raise fault(path, rows.places[rows.labels.index(b"")], message)
    is_number = np.fromiter(map(functools.cache(_NUMBER.fullmatch), rows.labels), bool)
    task = _task(options)
    if is_number.mean() < 0.5 and task != "regression":
        return np.array([label.decode() for label in rows.labels], object)
    _require(path, rows, is_number, "a number, as the other labels are")
    numbers = np.array(list(map(float, rows.labels)))
    _require(path, rows, np.abs(numbers) < 2**53, "below 2**53")
    is_whole = numbers == numbers.round()
    # A few fractions among whole numbers must not turn classes into a quantity.
    if task == "regression" or (task is None and is_whole.mean() < 0.9):
        return numbers
    _require(path, rows, is_whole, "a whole number, as a class is unless --task is regression")
    return numbers.astype(int)


def _label_sets(
    path: object, rows: SparseRows, numbers: list[int] | None
) -> tuple[Array | None, list[int]]:
    """A column of 0 and 1 for each label number of the training data, and those numbers."""
    is_set = np.array([bool(_LABEL_SET.fullmatch(label)) for label in rows.labels])
    _require(path, rows, is_set, "a list of whole numbers, like 1,3")
    sets = [list(map(int, label.split(b","))) if label else [] for label in rows.labels]
    given = [number for one in sets for number in one]
    if not given:
        return None, numbers or []
    numbers = numbers or sorted(set(given))
    # Labels that training lacked come last, where they can only count as errors.
    column = {number: index for index, number in enumerate(dict.fromkeys(numbers + sorted(given)))}
    check_size(f"The table of labels of {path}", len(sets) * len(column))
    y = np.zeros((len(sets), len(column)), np.int8)
    y[np.repeat(np.arange(len(sets)), list(map(len, sets))), [column[n] for n in given]] = 1
    return y, numbers


def _require(path: object, rows: SparseRows, is_sound: Array, wanted: str) -> None:
    if not is_sound.all():
        row = is_sound.argmin()
        message = f"the label {quoted(rows.labels[row])} should be {wanted}."
        raise fault(path, rows.places[row], message)


def _check_weights_fit(path: object, labels: int, width: int) -> None:
    check_size(
        f"A model for the {labels} labels x {width:,} features of {path}", 8 * labels * width
    )
