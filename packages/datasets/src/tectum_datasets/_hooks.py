"""How tectum finds the readers."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tectum
import tectum_datasets
from tectum_datasets._formats import DELIMITED, IDX_NAME, PARQUET, idx_files, suffix


# Last, so that a plugin for a special kind of .txt, .tsv or .npz file has its say first.
@tectum.hookimpl(trylast=True)
def tectum_read_data(source: str, options: Mapping[str, Any]) -> tectum.Dataset | None:
    path = Path(source)
    if os.path.isdir(source):
        return tectum_datasets.read_idx(path, **options) if idx_files(path) else None
    if not os.path.isfile(source):
        return None
    if suffix(path) in DELIMITED + PARQUET:
        return tectum_datasets.read_table(path, **options)
    if path.suffix.lower() == ".npz":
        return tectum_datasets.read_npz(path, **options)
    return tectum_datasets.read_idx(path, **options) if IDX_NAME.fullmatch(path.name) else None


@tectum.hookimpl
def tectum_data_options() -> Mapping[str, str]:
    return {
        "task": "classification or regression, where the target's values mislead.",
        "per_step": "yes or no: whether each step of a sequence has a target of its own.",
        "header": "yes or no: whether a table whose first row has numbers begins with names.",
        "decimal": "The decimal mark, . or , for a table whose numbers can be read both ways.",
        "exact_names": "yes, if labels or sequence names that differ only in case are different.",
        "images": "rows (the default) reads an image as a sequence of rows, flat as one row.",
    }
