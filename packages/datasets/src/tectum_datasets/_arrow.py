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
        ends = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
        yield bytes(memoryview(text or b"")[ends[0] : ends[-1]])


def any_matches(cells: Any, pattern: str) -> bool:
    return bool(pc.any(matches(cells, pattern)).as_py())
