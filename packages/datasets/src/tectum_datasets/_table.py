"""Which columns of a table are inputs, targets and sequence names."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tectum import Array, DataError, Dataset
from tectum_datasets._delimited import read_delimited
from tectum_datasets._examples import Groups, check_spellings, from_rows, settle_targets
from tectum_datasets._formats import PARQUET, suffix
from tectum_datasets._parquet import read_parquet
from tectum_datasets._schema import Schema, option
from tectum_datasets._sheet import ANY_NUMBER, Sheet, first, is_text, matches

# A whole number that comes back from a float as it was written. 007 is a name.
PLAIN_INTEGER = r"^[-+]?(0|[1-9]\d{0,14})([.,]0+)?$|^-?\d\.\d+[eE]\+\d+$"
TOTAL = r"(?i)^(grand )?totals?:?$"
MISSING = r"(?i)^(na|n/a|#n/a|nan|null|\?|-)$"


def read_table(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read a CSV, TSV or Parquet file, which may be gzipped.

    ``target`` names a column, or several with commas between, and is the last column by default.
    ``sequence`` names the column that groups rows. All other columns are inputs. To read further
    data in the same way, pass the first data's schema: ``read_table(path, **train.schema)``.
    """
    path, schema = Path(path), Schema.of(options)
    if suffix(path) in PARQUET:
        sheet = read_parquet(path)
    else:
        encoding = options.get("encoding") or "utf-8"
        sheet = read_delimited(path, header=schema.header, encoding=encoding)
    if not len(sheet):
        raise DataError(f"{path} has no rows of data.")
    _refuse_totals(sheet)

    sequence = options.get("sequence") or schema.sequence_column
    sequence = sheet.require(sequence) if sequence else None
    free = [name for name in sheet.names if name and name != sequence]
    targets = _target_columns(sheet, schema, options.get("target"), free)
    inputs = _input_columns(sheet, schema, targets, free)
    if sequence in targets:
        raise DataError(f"The column {sequence!r} cannot be both --sequence and --target.")
    schema = replace(
        schema,
        input_columns=schema.input_columns or tuple(inputs),
        target_columns=schema.target_columns or tuple(targets),
        sequence_column=schema.sequence_column or sequence,
    )

    has_text_labels = len(targets) == 1 and _are_text_labels(sheet, targets[0], schema)
    numeric = inputs if has_text_labels else inputs + targets
    decimal = option(options, "decimal") or sheet.decimal_mark(numeric)
    x = sheet.numbers(inputs, decimal)
    y: Array | None = None
    if targets:
        several = len(targets) > 1
        if has_text_labels:
            y = sheet.text(targets[0])
        else:
            is_open = schema.task is None and not several
            advice = " If these are names of classes, give --task classification." * is_open
            y = sheet.numbers(targets, decimal, advice)[:, slice(None) if several else 0]
        subject = f"The target {', '.join(map(repr, targets))} of {path}"
        schema, y = settle_targets(subject, schema, y, several=several)
    if sequence:
        groups = Groups.by_key(sheet.text(sequence))
        check_spellings(f"The column {sequence!r} of {path}", schema, groups.ids.tolist())
        return from_rows(path, schema, x, y, groups)
    return from_rows(path, schema, x, y, None, ids=_row_names(sheet))


def _refuse_totals(sheet: Sheet) -> None:
    cells, last = sheet.columns[0], len(sheet) - 1
    is_total = is_text(cells) and re.match(TOTAL, cells[last].as_py() or "")
    if is_total and 1 < last == first(matches(cells, TOTAL)):
        raise sheet.error(sheet.names[0], last, "this looks like a row of totals. Remove it.")


def _target_columns(sheet: Sheet, schema: Schema, asked: Any, free: list[str]) -> list[str]:
    if asked:
        if isinstance(asked, str):
            asked = [asked] if sheet.find(asked) else asked.split(",")
        return list(dict.fromkeys(sheet.require(name.strip()) for name in asked))
    if any(map(sheet.find, schema.target_columns)):
        return [sheet.require(name) for name in schema.target_columns]
    has_inputs_only = schema.input_columns or len(free) == schema.input_count
    return [] if has_inputs_only else free[-1:]


def _input_columns(sheet: Sheet, schema: Schema, targets: list[str], free: list[str]) -> list[str]:
    if schema.input_columns:
        inputs = [sheet.require(name) for name in schema.input_columns]
        if both := set(inputs) & set(targets):
            raise DataError(f"The column {min(both)!r} is an input, so it cannot be the target.")
        return inputs
    for index, (name, cells) in enumerate(zip(sheet.names, sheet.columns, strict=True)):
        if index and not name and (row := first(_filled(cells))) >= 0:
            raise DataError(
                f"{sheet.path}, {sheet.locate(row)}: column {index + 1} has a value but no name."
            )
    inputs = [name for name in free if name not in targets]
    if not inputs:
        raise DataError(
            f"{sheet.path} has no column left for inputs. Columns: {', '.join(sheet.names):.200}. "
            "Cells are separated by commas, tabs, semicolons or bars."
        )
    return inputs


def _filled(cells: Any) -> Any:
    return pc.not_equal(cells, "") if is_text(cells) else cells.is_valid()


def _row_names(sheet: Sheet) -> Array | None:
    """The index that pandas and R write as a column without a name."""
    if (
        sheet.names.count("") != 1
        or not pc.all(_filled(sheet.columns[sheet.names.index("")])).as_py()
    ):
        return None
    return sheet.text("")


def _are_text_labels(sheet: Sheet, name: str, schema: Schema) -> bool:
    if schema.label_type or schema.task == "regression":
        return schema.label_type == "text"
    cells = sheet.cells(name)
    if not is_text(cells):
        return pa.types.is_boolean(cells.type)
    if schema.task == "classification":
        return not pc.all(matches(cells, PLAIN_INTEGER)).as_py()
    # A few words among numbers are mistakes, and must not turn a quantity into classes.
    numbers = pc.sum(matches(cells, ANY_NUMBER)).as_py()
    words = len(cells) - numbers - pc.sum(matches(cells, MISSING)).as_py()
    return words > numbers
