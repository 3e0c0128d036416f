"""Results on stdout and remarks on stderr. Users' text is never markup or a terminal code."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
"""The annotation of a command's ``--json`` flag."""

LONGEST_LIST = 24
"""Items that a summary shows of one list. JSON has them all."""
MOST_SCORES_IN_A_ROW = 3
"""With more, each score gets a row, and each part of the data a column."""
_CONTROL_CODES = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_UNWRAPPED = 100_000


def tell(message: str) -> None:
    print(_inert(message), file=sys.stderr, flush=True)


def print_json(result: Mapping[str, Any]) -> None:
    """Print one strictly valid object, in which NaN and infinity are null."""
    print(json.dumps(_plain(result), indent=2, allow_nan=False, default=str))


def print_facts(facts: Mapping[str, Any]) -> None:
    """Print a line for each fact that has a value."""
    lines = [(name.replace("_", " "), as_text(value)) for name, value in facts.items()]
    print_table([line for line in lines if line[1]])


def print_table(rows: Iterable[Sequence[Any]], header: Sequence[str] = ()) -> None:
    """Print aligned columns, which are wrapped only for a terminal."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=bool(header), pad_edge=False)
    for title in header:
        table.add_column(Text(_inert(title)))
    for row in rows:
        table.add_row(*(Text(_inert(as_text(cell)), overflow="fold") for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
    with console.capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def print_scores(
    scores: Mapping[str, Mapping[str, float]], baselines: Mapping[str, Mapping[str, float]]
) -> None:
    """Print each part of the data's scores, with the baseline's score beside each.

    A baseline's scores may have prefixes, as ``last_value_mse`` has. Each then gets a column.
    """
    names = list(dict.fromkeys(name for part in scores.values() for name in part))
    others = (name for part in baselines.values() for name in part if name not in names)
    ending = f"_{names[0]}" if names else "_"
    prefixes = [name.removesuffix(names[0]) for name in others if name.endswith(ending)]
    titles = {prefix: prefix.replace("_", " ").strip() for prefix in prefixes} or {"": "baseline"}
    is_long = len(names) * len(titles) > MOST_SCORES_IN_A_ROW
    down, across = (names, list(scores)) if is_long else (list(scores), names)

    def cells(row: str, column: str) -> list[float | None]:
        part, name = (column, row) if is_long else (row, column)
        return [scores[part].get(name), *(baselines[part].get(key + name) for key in titles)]

    rows = [[row, *(score for column in across for score in cells(row, column))] for row in down]
    print()
    print_table(rows, ["", *(title for column in across for title in (column, *titles.values()))])


def as_text(value: Any) -> str:
    """A value as a summary shows it.

    >>> as_text({"accuracy": 0.98765, "labels": ["a", "b"]})
    'accuracy 0.9877, labels a, b'
    """
    match value:
        case None:
            return ""
        case np.ndarray() | np.generic():
            return as_text(value.tolist())
        case float():
            return f"{value:.4g}"
        case Mapping():
            return ", ".join(f"{name} {as_text(item)}" for name, item in value.items())
        case list() | tuple():
            rest = f" and {len(value) - LONGEST_LIST} more" if len(value) > LONGEST_LIST else ""
            return ", ".join(map(as_text, value[:LONGEST_LIST])) + rest
    return str(value)


def _inert(text: str) -> str:
    return _CONTROL_CODES.sub(lambda code: repr(code[0])[1:-1], text)


def _plain(value: Any) -> Any:
    match value:
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case float() if not math.isfinite(value):
            return None
        case Mapping():
            return {str(name): _plain(item) for name, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return value
