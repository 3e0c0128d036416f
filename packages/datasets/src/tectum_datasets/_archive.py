"""The UCR/UEA archive's files, which hold one recording on each line.

They are laid out as a table with a row for each step, and then read as any table is.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tectum import Array, DataError, Dataset
from tectum.reading import MAX_BYTES, check_size, read_utf8
from tectum_datasets._arrow import any_matches, first, matches
from tectum_datasets._formats import archive_pair, suffix
from tectum_datasets._schema import Schema, Task, numbered
from tectum_datasets._sheet import Sheet, text_memory
from tectum_datasets._table import from_sheet
from tectum_datasets._threads import in_threads

MAX_DIMENSIONS = 10_000
_PIECE_BYTES = 2**20
_LABEL_FACTS = "task", "label_type", "text_labels"
_PAIR = re.compile(r"\(([^(),]+),([^(),]*)\)\s*,?")


def read_ucr(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read a ``.ts`` or ``.tsv`` file of the UCR/UEA archive, or a folder with a pair of them.

    ``NAME_TRAIN`` brings the ``NAME_TEST`` beside it as its test data.
    """
    train, test = archive_pair(Path(path))
    data = _recordings(train, options)
    # A file that is named for a trained model stands for itself alone.
    if test is None or ("input_count" in options and not Path(path).is_dir()):
        return data
    return replace(data, test=_recordings(test, {**options, **data.schema}))


def _recordings(path: Path, options: Mapping[str, Any]) -> Dataset:
    lines = _Lines(path, options.get("encoding") or "utf-8")
    schema = Schema.of(options)
    task, labels, lengths, columns = _read_ts(lines) if suffix(path) == ".ts" else _read_tsv(lines)
    inputs = tuple(name for name in columns if name != "time")
    if schema.input_count not in (None, len(inputs)):
        raise DataError(
            f"{path} has {len(inputs)} dimensions, and {schema.input_count} are expected."
        )
    case = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    columns["case"] = pa.array(case)
    starts = np.cumsum(lengths) - lengths

    def locate(row: int) -> str:
        return f"line {lines.numbers[case[row]]}, step {row - starts[case[row]] + 1}"

    sheet = Sheet(path, list(columns), pa.table(columns).columns, locate)
    layout = replace(
        schema,
        input_columns=inputs,
        target_columns=("label",),
        sequence_column="case",
        time_column="time" if "time" in columns else None,
        task=schema.task or task,
        per_step=False,
        ucr=True,
    )
    decimal = {"decimal": options.get("decimal")}
    data = from_sheet(sheet, layout, decimal)
    data = replace(data, ids=data.ids.astype(int) + 1)
    if labels is None:
        return data
    # The labels are a table of their own, with a row for each recording.
    named = [pa.chunked_array([one]) for one in (np.zeros(len(labels)), labels)]
    sheet = Sheet(path, ["case", "label"], named, lambda row: f"line {lines.numbers[row]}")
    return _with_labels(data, from_sheet(sheet, _for_labels(layout), decimal))


def _for_labels(schema: Schema) -> Schema:
    kept = {name: getattr(schema, name) for name in (*_LABEL_FACTS, "exact_names")}
    missing = "drop" if schema.missing == "drop" else None
    return Schema(("case",), ("label",), missing=missing, **kept)


def _with_labels(data: Dataset, labelled: Dataset) -> Dataset:
    """Either may have lost recordings to ``--missing drop``."""
    if not np.array_equal(data.ids, labelled.ids):
        _, ours, theirs = np.intersect1d(data.ids, labelled.ids, return_indices=True)
        if not len(ours):
            raise DataError("Every recording lacks its label or its values, so none is left.")
        data, labelled = data.take(ours), labelled.take(theirs)
    learnt = {name: labelled.schema[name] for name in _LABEL_FACTS if name in labelled.schema}
    return replace(data, y=labelled.y, task=labelled.task, schema={**data.schema, **learnt})


class _Lines:
    """The lines of a file that are neither blank nor comments."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path
        contents = read_utf8(path, encoding)
        self.has_quotes = b'"' in contents
        if 2 * text_memory(contents, 4 * len(contents)) > MAX_BYTES:  # or counting is not worth it
            cells = sum(map(contents.count, b",;: \t")) + 4 * contents.count(b"\n")
            check_size(f"Reading {path}", 2 * text_memory(contents, cells))
        lines = pa.array(contents.splitlines(), pa.large_string())
        self.texts, self.numbers = pc.utf8_trim_whitespace(lines), np.arange(1, len(lines) + 1)
        self.keep(np.flatnonzero(np.invert(matches(self.texts, r"^([#%]|[,;]*$)"))))

    def keep(self, rows: Array) -> None:
        if not len(rows):
            raise DataError(f"{self.path} has no recordings.")
        self.texts, self.numbers = self.texts.take(rows), self.numbers[rows]

    def error(self, row: Any, problem: str) -> DataError:
        return DataError(f"{self.path}, line {self.numbers[row]}: {problem}")


Recordings = tuple[Task | None, Any, Array, dict[str, Any]]
"""The task, each recording's label and length, and columns with a cell for each step."""


