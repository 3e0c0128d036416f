"""Presents a ``Structure`` as an ``Oracle``.

An output may be any object, so what is kept of it is its ψ: the indices that are not zero, and
then their values.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from tectum import Array, DataError, SpecError
from tectum_ssvm._jit import kernel
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._structure import LatentStructure, Structure

_CODE_PER_ENTRY = 4
"""An int64 index and a float64 value fill four int32."""


def python_oracle(
    structure: Structure,
    X: Sequence[Any],
    y: Sequence[Any],
    *,
    slack: bool,
    imputing: Array | None = None,
) -> Oracle:
    """``imputing`` are the weights that choose a latent model's hidden values."""
    size = size_of(structure)
    outputs = [true_output(structure, x, truth, imputing) for x, truth in zip(X, y, strict=True)]
    for example, (truth, output) in enumerate(zip(y, outputs, strict=True)):
        if own := task_loss(structure, truth, output):
            raise SpecError(f"loss must be 0 for the truth, and is {own} for example {example}.")
    truths = [features(structure, x, output) for x, output in zip(X, outputs, strict=True)]

    def search(_: Any, example: int, w: Array, margin: float, code: Array) -> tuple[int, float]:
        x, truth = X[example], y[example]
        w = read_only(w if margin in (0, 1) else w / margin)
        if margin and slack:
            found = structure.slack_argmax(w, x, outputs[example])
        else:
            found = structure.argmax(w, x, truth) if margin else structure.argmax(w, x)
        indices, values = _subtract(truths[example], features(structure, x, found))
        length = _CODE_PER_ENTRY * len(indices)
        code[: length // 2], code[length // 2 : length] = indices.view("i4"), values.view("i4")
        return length, task_loss(structure, truth, found)

    def impute(weights: Array) -> Oracle:
        return python_oracle(structure, X, y, slack=slack, imputing=read_only(weights))

    return Oracle(
        search=search,
        difference=_unpack,
        data=tuple(map(np.concatenate, zip(*truths, strict=True))),
        examples=len(truths),
        size=size,
        longest_code=_CODE_PER_ENTRY * size,
        longest_difference=size,
        exact=structure.exact,
        slack=slack,
        impute=impute if isinstance(structure, LatentStructure) else None,
    )


def read_examples(X: Any, y: Any) -> tuple[list[Any], list[Any]]:
    inputs, truths = rows_of(X), rows_of(y)
    if len(inputs) != len(truths) or not inputs:
        raise DataError(
            f"X and y must hold the same number of examples, and not none. They have {len(inputs)} "
            f"and {len(truths)}."
        )
    return inputs, truths


def rows_of(examples: Any) -> list[Any]:
    # Iterating over a data frame would give its column names.
    return list(examples.to_numpy() if hasattr(examples, "to_numpy") else examples)


def size_of(structure: Any) -> int:
    if not isinstance(structure, Structure):
        raise SpecError(f"Pass an instance of a subclass of Structure, not {structure!r}.")
    size = getattr(structure, "size", None)
    if not isinstance(size, int | np.integer) or size < 1:
        raise SpecError(f"{type(structure).__name__}.size must be the length of w, not {size!r}.")
    return int(size)


def true_output(structure: Structure, x: Any, truth: Any, weights: Array | None) -> Any:
    if not isinstance(structure, LatentStructure):
        return truth
    if weights is None:
        return truth, structure.guess(x, truth)
    return truth, structure.complete(weights, x, truth)


def read_only(weights: Array) -> Array:
    view = weights.view()
    view.flags.writeable = False
    return view


def task_loss(structure: Structure, truth: Any, output: Any) -> float:
    loss = float(structure.loss(truth, output))
    if not 0 <= loss < math.inf:
        raise SpecError(f"loss must be finite and at least 0, and is {loss} for {output!r}.")
    return loss


def features(structure: Structure, x: Any, output: Any) -> tuple[Array, Array]:
    """Ψ as indices and values, whose repeats add up."""
    given, size = structure.joint_feature(x, output), structure.size
    if isinstance(given, Mapping):
        indices, values = np.array(list(given) or np.zeros(0, int)), np.array([*given.values()])
        if (
            indices.ndim > 1
            or indices.dtype.kind not in "iu"
            or ((indices < 0) | (indices >= size)).any()
        ):
            raise SpecError(f"The keys from joint_feature must be integers from 0 to {size - 1}.")
    elif np.shape(given) not in ((size,), (1, size)):
        raise SpecError(
            f"joint_feature must give a vector of size={size}, not the shape {np.shape(given)}."
        )
    elif sp.issparse(given):
        entries = given.tocoo()
        indices, values = entries.coords[-1], entries.data
    else:
        flat = np.ravel(given)
        indices = np.flatnonzero(flat)
        values = flat[indices]
    values = values.astype(np.float64)
    if not np.isfinite(values).all():
        raise DataError(f"joint_feature gave NaN or infinity for the output {output!r}.")
    return indices.astype(np.int64), values


def score(structure: Structure, weights: Array, x: Any, output: Any) -> float:
    indices, values = features(structure, x, output)
    return float(weights[indices] @ values)


def _subtract(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    indices, places = np.unique(np.concatenate([first[0], second[0]]), return_inverse=True)
    values = np.bincount(places, np.concatenate([first[1], -second[1]]))
    kept = values != 0
    return indices[kept], values[kept]


@kernel
def _unpack(data: Any, example: int, code: Array, indices: Array, values: Array) -> int:
    count = len(code) // _CODE_PER_ENTRY
    as_indices, as_values = code.view(np.int64), code.view(np.float64)
    for entry in range(count):
        indices[entry], values[entry] = as_indices[entry], as_values[count + entry]
    return count
