"""Small questions about pyarrow's columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def is_text(cells: Any) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def is_filled(cells: Any) -> Any:
    return pc.not_equal(cells, "").fill_null(False) if is_text(cells) else cells.is_valid()


def matches(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, pattern)


def first(flags: Any) -> int:
    """The index of the first true flag, or -1."""
    return pc.index(flags, True).as_py()


def characters(cells: Any) -> Iterator[bytes]:
    """A column's cells run together, in pieces. That is far quicker to search than each cell."""
    for chunk in filter(len, cells.chunks):
        _, offsets, text = chunk.buffers()
        kind = np.dtype(np.int32 if chunk.type == pa.string() else np.int64)
        ends = np.frombuffer(offsets, kind, len(chunk) + 1, kind.itemsize * chunk.offset)
        yield bytes(memoryview(text or b"")[ends[0] : ends[-1]])


def may_hold(cells: Any, letters: bytes) -> bool:
    """Whether any cell holds one of these letters, or a null hides one."""
    return any(letter in text for text in characters(cells) for letter in letters)


def any_matches(cells: Any, pattern: str) -> bool:
    return bool(pc.any(matches(cells, pattern)).as_py())
