"""NumPy's archives of arrays."""

import math
import os
import tokenize
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tectum import Array, DataError, Dataset
from tectum.reading import check_size, reading
from tectum_datasets._arrays import checked, from_arrays, with_test
from tectum_datasets._examples import Sequences, Spellings
from tectum_datasets._schema import Schema

INPUT_NAMES = ("x", "inputs", "features", "data", "images", "pixels", "arr_0")
TARGET_NAMES = ("y", "targets", "target", "labels", "arr_1")
# RuntimeError is zipfile's word for a password or an unknown compression.
DAMAGE = (zipfile.BadZipFile, ValueError, RuntimeError, OverflowError, tokenize.TokenError)


def read_npz(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read ``x`` and ``y``, or ``x_train``, ``y_train``, ``x_test`` and ``y_test``.

    ``target`` names another array of targets, and ``sequence`` an array that groups the rows.
    Nothing is unpickled.
    """
    path = Path(path)
    with reading(path, *DAMAGE), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_size(path, size, packed=path.stat().st_size)
        plain, train, test = (_Arrays(path, archive, part) for part in ("", "train", "test"))
        present = [part for part in (train, plain, test) if part.find(*INPUT_NAMES)] or [plain]
        data = _examples(present[0], options)
        if test not in present[1:]:
            return data
        return with_test(data, _examples(test, {**options, **data.schema}))


class _Arrays:
    """The arrays of one part of an archive, which are read only when asked for."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, part: str) -> None:
        self.path, self._archive, self._part = path, archive, part
        self._members = {name.removesuffix(".npy"): name for name in archive.namelist()}

    def find(self, *names: str) -> str | None:
        forms = ("{0}_{1}", "{1}_{0}") if self._part else ("{0}",)
        spellings = Spellings(self._members)
        found = (spellings.find(form.format(name, self._part)) for name in names for form in forms)
        return next(filter(None, found), None)

    def optional(self, *names: str, text: bool = False) -> Array | None:
        return self.required(*names, text=text) if self.find(*names) else None

    def required(self, *names: str, text: bool = False) -> Array:
        name = self.find(*names)
        if name is None:
            wanted = f"{names[0]}_{self._part}" if self._part else names[0]
            listed = ", ".join(self._members) or "none"
            raise DataError(f"{self.path} has no array {wanted!r}. Arrays: {listed}.")
        subject = f"The array {name!r} of {self.path}"
        with self._archive.open(self._members[name]) as file:
            old = np.lib.format.read_magic(file) == (1, 0)
            header = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = header(file)
            if dtype.hasobject:
                raise DataError(
                    f"{subject} holds pickled objects, which are never read. Save numbers or text, "
                    "and ragged sequences end to end with an array 'lengths'."
                )
            check_size(subject, math.prod(shape) * max(1, dtype.itemsize))
            if math.prod(shape) * dtype.itemsize > self._archive.getinfo(file.name).file_size:
                raise DataError(f"{subject} is cut short: its header claims the shape {shape}.")
            file.seek(0)
            return checked(subject, np.lib.format.read_array(file, allow_pickle=False), text=text)


def _examples(arrays: _Arrays, options: Mapping[str, Any]) -> Dataset:
    schema = Schema.of(options)
    x = arrays.required(*INPUT_NAMES)
    known = filter(arrays.find, (*schema.target_columns[:1], *TARGET_NAMES))
    target = options.get("target") or next(known, None)
    y = arrays.required(target, text=True) if target else None
    if sequence := options.get("sequence"):
        schema = replace(schema, sequence_column=sequence)
    elif schema.sequence_column and arrays.find(schema.sequence_column):
        sequence = schema.sequence_column
    if target and not schema.target_columns:
        schema = replace(schema, target_columns=(target,))
    ids = arrays.optional("ids", text=True)
    sequences = _sequences(arrays, len(x), sequence, ids)
    weights = None if y is None else arrays.optional("weights", "sample_weight")
    if y is not None and weights is not None and len(weights) != len(y):
        raise DataError(f"{arrays.path} has {len(weights)} weights, and needs one per target.")
    group = options.get("group") or next(
        filter(arrays.find, [schema.group_column or "groups"]), None
    )
    schema = replace(schema, group_column=schema.group_column or group)
    data = from_arrays(arrays.path, schema, x, y, sequences, ids=ids, weights=weights)
    if not group:
        return data
    names = arrays.required(group, text=True)
    if sequences and names.shape == (len(x),) and not len(sequences.varying(names)):
        names = sequences.first(names)
    if names.shape != (len(data),):
        raise DataError(
            f"{arrays.path}: {group!r} needs one value for each of {len(data)} examples."
        )
    return replace(data, groups=names)


def _sequences(arrays: _Arrays, rows: int, key: str | None, ids: Array | None) -> Sequences | None:
    if key:
        keys = arrays.required(key, text=True)
        if keys.shape != (rows,):
            raise DataError(f"{arrays.path}: {key!r} needs one value for each of the {rows} rows.")
        return Sequences.by_key(keys)
    lengths = arrays.optional("lengths")
    if lengths is None:
        return None
    are_counts = lengths.ndim == 1 and lengths.dtype.kind in "iu" and lengths.min() > 0
    if not are_counts or lengths.max() > rows or lengths.sum() != rows:
        raise DataError(
            f"{arrays.path}: 'lengths' must be whole numbers above 0 that add up to the {rows} "
            "rows of the inputs, where sequences lie end to end, without padding."
        )
    ids = np.arange(1, len(lengths) + 1) if ids is None else ids
    if ids.shape != lengths.shape:
        raise DataError(f"{arrays.path} has {len(ids)} ids for {len(lengths)} sequences.")
    return Sequences(ids, lengths.astype(np.int64), slice(None))
