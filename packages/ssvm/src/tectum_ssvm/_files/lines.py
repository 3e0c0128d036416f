"""A text file as lines, and faults that name one of them."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tectum import Array, DataError
from tectum.reading import check_size, read_utf8

BYTES_PER_LINE = 128
"""About what Python needs for a line, beside its text."""


def read_lines(path: str | os.PathLike[str], encoding: str | None, growth: int) -> list[bytes]:
    """As bytes, which split only at ASCII spaces and line ends: a word may hold any other."""
    return read_text(path, encoding, growth).splitlines()


def read_text(path: str | os.PathLike[str], encoding: str | None, growth: int) -> bytes:
    """A file in UTF-8, if it fits in memory at ``growth`` times its size."""
    contents = read_utf8(Path(path), encoding or "utf-8")
    lines = max(contents.count(b"\n"), contents.count(b"\r"))
    check_size(f"Reading {path}", growth * len(contents) + BYTES_PER_LINE * lines)
    if not contents or contents.isspace():
        raise DataError(f"{path} is empty.")
    return contents


def fault(path: object, index: int | np.integer[Any], message: str) -> DataError:
    """The error for the line at this index, which counts from 0."""
    return DataError(f"{path}, line {index + 1}: {message}")


def quoted(text: bytes) -> str:
    return repr(text.decode()[:60])


def cut(values: Any, lengths: Array) -> list[Any]:
    """The sequences that lie end to end in ``values``."""
    return [values[start:end] for start, end in pairwise([0, *np.cumsum(lengths).tolist()])]
