"""Numbers as people write them, with either decimal mark."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tectum_datasets._arrow import matches
from tectum_datasets._threads import in_threads

MINUS = "\u2212"
# What may stand between thousands, for each decimal mark.
GROUPING = {".": "[,' \u2019\u00a0\u202f]", ",": "[.' \u2019\u00a0\u202f]"}
NUMBER = {
    mark: rf"^[-+{MINUS}]?((\d+|[1-9]\d{{0,2}}({between}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, between in GROUPING.items()
}
ANY_NUMBER = "|".join(NUMBER.values())
BLANK = r"(?i)^(|na|n/a|#n/a|nan|null|none|\?|-)$"
"""What stands for a missing number."""


def proven_mark(columns: Iterable[Any]) -> str | None:
    """The decimal mark of most of the numbers that can be read in only one way."""
    votes = dict.fromkeys(NUMBER, 0)
    for cells in columns:
        point, comma = (matches(cells, NUMBER[mark]) for mark in ".,")
        votes["."] += pc.sum(pc.and_not(point, comma), min_count=0).as_py()
        votes[","] += pc.sum(pc.and_not(comma, point), min_count=0).as_py()
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def plain_numbers(cells: Any) -> Any:
    """The numbers, if every cell is one as a program would write it, and else None."""
    try:
        _as_floats(cells[:1])  # a cast goes on to the end after it has failed
        return pa.chunked_array(in_threads(_as_floats, cells.chunks), pa.float64())
    except pa.ArrowInvalid:
        return None


def _as_floats(cells: Any) -> Any:
    return pc.cast(cells, pa.float64())


def parse_numbers(cells: Any, decimal: str) -> Any:
    """Numbers, with a null for each cell that is none."""
    if decimal == "." and (plain := plain_numbers(cells)) is not None:
        return plain
    truth = pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"]))
    is_number = matches(cells, NUMBER[decimal])
    if len(cells) - truth.null_count > pc.sum(is_number, min_count=0).as_py():
        return truth
    cells = pc.if_else(is_number, cells, None)
    cells = pc.replace_substring_regex(cells, GROUPING[decimal], "")
    cells = pc.replace_substring(pc.replace_substring(cells, decimal, "."), MINUS, "-")
    return _as_floats(cells)