def _read_tsv(lines: _Lines) -> Recordings:
    """A label and then the values. NaN at the end pads a short recording."""
    top = lines.texts[0].as_py()
    separator = next((mark for mark in "\t;," if mark in top), " +")
    texts = pc.replace_substring(lines.texts, '"', "") if lines.has_quotes else lines.texts
    if any_matches(texts, r"\D$"):
        texts = pc.replace_substring_regex(texts, f"(?i)({separator} *(nan)?)+$", "")
    split = pc.split_pattern if len(separator) == 1 else pc.split_pattern_regex
    halves = split(texts, separator, max_splits=1)
    if (row := first(pc.equal(pc.list_value_length(halves), 1))) >= 0:
        raise lines.error(row, "a label and then values are expected.")
    labels, rests = pc.utf8_trim_whitespace(pc.list_element(halves, 0)), pc.list_element(halves, 1)
    size = max(1, _PIECE_BYTES * len(rests) // rests.nbytes)
    pieces = [rests[top : top + size] for top in range(0, len(rests), size)]

    def cells(piece: Any) -> tuple[Array, Any]:
        rows = split(piece, separator)
        return pc.list_value_length(rows).to_numpy(), pc.utf8_trim_whitespace(rows.flatten())

    lengths, values = zip(*in_threads(cells, pieces), strict=True)
    columns = {"dimension1": pa.chunked_array(values)}
    return "classification", labels, np.concatenate(lengths), columns


def _read_ts(lines: _Lines) -> Recordings:
    """Tags, and after ``@data`` the dimensions and then the label, with colons between."""
    if (start := first(matches(lines.texts, r"(?i)^@data$"))) < 0:
        raise DataError(f"{lines.path} has no line @data, which ends the header of a .ts file.")
    header = (line.split() for line in lines.texts[:start].to_pylist())
    tags = {words[0].lower(): words[1:] for words in header}
    lines.keep(np.arange(start + 1, len(lines.texts)))

    def is_true(tag: str) -> bool:
        return "".join(tags.get(tag, [])[:1]).lower() == "true"

    task: Task | None = None
    texts, labels = lines.texts, None
    if is_true("@classlabel") or is_true("@targetlabel"):
        task = "classification" if is_true("@classlabel") else "regression"
        if (row := first(pc.invert(matches(texts, r":[^:,()]+$")))) >= 0:
            raise lines.error(row, "there is no colon and label at the end. Is the line cut off?")
        halves = pc.split_pattern(texts, ":", max_splits=1, reverse=True)
        texts, labels = pc.list_element(halves, 0), pc.list_element(halves, 1)
        labels = pc.utf8_trim_whitespace(labels)
        declared = [name.lower() for name in tags.get("@classlabel", [])[1:]]
        if declared and task == "classification":
            is_declared = pc.is_in(pc.utf8_lower(labels), pa.array(declared, labels.type))
            if (row := first(pc.invert(is_declared))) >= 0:
                raise lines.error(row, f"@classLabel does not list {labels[row].as_py()!r:.60}.")
    if is_true("@timestamps"):  # their colons must not part dimensions
        texts = pc.replace_substring_regex(texts, r"(\([^()]*\))|\s*(:)", r"\1\2\2\2")
    dimensions = pc.split_pattern(texts, ":::" if is_true("@timestamps") else ":")
    counts = pc.list_value_length(dimensions).to_numpy()
    for row in np.flatnonzero(counts != counts[0])[:1]:
        raise lines.error(row, f"{counts[row]} dimensions, where the first line has {counts[0]}.")
    if counts[0] > MAX_DIMENSIONS:
        raise lines.error(0, f"{counts[0]:,} dimensions, and the limit is {MAX_DIMENSIONS:,}.")
    names = numbered("dimension", counts[0])
    lay_out = _by_stamp if is_true("@timestamps") else _by_position
    return task, labels, *lay_out(lines, names, dimensions)


def _check_cells(lines: _Lines, cells: int) -> None:
    check_size(lines.path, 8 * cells, packed=lines.path.stat().st_size)


def _by_position(
    lines: _Lines, names: tuple[str, ...], dimensions: Any
) -> tuple[Array, dict[str, Any]]:
    """A dimension that is shorter than the others of its recording has its last values missing."""
    values = pc.split_pattern(pc.list_flatten(dimensions), ",")
    own = pc.list_value_length(values).to_numpy().reshape(-1, len(names))
    lengths = own.max(axis=1)
    _check_cells(lines, int(lengths.sum()) * len(names))
    starts = (np.cumsum(own) - own.ravel()).reshape(own.shape)
    case = np.repeat(np.arange(len(lengths)), lengths)
    step = np.arange(len(case)) - (np.cumsum(lengths) - lengths)[case]
    cells = pc.list_flatten(values)
    places = (
        pa.array(starts[case, at] + step, mask=step >= own[case, at]) for at in range(len(names))
    )
    return lengths, dict(
        zip(names, (pc.utf8_trim_whitespace(cells.take(p)) for p in places), strict=True)
    )


def _by_stamp(
    lines: _Lines, names: tuple[str, ...], dimensions: Any
) -> tuple[Array, dict[str, Any]]:
    """A step for each stamp that any dimension has, from pairs such as ``(2024-01-31,1.5)``."""
    lengths: list[int] = []
    columns: dict[str, list[str | None]] = {name: [] for name in ("time", *names)}
    for row, texts in enumerate(dimensions):
        readings = []
        for text in texts.as_py():
            pairs = _PAIR.findall(text)
            readings.append({stamp.strip(): value.strip() for stamp, value in pairs})
            if _PAIR.sub("", text).strip() or len(readings[-1]) < len(pairs):
                raise lines.error(row, "pairs (stamp,value) are expected, each with its own stamp.")
        stamps = list(dict.fromkeys(stamp for reading in readings for stamp in reading))
        if not stamps:
            raise lines.error(row, "the recording has no values.")
        lengths.append(len(stamps))
        columns["time"] += stamps
        _check_cells(lines, len(columns["time"]) * len(names))
        for name, reading in zip(names, readings, strict=True):
            columns[name] += map(reading.get, stamps)
    return np.array(lengths), {name: pa.array(c, pa.string()) for name, c in columns.items()}
