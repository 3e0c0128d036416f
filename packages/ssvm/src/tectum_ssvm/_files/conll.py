"""CoNLL columns: a token on each line with its label last, and a blank line between sentences."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tectum import Array, Dataset
from tectum_ssvm._files.columns import read_columns
from tectum_ssvm._files.lines import cut, fault, read_lines
from tectum_ssvm._tagging.tags import CHUNK_TAG, mostly_chunk_tags
from tectum_ssvm._tagging.template import column_name

DOCUMENT_MARK = b"-DOCSTART-"
LARGEST_TAG_SET = 200
GROWTH = 24


def read_conll(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read sentences, each as a ``(tokens, columns)`` array of text, and their labels.

    ``read_conll(path, **train.schema)`` reads a further file, whose label column may be absent.
    """
    lines = read_lines(path, options.get("encoding"), GROWTH)
    lines = [b"" if line.startswith(DOCUMENT_MARK) else line for line in lines]
    table, places = read_columns(path, lines)
    width = table.shape[1]
    tag_sets = options.get("tag_sets")
    if tag_sets is None:
        if width < 2:
            raise fault(path, places[0], "a word and a label are needed, with a space or a tab.")
        if mostly_chunk_tags(table[:1000, 0]) and not mostly_chunk_tags(table[:1000, -1]):
            raise fault(path, places[0], "the label comes first, and it must be the last column.")
        tag_sets = [None, *map(_tag_set, table.T[1:-1])]
    else:
        _check_columns(path, table, places, tag_sets)
    inputs = len(tag_sets)
    starts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
    lengths = np.diff(starts, append=len(places))
    if width > inputs:
        _check_chunk_tags(path, table[:, -1], places)
    return Dataset(
        cut(table[:, :inputs], lengths),
        cut(table[:, -1], lengths) if width > inputs else None,
        task="classification",
        per_step=True,
        input_names=tuple(map(column_name, range(inputs))),
        target_names=("label",),
        schema={"format": "conll", "tag_sets": tag_sets},
        tokens=cut(table[:, 0], lengths),
    )


def _tag_set(column: Array) -> list[str] | None:
    """A column's values, if they are so few that further files will have much the same ones."""
    values = set(column.tolist())
    return sorted(values) if len(values) <= min(LARGEST_TAG_SET, len(column) / 10) else None


def _check_columns(
    path: object, table: Array, places: Array, tag_sets: Sequence[Sequence[str] | None]
) -> None:
    inputs = len(tag_sets)
    if table.shape[1] not in (inputs, inputs + 1):
        names = ", ".join(map(column_name, range(inputs)))
        message = f"the model takes {inputs} columns ({names}) and perhaps a label"
        raise fault(path, places[0], f"{message}, and this file has {table.shape[1]}.")
    for index, tags in enumerate(tag_sets):
        if tags is None:
            continue
        is_known = np.fromiter(map(set(tags).__contains__, table[:, index].tolist()), bool)
        if is_known.mean() < 0.5 and (~is_known).sum() > 2:
            first = is_known.argmin()
            raise fault(
                path,
                places[first],
                f"column {index + 1} has {table[first, index]!r}, and mostly other values that it "
                "never had in training. Give the same columns, in the same order.",
            )


def _check_chunk_tags(path: object, labels: Array, places: Array) -> None:
    """Among chunk tags, any other label is a title, a header, a comment or a slip."""
    counts = Counter(labels.tolist())
    odd = [label for label in counts if not CHUNK_TAG.fullmatch(label)]
    has_chunks = any(label.startswith(("B-", "I-")) for label in counts)
    if odd and has_chunks and sum(counts[label] for label in odd) < 0.1 * len(labels):
        message = f"the label {odd[0]!r} is not O, B-TYPE or the like, as the others are."
        raise fault(path, places[(labels == odd[0]).argmax()], message)
