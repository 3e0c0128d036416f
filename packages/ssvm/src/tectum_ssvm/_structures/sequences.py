"""The forms in which a chain takes its sequences, and the one that they are all brought to."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tectum import Array, DataError
from tectum_ssvm._structures.base import join_labels, split
from tectum_ssvm._structures.labels import label_array
from tectum_ssvm._structures.rows import as_matrix, offsets_of, stack


class Packed(NamedTuple):
    """One matrix for all tokens, and how many of them each sequence has."""

    X: Any
    lengths: Any


class Chains(NamedTuple):
    features: Any
    """CSR, with a row for each token."""
    offsets: Array
    vocabulary: dict[str, int] | None = None
    """The column of each feature, if they came by name."""
    is_packed: bool = False

    def labels(self, y: Any) -> Array:
        """The labels of all tokens, from ``y`` in the form that goes with that of ``X``."""
        if not self.is_packed:
            return join_labels(y, self.offsets, "token")
        labels = label_array(y)
        if labels.shape != (self.offsets[-1],):
            raise DataError(
                f"With lengths, y holds a label for each of the {self.offsets[-1]} tokens, end to "
                f"end. Its shape is {labels.shape}."
            )
        return labels

    def present(self, values: Array) -> Any:
        """Something for each token, in the form that ``X`` had."""
        return values if self.is_packed else split(values, self.offsets)


def read_chains(X: Any, vocabulary: dict[str, int] | None, *, grow: bool) -> Chains:
    """Named features that ``vocabulary`` lacks join a copy of it if ``grow``, and else drop out."""
    if isinstance(X, Packed):
        return _unpack(*X)
    if len(getattr(X, "shape", ())) == 2 and getattr(X, "dtype", None) != np.dtype(object):
        raise DataError(
            "X is one matrix. Pass a list with a (tokens, features) matrix for each sequence, or "
            "say with lengths= how many rows each has."
        )
    sequences = list(X)
    if not sequences:
        raise DataError("X holds no sequence.")
    if not _has_names(sequences, default=vocabulary is not None):
        return Chains(*stack(sequences, "X[{}]"))
    return _from_names(sequences, dict(vocabulary or {}) if grow else vocabulary or {}, grow)


def _unpack(X: Any, lengths: Any) -> Chains:
    features, lengths = as_matrix(X, "With lengths, X"), np.asarray(lengths)
    if lengths.ndim != 1 or lengths.dtype.kind not in "iu" or (lengths < 0).any():
        raise DataError("lengths must list a whole number of tokens for each sequence.")
    if lengths.sum() != features.shape[0]:
        raise DataError(f"lengths add up to {lengths.sum()}, and X has {features.shape[0]} rows.")
    return Chains(features, offsets_of(lengths), is_packed=True)


def _has_names(sequences: list[Any], *, default: bool) -> bool:
    for sequence in sequences:
        if not isinstance(sequence, Sequence):
            return False
        for token in sequence:
            if isinstance(token, Mapping | str | set):
                return True
            if not isinstance(token, Sequence) or token:
                return isinstance(token, Sequence) and isinstance(token[0], str)
    return default


def _from_names(sequences: list[Any], vocabulary: dict[str, int], grow: bool) -> Chains:
    starts, columns, values = [0], [], []
    for i, sequence in enumerate(sequences):
        for t, token in enumerate(sequence):
            try:
                for name, value in _attributes(token):
                    column = vocabulary.get(name)
                    if column is None and grow:
                        column = vocabulary[name] = len(vocabulary)
                    if column is not None:
                        columns.append(column)
                        values.append(value)
            except TypeError as error:
                raise DataError(
                    f"X[{i}][{t}] is {token!r:.80}. A token is a list of feature names, or a dict "
                    "from names to numbers, text or lists of text."
                ) from error
            starts.append(len(columns))
    shape = len(starts) - 1, len(vocabulary)
    matrix = sparse.csr_array((np.array(values, float), np.array(columns, int), starts), shape)
    return Chains(as_matrix(matrix, "X"), offsets_of(list(map(len, sequences))), vocabulary)


def _attributes(token: Any) -> Iterator[tuple[str, Any]]:
    """Names and values. Text under a key is the feature ``key=text``, and nested keys join so too.

    >>> dict(_attributes({"word": "The", "length": 3, "shape": {"title": True}}))
    {'word=The': 1, 'length': 3, 'shape=title': True}
    """
    if token is None or isinstance(token, str):
        raise TypeError("this is no collection of features")
    if not isinstance(token, Mapping):
        # Sorted, since the order of a set, and so that of the columns, would change between runs.
        token = Counter(sorted(token) if isinstance(token, set) else token)
    for key, value in token.items():
        if not isinstance(key, str):
            raise TypeError("a feature's name is text")
        if isinstance(value, str):
            yield f"{key}={value}", 1
        elif isinstance(value, int | float | Real | np.bool_):
            yield key, value
        else:
            yield from ((f"{key}={name}", amount) for name, amount in _attributes(value))
