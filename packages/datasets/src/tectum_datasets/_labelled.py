"""Rows or recordings that have targets of their own, rather than a future to forecast."""

from dataclasses import replace

import numpy as np

from tectum import DataError, Dataset
from tectum_datasets._examples import from_rows, settle_targets
from tectum_datasets._missing import AVERAGES, Averaged, fill_constant, fill_recordings
from tectum_datasets._rows import Rows
from tectum_datasets._schema import Schema


def as_labelled(table: Rows, schema: Schema) -> Dataset:
    table = table.without_blanks() if schema.missing == "drop" else table
    path, y, sequences = table.sheet.path, table.y, table.sequences
    _fill_inputs(table, schema)
    if y is not None:
        table.refuse_blanks("A target is never made up; --missing drop omits such rows.", x=False)
        subject = f"The target {', '.join(map(repr, table.targets))} of {path}"
        several = y.shape[1] > 1
        y = y if several else y[:, 0]
        schema, y = settle_targets(subject, schema, y, several=several, labels=table.labels)
    data = replace(
        from_rows(path, schema, table.x, y, sequences, ids=table.ids),
        groups=table.groups,
        times=sequences.split(table.stamps) if sequences and table.stamps is not None else None,
    )
    return Averaged.of(data) if schema.missing in AVERAGES and not schema.averages else data


def _fill_inputs(table: Rows, schema: Schema) -> None:
    """In place. Averages that the schema lacks are left for ``Averaged`` to take."""
    method = schema.missing
    if method is None:
        methods = "previous, linear, " * bool(table.sequences) + "mean, median, drop or a number"
        replace(table, y=None).refuse_blanks(f"Give --missing {methods}.")
    elif isinstance(method, float):
        fill_constant(table.x, schema)
    elif method in ("previous", "linear"):
        if table.sequences is None:
            raise DataError(f"--missing {method} needs sequences: give --sequence or --time.")
        fill_recordings(table.x, schema, table.sequences, table.stamps)
    elif method in AVERAGES and schema.input_count is not None:
        if method not in (averages := schema.averages or {}):
            raise DataError(f"The model was not trained with --missing {method}, so it knows none.")
        np.copyto(table.x, averages[method], where=np.isnan(table.x))
