"""From arrays to examples: the task, the labels and the sequences, alike for every format."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from tectum import Array, DataError, Dataset
from tectum_datasets._schema import Schema, Task

FEW_CLASSES = 20


@dataclass(frozen=True)
class Sequences:
    """Which rows form which sequence."""

    ids: Array
    lengths: Array
    order: Array | slice
    """The rows, one sequence after another."""

    @classmethod
    def by_key(cls, keys: Array) -> Self:
        """A sequence for each key, in order of first appearance. Its rows keep their order."""
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        codes = np.argsort(np.argsort(first))[codes]
        return cls(keys[np.sort(first)], np.bincount(codes), np.argsort(codes, kind="stable"))

    @classmethod
    def by_code(cls, ids: Array, codes: Array) -> Self:
        """Rows that are in order already are not copied."""
        is_sorted = (codes[1:] >= codes[:-1]).all()
        order = slice(None) if is_sorted else np.argsort(codes, kind="stable")
        return cls(ids, np.bincount(codes), order)

    def of_rows(self) -> Array:
        """For each row, the index of its sequence."""
        codes = np.empty(self.lengths.sum(), int)
        codes[self.order] = np.repeat(np.arange(len(self.ids)), self.lengths)
        return codes

    def steps(self) -> Array:
        """For each row, its place in its sequence, from 1."""
        places = np.empty(self.lengths.sum(), int)
        places[self.order] = np.arange(len(places))
        return places + 1 - (np.cumsum(self.lengths) - self.lengths)[self.of_rows()]

    def ordered_by(self, stamps: Array) -> Self:
        return replace(self, order=np.lexsort((stamps, self.of_rows())))

    def take(self, rows: Array) -> Self:
        """The sequences that remain when only these rows do."""
        codes = self.of_rows()[rows]
        present, lengths = np.unique(codes, return_counts=True)
        return type(self)(self.ids[present], lengths, np.lexsort((self.steps()[rows], codes)))

    def any(self, flags: Any) -> Array:
        """For each sequence, whether any of its rows is flagged."""
        return np.logical_or.reduceat(flags[self.order], np.cumsum(self.lengths) - self.lengths)

    @property
    def are_end_to_end(self) -> bool:
        return isinstance(self.order, slice)

    def split(self, rows: Array) -> Array | list[Array]:
        """One array if the sequences are equally long, or else a list."""
        rows = rows[self.order]
        if np.ptp(self.lengths) == 0:
            return rows.reshape(len(self.ids), self.lengths[0], *rows.shape[1:])
        bounds = [0, *np.cumsum(self.lengths).tolist()]
        return [rows[start:end] for start, end in pairwise(bounds)]

    def first(self, rows: Array) -> Array:
        return rows[self.order][np.cumsum(self.lengths) - self.lengths]

    def varying(self, rows: Array) -> Array:
        """The ids of the sequences whose rows are not all equal."""
        differs = rows[self.order] != np.repeat(self.first(rows), self.lengths, axis=0)
        sequence = np.repeat(np.arange(len(self.ids)), self.lengths)
        return self.ids[np.unique(sequence[np.nonzero(differs)[0]])]


def from_rows(
    source: object,
    schema: Schema,
    x: Array,
    y: Array | None,
    sequences: Sequences | None,
    *,
    ids: Array | None = None,
    weights: Array | None = None,
) -> Dataset:
    """Examples from rows that each have a target: the rows themselves, or sequences of them."""
    if sequences is None:
        if schema.per_step:
            raise DataError(f"A target per step needs sequences. Group {source} with --sequence.")
        return replace(schema, per_step=False).dataset(x, y, ids=ids, weights=weights)
    if y is not None:
        varying = sequences.varying(y)
        if schema.per_step is None:
            schema = replace(schema, per_step=len(varying) > 0)
        if len(varying) and not schema.per_step:
            raise DataError(
                f"{source}: the target changes within the sequence {varying[0].item()!r}, "
                "but one target per sequence is expected."
            )
    if weights is not None and not schema.per_step and len(sequences.varying(weights)):
        raise DataError(f"{source}: the weights change within a sequence that has one target.")
    gather = sequences.split if schema.per_step else sequences.first
    return schema.dataset(
        sequences.split(x),
        None if y is None else gather(y),
        ids=sequences.ids,
        weights=None if weights is None else gather(weights),
    )


def settle_targets(
    subject: str, schema: Schema, y: Array, *, several: bool, labels: list[str] | None = None
) -> tuple[Schema, Array]:
    """Decide the task if it is open, and give the targets the type that they had in training.

    ``labels`` are the distinct texts in ``y``, if they are known.
    """
    if y.dtype.kind == "U":
        if several or schema.task == "regression" or schema.label_type == "integer":
            raise DataError(f"{subject} holds text where numbers are expected.")
        return _settle_text(subject, schema, y, np.unique(labels or y))
    task = schema.task or _task_of(y, several=several)
    schema = replace(schema, task=task)
    if task == "regression":
        return schema, y.astype(np.result_type(y, np.float32), copy=False)
    if several and not np.isin(y, (0, 1)).all():
        raise DataError(f"{subject}: to classify with several targets, each must be 0 or 1.")
    if not _whole(y):
        raise DataError(f"{subject} holds numbers that are not whole, so they name no classes.")
    whole = y.astype(np.int64)
    return schema, whole.astype(str) if schema.label_type == "text" else whole


def _task_of(y: Array, *, several: bool) -> Task:
    values = np.unique(y)
    if several:
        are_classes = bool(np.isin(values, (0, 1)).all())
    else:
        repeat = len(values) <= max(3, y.size // 2)
        count_up = values[0] in (0, 1) and (np.diff(values) == 1).all()
        are_classes = _whole(values) and repeat and (len(values) <= FEW_CLASSES or bool(count_up))
    return "classification" if are_classes else "regression"


def _whole(values: Array) -> bool:
    if values.dtype.kind != "f":
        return True
    return bool(((values == np.round(values)) & (np.abs(values) <= np.float64(2**53))).all())


def _settle_text(subject: str, schema: Schema, y: Array, found: Array) -> tuple[Schema, Array]:
    labels = found.tolist()
    if schema.text_labels:
        known = Spellings(schema.text_labels)
        respelt = [known.find(label) or label for label in labels]
        return schema, y if respelt == labels else np.array(respelt)[np.searchsorted(found, y)]
    check_spellings(subject, schema, labels)
    return replace(schema, task="classification", text_labels=tuple(labels)), y


def check_spellings(subject: str, schema: Schema, names: list[str]) -> None:
    """Refuse names that may be one name typed in two ways. Letters, such as a and A, may not."""
    seen: dict[str, str] = {}
    for name in [] if schema.exact_names else names:
        other = seen.setdefault(folded(name).rstrip("."), name)
        if other != name and len(name) > 1:
            raise DataError(
                f"{subject} has both {other!r} and {name!r}. Spell them alike, or give "
                "--exact-names yes if they are different."
            )


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Spellings:
    """Finds a name as it is spelt, or else the only one that differs in case or accent encoding."""

    def __init__(self, names: Iterable[str]) -> None:
        self._alike: dict[str, set[str]] = {}
        for name in names:
            self._alike.setdefault(folded(name), set()).add(name)

    def find(self, name: str) -> str | None:
        alike = self._alike.get(folded(name), set())
        if name in alike:
            return name
        return next(iter(alike)) if len(alike) == 1 else None
