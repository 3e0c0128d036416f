"""Data as readers hand them to models, and how a name or path becomes data."""

from __future__ import annotations

import difflib
import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from tectum._errors import DataError
from tectum._graph.value import Array
from tectum._plugins.checkout import where_to_find
from tectum._plugins.hooks import hooks
from tectum._plugins.registries import datasets
from tectum._split import split_rows


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples along the first axis. A ragged field is a list with an array for each example."""

    x: Any
    """``(examples, inputs)``, ``(examples, time, inputs)`` or a list of ``(time, inputs)``.

    For the models that take them, a matrix may be one of SciPy's sparse ones, or hold text.
    """
    y: Any = None
    """A target for each example or each step, or None in data that are only to be predicted."""
    task: Literal["classification", "regression"] | None = None
    per_step: bool = False
    """Whether ``y`` has a time axis."""
    weights: Any = None
    """For each example, or each step."""
    ids: Any = None
    """The user's own name for each example, to show beside its prediction."""
    input_names: tuple[str, ...] = ()
    target_names: tuple[str, ...] = ()
    test: Self | None = None
    """Test data that come with the set."""
    schema: Mapping[str, Any] = field(default_factory=dict)
    """Plain options under which ``read_data`` reads further files in just the same way."""
    tokens: Any = None
    """The text of each step of each example, such as a word, to show beside its prediction."""
    groups: Any = None
    """A value for each example, such as its subject. A split keeps each group on one side."""
    times: Any = None
    """For each example, its steps' ascending time stamps: ``datetime64`` or numbers."""

    def __post_init__(self) -> None:
        for name, values in self._by_example().items():
            if _count(values) != len(self):
                raise DataError(f"{name} has {_count(values)} examples, and x has {len(self)}.")

    def __len__(self) -> int:
        return _count(self.x)

    def _by_example(self) -> dict[str, Any]:
        names = "x", "y", "weights", "ids", "tokens", "groups", "times"
        fields = {name: getattr(self, name) for name in names}
        return {name: values for name, values in fields.items() if values is not None}

    def take(self, rows: Array) -> Self:
        """These examples alone, without the test data."""
        chosen: dict[str, Any] = {
            name: [values[row] for row in rows] if isinstance(values, list) else values[rows]
            for name, values in self._by_example().items()
        }
        return replace(self, **chosen, test=None)

    def split(self, fraction: float, seed: int) -> tuple[Self, Self]:
        """Hold out a share of the examples. Sequences and groups stay whole.

        Classes are held out in proportion, as far as the groups allow.
        """
        by_class = self.task == "classification" and not self.per_step and np.ndim(self.y) == 1
        classes = self.y if by_class else None
        kept, held = split_rows(len(self), fraction, seed, classes, self.groups)
        return self.take(kept), self.take(held)

    def describe_split(self, held: Self, fraction: float, seed: int) -> str:
        """In words, how ``split`` came by the examples that it held out."""
        if self.groups is None:
            return f"{fraction:.0%} held out with seed {seed}"
        counts = (len(np.unique(part.groups)) for part in (held, self))
        return "{} of {} groups held out with seed {}".format(*counts, seed)

    def as_test(self, other: Dataset) -> Dataset:
        """Other data as the test part of these. Series in time give theirs a past."""
        return other

    def require_suitable(self, model: object) -> None:
        """Refuse a model that would pass over what these data ask for, such as a horizon."""

    def fingerprint(self) -> str:
        """A digest that tells whether a run is being resumed on the data that it began with."""
        digest = hashlib.sha256()
        optional = [values for values in (self.groups, self.times) if values is not None]
        for values in self.x, self.y, self.weights, *optional:
            for array in _arrays(values):
                digest.update(str(array.shape).encode())
                is_plain = not array.dtype.hasobject
                digest.update(array.view("u1").data if is_plain else repr(array.tolist()).encode())
        return digest.hexdigest()


def _count(values: Any) -> int:
    return values.shape[0] if hasattr(values, "tocsr") else len(values)


def _arrays(values: Any) -> Iterator[Array]:
    for piece in values if isinstance(values, list) else [values]:
        if hasattr(piece, "tocsr"):
            rows = piece.tocsr()
            yield from map(np.ascontiguousarray, (rows.indptr, rows.indices, rows.data))
        else:
            yield np.ascontiguousarray(piece)


def is_built_in(source: str) -> bool:
    """Whether a source names a registered data set. A file of that name comes first."""
    return _name_in(source) in datasets and not os.path.isfile(source)


def _name_in(source: str) -> str:
    return source.partition("(")[0].strip()


def read_data(source: str | os.PathLike[str], **options: Any) -> Dataset:
    """Read a file or folder, or build the data set that a spec such as ``adding(length=50)`` names.

    ``options``, such as ``target`` and ``sequence``, go to the reader.
    """
    return read_with(os.fspath(source), options)


def read_with(source: str, options: Mapping[str, Any]) -> Dataset:
    data: Dataset | None
    if is_built_in(source):
        if options.get("target") is not None or options.get("sequence") is not None:
            raise DataError(f"{source} is a ready-made data set, with no columns to choose from.")
        data = datasets.build(source)
    else:
        try:
            data = hooks().call.tectum_read_data(source=source, options=options)
        except MemoryError as error:
            raise DataError(f"{source} does not fit in the memory that is free. {error}") from error
    if data is not None:
        return data
    if os.path.exists(source):
        raise DataError(f"No installed plugin can read {source}.{hooks().failure_note()}")
    close = difflib.get_close_matches(_name_in(source).lower(), list(datasets), 1)
    near = f" Did you mean {close[0]}?" if close else ""
    near += where_to_find(_name_in(source), "datasets", "environments")
    raise DataError(
        f"{source} is no file, folder or data set.{near} "
        f"Data sets: {', '.join(datasets) or 'none'}.{hooks().failure_note()}"
    )
