"""Which labels a classifier takes for which."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from typer import Option

from tectum._cli.report import print_table
from tectum._dataset import Dataset
from tectum._errors import DataError
from tectum._graph.value import Array
from tectum._training import Model

WithConfusion = Annotated[
    bool, Option("--confusion", help="Count which test labels are taken for which.")
]

MOST_LABELS = 1000


def require_labels(data: Dataset) -> None:
    if data.task != "classification" or data.y is None or np.ndim(data.y[0]) != data.per_step:
        raise DataError("--confusion needs data with one label for each example or each step.")
    if (count := len(np.unique(end_to_end(data.y)))) > MOST_LABELS:
        raise DataError(f"--confusion shows up to {MOST_LABELS} labels, and there are {count}.")


def count_confusion(model: Model, data: Dataset) -> dict[str, Array]:
    """``counts[i, j]`` examples, or steps, have ``labels[i]`` and were given ``labels[j]``."""
    pairs = np.stack([end_to_end(data.y), end_to_end(model.infer(data))])
    labels, codes = np.unique(pairs, return_inverse=True)
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, tuple(codes), 1)
    return {"labels": labels, "counts": counts}


def print_confusion(confusion: Mapping[str, Array]) -> None:
    labels = confusion["labels"].astype(str).tolist()
    rows = [[label, *row] for label, row in zip(labels, confusion["counts"], strict=True)]
    print()
    print_table(rows, ["true \\ predicted", *labels])


def end_to_end(values: Any) -> Array:
    """One vector, from an array or from a list with an array for each sequence."""
    return np.concatenate(values, axis=None) if isinstance(values, list) else np.ravel(values)
