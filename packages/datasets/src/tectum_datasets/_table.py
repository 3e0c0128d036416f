"""From a table's columns to examples."""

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
from tectum_datasets._arrow import first, is_filled, is_text, matches
from tectum_datasets._columns import Columns, spelt_columns
from tectum_datasets._delimited import read_delimited
from tectum_datasets._examples import Sequences, check_spellings
from tectum_datasets._formats import PARQUET, suffix
from tectum_datasets._inputs import find_categories, read_inputs
from tectum_datasets._labelled import as_labelled
from tectum_datasets._numbers import ANY_NUMBER, BLANK, plain_numbers
from tectum_datasets._parquet import read_parquet
from tectum_datasets._rows import Rows
from tectum_datasets._schema import Schema, option
from tectum_datasets._series import as_series
from tectum_datasets._sheet import INDEX, Sheet
from tectum_datasets._stamps import read_stamps

# A whole number that comes back from a float as it was written. 007 is a name.
PLAIN_INTEGER = r"^[-+]?(0|[1-9]\d{0,14})([.,]0+)?$|^-?\d\.\d+[eE]\+\d+$"
TOTAL = r"(?i)^(grand )?totals?:?$"


def read_table(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read a CSV, TSV or Parquet file, which may be gzipped.

    ``target`` names a column, or several with commas between, and is the last column by default.
    ``sequence`` gathers rows into sequences, ``time`` orders them, ``group`` keeps examples on one
    side of a split, and ``drop`` leaves columns out. All other columns are inputs. To read further
    data in the same way, pass the first data's schema: ``read_table(path, **train.schema)``.
    """
    path, schema = Path(path), Schema.of(options)
    if suffix(path) in PARQUET:
        sheet = read_parquet(path)
    else:
        encoding = options.get("encoding") or "utf-8"
        spelt = spelt_columns(schema, options)
        sheet = read_delimited(path, header=schema.header, encoding=encoding, spelt=spelt)
    if not len(sheet):
        raise DataError(f"{path} has no rows of data.")
    _refuse_totals(sheet)
    time = options.get("time") or schema.time_column
    if not time and (schema.date_order or schema.time_zone):
        raise DataError(
            "--date-order and --time-zone describe the column of --time. Give that too."
        )
    if time == INDEX and not sheet.find(INDEX):
        sheet = replace(sheet, names=[sheet.names[0] or INDEX, *sheet.names[1:]])
    return from_sheet(sheet, schema, options)


def from_sheet(sheet: Sheet, schema: Schema, options: Mapping[str, Any]) -> Dataset:
    """The examples in a sheet, which has a row for each example or for each step."""
    columns, is_first = Columns.of(sheet, schema, options), schema.input_columns is None
    schema, targets = columns.noted_in(schema), columns.targets
    has_text_labels = len(targets) == 1 and _are_text_labels(sheet, targets[0], schema)
    is_series = _is_series(columns, schema, has_text_labels=has_text_labels)
    if not columns.inputs and not (is_series and targets):
        raise DataError(
            f"{sheet.path} has no column left for inputs. Columns: {', '.join(sheet.names):.200}. "
            "Cells are separated by commas, tabs, semicolons or bars."
        )
    sequences = _sequences(sheet, columns, schema, is_series=is_series)
    if is_first:
        schema = find_categories(sheet, columns.inputs, columns.categories, schema, sequences)
    known_as = dict(zip(columns.inputs, schema.input_columns or (), strict=True))
    numeric = [name for name in known_as if known_as[name] not in (schema.known_categories or {})]
    numeric += [] if has_text_labels else targets
    decimal = option(options, "decimal") or sheet.decimal_mark(numeric)
    groups = _group_names(sheet, columns, schema, sequences)
    stamps = None
    if columns.time and sequences:
        timed = sheet.joined(columns.time, " ")
        schema, stamps = read_stamps(timed, schema, option(options, "decimal"), sequences)
        sequences = sequences.ordered_by(stamps)
    table = Rows(
        sheet,
        inputs=[name for name in known_as for _ in schema.inputs_of(known_as[name])],
        targets=targets,
        x=read_inputs(sheet, columns.inputs, schema, decimal),
        y=_targets(sheet, targets, schema, decimal, are_text=has_text_labels),
        ids=None if sequences else _row_names(sheet),
        stamps=stamps,
        sequences=sequences,
        groups=groups,
        labels=sheet.coded(targets[0])[0] if has_text_labels else None,
    )
    if is_series and sequences and table.y is not None:
        return as_series(table, schema, sequences, table.y)
    return as_labelled(table, schema)


def _is_series(columns: Columns, schema: Schema, *, has_text_labels: bool) -> bool:
    has_classes = has_text_labels or schema.task == "classification"
    if schema.horizon and (has_classes or schema.per_step is False):
        raise DataError("--horizon forecasts a number at each step, which this target is not.")
    if schema.horizon or schema.time_step:
        return True
    is_one_series = bool(columns.time and columns.targets) and not columns.sequence
    return is_one_series and not has_classes and schema.input_count is None


def _sequences(
    sheet: Sheet, columns: Columns, schema: Schema, *, is_series: bool
) -> Sequences | None:
    if columns.sequence:
        return Sequences.by_code(*_names(sheet, columns.sequence, schema))
    if columns.time or is_series:
        return Sequences(np.array([1]), np.array([len(sheet)]), slice(None))
    return None


def _names(sheet: Sheet, names: list[str], schema: Schema) -> tuple[Array, Array]:
    """The distinct names that one column or several spell together, and each row's among them."""
    joined = sheet.joined(names, "/")
    distinct, codes = joined.coded(joined.names[0])
    check_spellings(f"The column {joined.names[0]!r} of {sheet.path}", schema, distinct)
    return joined.as_array(joined.names[0], distinct), codes


def _group_names(
    sheet: Sheet, columns: Columns, schema: Schema, sequences: Sequences | None
) -> Array | None:
    if not columns.group:
        return None
    distinct, codes = _names(sheet, columns.group, schema)
    for name in sequences.varying(codes)[:1] if sequences else ():
        both = ",".join(columns.group + columns.sequence)
        raise DataError(
            f"{sheet.path}: the sequence {name.item()!r} has rows of several groups. "
            f"If each group has sequences of its own, give --sequence {both}."
        )
    return distinct[sequences.first(codes) if sequences else codes]


def _targets(
    sheet: Sheet, names: list[str], schema: Schema, decimal: str, *, are_text: bool
) -> Array | None:
    """``(rows, targets)``, with NaN or empty text for what is missing."""
    if are_text:
        return sheet.text(names[0])[:, None]
    is_open = schema.task is None and len(names) == 1 and not schema.horizon
    advice = " If these are names of classes, give --task classification." * is_open
    return np.stack([sheet.numbers(name, decimal, advice) for name in names], 1) if names else None


def _refuse_totals(sheet: Sheet) -> None:
    cells, last = sheet.columns[0], len(sheet) - 1
    is_total = is_text(cells) and re.match(TOTAL, cells[last].as_py() or "")
    if is_total and 1 < last == first(matches(cells, TOTAL)):
        raise sheet.error(sheet.names[0], last, "this looks like a row of totals. Remove it.")


def _row_names(sheet: Sheet) -> Array:
    """The index that pandas and R write as a column without a name, or else numbers from 1."""
    if sheet.names.count("") == 1 and pc.all(is_filled(sheet.column(""))).as_py():
        return sheet.names_in("")
    return np.arange(1, len(sheet) + 1)


def _are_text_labels(sheet: Sheet, name: str, schema: Schema) -> bool:
    if schema.label_type or schema.task == "regression":
        return schema.label_type == "text"
    cells = sheet.column(name) if schema.task == "classification" else sheet.parsed(name)
    if not is_text(cells):
        return pa.types.is_boolean(cells.type)
    if schema.task == "classification":
        return not pc.all(matches(pc.unique(cells), f"{PLAIN_INTEGER}|{BLANK}")).as_py()
    if plain_numbers(cells) is not None:
        return False
    # A few words among numbers are mistakes, and must not turn a quantity into classes.
    distinct, counts = sheet.counted(name)
    is_number, is_given = matches(distinct, ANY_NUMBER), pc.invert(matches(distinct, BLANK))
    numbers, given = (counts[np.asarray(flags)].sum() for flags in (is_number, is_given))
    return bool(given - numbers > numbers)
