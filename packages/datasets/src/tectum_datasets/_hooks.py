"""How tectum finds the readers."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tectum
import tectum_datasets
from tectum_datasets import _formats
from tectum_datasets._schema import SETTLED, option

_LABELS = "task", "exact_names"
_CELLS = *_LABELS, "missing", "date_order", "time_zone", "decimal"
_COLUMNS = "target", "sequence", "group", "per_step"
_TABLE = *_CELLS, *_COLUMNS, "time", "drop", "categories", "horizon"


# Last, so that a plugin for a special kind of .txt, .tsv or .npz file has its say first.
@tectum.hookimpl(trylast=True)
def tectum_read_data(source: str, options: Mapping[str, Any]) -> tectum.Dataset | None:
    if not (found := _reader(Path(source), options) if os.path.exists(source) else None):
        return None
    reader, names = found
    # Only what the reader understands is looked up, so that core can refuse the rest.
    for name in {"target", "sequence", "group", "time", "drop"} - set(names):
        if name in options and options[name] is not None:
            raise tectum.DataError(f"--{name} cannot apply to {source}, which has no such columns.")
    own = {name: options[name] for name in (*names, *SETTLED) if name in options}
    return getattr(tectum_datasets, reader)(source, **own)


def _reader(path: Path, options: Mapping[str, Any]) -> tuple[str, tuple[str, ...]] | None:
    """The name of the function that reads a file or folder, and the options that it takes."""
    idx = "read_idx", ("task", "per_step", "images")
    ucr = "read_ucr", (*_CELLS, "encoding", "ucr")
    if path.is_dir():
        return idx if _formats.idx_files(path) else ucr if _formats.archive_files(path) else None
    suffix = _formats.suffix(path)
    if suffix in _formats.PARQUET:
        return "read_table", _TABLE
    if suffix == ".ts":
        return ucr
    if suffix in _formats.DELIMITED:
        is_ucr = option(options, "ucr")
        if is_ucr is None and options.get("header") is None and options.get("target") is None:
            is_ucr = _formats.is_archive_file(path, options.get("encoding") or "utf-8")
        return ucr if is_ucr else ("read_table", (*_TABLE, "header", "encoding"))
    if path.suffix.lower() == ".npz":
        return "read_npz", (*_LABELS, *_COLUMNS, "images")
    return idx if _formats.IDX_NAME.fullmatch(path.name) else None


@tectum.hookimpl
def tectum_data_options() -> Mapping[str, str]:
    return {
        "time": "The column of time stamps that orders the rows.",
        "group": "The column, such as a subject, whose values each stay on one side of a split.",
        "drop": "Columns to leave out, with commas between.",
        "missing": "For empty cells and gaps: previous, linear, mean, median, drop or a number.",
        "categories": "Columns that hold categories, although they look like numbers or ids.",
        "date_order": "dmy, mdy or ymd, for dates such as 01/02/24.",
        "time_zone": "Such as Europe/Paris, for local times that follow daylight saving.",
        "ucr": "yes, if each line of a table is a label and a recording, as in the UCR archive.",
        "task": "classification or regression, where the target's values mislead.",
        "per_step": "yes or no: whether each step of a sequence has a target of its own.",
        "header": "yes or no: whether a table whose first row has numbers begins with names.",
        "decimal": "The decimal mark, . or , for a table whose numbers can be read both ways.",
        "exact_names": "yes, if labels or sequence names that differ only in case are different.",
        "images": "rows (the default) reads an image as a sequence of rows, flat as one row.",
    }
