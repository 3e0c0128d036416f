"""Labels of any hashable type, what confusing them costs, and which may follow which."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tectum import Array, DataError, SpecError, require_memory
from tectum.settings import NonNegative, check


def label_array(labels: Iterable[Any]) -> Array:
    """One axis of labels: numbers if all are numbers, and otherwise objects, text included."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind != "O":
        return labels
    items = list(labels)
    if all(issubclass(kind, int | float | np.number | np.bool_) for kind in set(map(type, items))):
        return np.array(items)
    return np.fromiter(items, object, len(items))


def class_array(classes: Iterable[Any]) -> Array:
    """As ``label_array``, but text is text. Tuples that a file has made lists are put back."""
    items = [_hashable(label) for label in classes]
    return np.array(items) if all(isinstance(item, str) for item in items) else label_array(items)


def find_classes(*groups: Array) -> Array:
    """The distinct labels, sorted if they can be."""
    try:
        distinct = {label for labels in groups for label in labels.tolist()}
    except TypeError as error:
        raise DataError(f"y must hold one hashable label for each item: {error}.") from error
    if any(label is None or str(label) == "<NA>" or label != label for label in distinct):
        raise DataError("y has a missing label, which is None or NaN.")
    try:
        return class_array(sorted(distinct))
    except TypeError:
        return class_array(sorted(distinct, key=repr))


def encode(labels: Array, classes: Array) -> Array:
    """Each label's place in ``classes``, or -1."""
    if labels.dtype.kind in "biu" and len(labels) > len(distinct := np.unique(labels)):
        return encode(distinct, classes)[distinct.searchsorted(labels)]
    places = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([places.get(label, -1) for label in labels.tolist()], np.int32)


def _hashable(label: Any) -> Hashable:
    return tuple(map(_hashable, label)) if isinstance(label, list) else label


def _place(label: Any, classes: Array, setting: str) -> int:
    known = classes.tolist()
    if _hashable(label) not in known:
        raise SpecError(f"{setting} names the label {label!r}, and the labels are {known}.")
    return known.index(_hashable(label))


def _pair(pair: Any, classes: Array, setting: str) -> tuple[int, int]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise SpecError(f"{setting} takes pairs of labels, and {pair!r} is none.")
    return _place(pair[0], classes, setting), _place(pair[1], classes, setting)


def cost_matrix(costs: Any, classes: Array) -> Array:
    """``[true, guess]``, from None, a matrix, or a dict of the pairs that do not cost 1."""
    job = f"A table of costs for {len(classes):,} labels"
    require_memory(16 * len(classes) ** 2, job, "Is the target a quantity, or an identifier?")
    matrix = 1 - np.eye(len(classes))
    if isinstance(costs, Mapping):
        for pair, cost in costs.items():
            check(NonNegative, costs=cost)
            matrix[_pair(pair, classes, "costs")] = cost
    elif costs is not None:
        try:
            matrix = np.array(costs, float, order="C")
        except (TypeError, ValueError) as error:
            raise SpecError(f"costs is a matrix of numbers or a dict, not {costs!r}.") from error
    if matrix.shape != (len(classes), len(classes)):
        raise SpecError(
            f"costs has shape {matrix.shape}. It needs a row (the truth) and a column (the guess) "
            f"for each of the {len(classes)} labels, in the order {classes.tolist()}."
        )
    if not np.isfinite(matrix).all() or (matrix < 0).any() or matrix.diagonal().any():
        raise SpecError("costs must be finite and at least 0, and a right guess must cost 0.")
    return matrix


def bio_rules(classes: Sequence[Any] | Array) -> tuple[Array, Array, Array]:
    """Start, transition and end scores that are minus infinity where tags make no valid chunks.

    The scheme is BIO, or BIOES (also spelt BILOU) if any tag closes a chunk.

    >>> start, transitions, end = bio_rules(["B-NP", "I-NP", "O"])
    >>> start.tolist(), transitions[:, 1].tolist()
    ([0.0, -inf, 0.0], [0.0, 0.0, -inf])
    """
    prefixes, _, types = np.array([str(label).partition("-") for label in classes]).T
    continues, is_open = np.isin(prefixes, ["I", "E", "L"]), np.isin(prefixes, ["B", "I"])
    must_go_on = is_open & np.isin(prefixes, ["E", "L", "S", "U"]).any()
    allowed = np.where(
        continues, is_open[:, None] & (types[:, None] == types), ~must_go_on[:, None]
    )
    start, transitions, end = (
        np.where(ok, 0, -np.inf) for ok in (~continues, allowed, ~must_go_on)
    )
    return start, transitions, end


def transition_rules(forbidden: Any, classes: Array) -> tuple[Array, Array, Array]:
    """As ``bio_rules``, from None, "bio", or a list of ``(from, to)`` pairs."""
    if isinstance(forbidden, str):
        if forbidden.lower() not in ("bio", "bioes", "bilou"):
            raise SpecError(f'forbidden is "bio" or a list of (from, to), not {forbidden!r}.')
        return bio_rules(classes)
    transitions = np.zeros((len(classes), len(classes)))
    for pair in () if forbidden is None else forbidden:
        transitions[_pair(pair, classes, "forbidden")] = -np.inf
    return np.zeros(len(classes)), transitions, np.zeros(len(classes))
