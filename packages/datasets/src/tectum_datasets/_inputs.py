"""A table's input columns as numbers. A column of text becomes one input for each category."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tectum import Array, DataError
from tectum.reading import check_size
from tectum_datasets._arrow import is_text, matches
from tectum_datasets._examples import Sequences, Spellings, check_spellings
from tectum_datasets._numbers import ANY_NUMBER, BLANK, plain_numbers
from tectum_datasets._schema import Schema
from tectum_datasets._sheet import Sheet
from tectum_datasets._threads import in_threads

MAX_CATEGORIES = 1000
FEW_CATEGORIES = 10
"""So many are never taken for ids, however few the examples."""
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 2**18, 256
DATE = r"\d[-./]\d\d?[-./]\d|\d:\d\d|^\d{4}-\d\d$|^\d\d?\W\pL{3,9}\W+\d\d|^\pL{3,9}\W[\d, ]*\d{4}$"
QUANTITY = r"^[-+<>~(]?\p{Sc}? ?-?\d[\d.,' ]*(\)|[\s\pZ]*([%°\p{Sc}]\pL?|\pL{1,3}(/\pL+)?))?$"


def find_categories(
    sheet: Sheet,
    names: Sequence[str],
    asked: Sequence[str],
    schema: Schema,
    sequences: Sequences | None,
) -> Schema:
    """The schema with the categories of each column that holds text, or is ``asked`` to."""
    found = {}
    for name in names:
        if name not in asked and not _holds_words(sheet, name):
            continue
        values, codes = sheet.coded(name)
        categories = sorted(set(values) - {""})
        advice = "Leave it out with --drop"
        subject = f"The column {name!r} of {sheet.path}"
        if name not in asked:
            is_per_sequence = sequences is not None and not len(sequences.varying(codes))
            examples = len(sequences.ids) if sequences and is_per_sequence else len(sheet)
            if doubt := _doubt(categories, examples):
                raise DataError(
                    f"{subject} holds {doubt} {advice}, or give --categories {name!r} if these "
                    "are categories."
                )
        if len(categories) > MAX_CATEGORIES:
            raise DataError(
                f"{subject} has {len(categories):,} categories, and the limit is "
                f"{MAX_CATEGORIES:,}. {advice}."
            )
        check_spellings(subject, schema, categories)
        found[name] = categories
    return replace(schema, known_categories=found or None)


def _holds_words(sheet: Sheet, name: str) -> bool:
    """Whether words outnumber numbers. A few words among numbers are mistakes."""
    cells = sheet.parsed(name)
    if not is_text(cells) or plain_numbers(cells) is not None:
        return False
    distinct, counts = sheet.counted(name)
    is_number = matches(distinct, f"{ANY_NUMBER}|(?i)^(true|false)$")
    is_word = pc.invert(pc.or_(is_number, matches(distinct, BLANK)))
    numbers, words = (counts[np.asarray(flags)] for flags in (is_number, is_word))
    return len(words) > len(numbers) and bool(words.sum() > numbers.sum())


def _doubt(categories: list[str], examples: int) -> str | None:
    """What the texts seem to be, if not categories."""
    texts, sample = pa.array(categories), f"such as {categories[0]!r:.60}."
    if pc.mean(matches(texts, DATE)).as_py() > 0.5:
        return f"dates or times, {sample} --time orders the rows by them."
    if pc.mean(matches(texts, QUANTITY)).as_py() > 0.5:
        return f"numbers with units, {sample} Without the units they would be read."
    if len(categories) > max(FEW_CATEGORIES, examples / 2):
        return f"ids or free text: {len(categories):,} values for {examples:,} examples, {sample}"
    return None


def read_inputs(sheet: Sheet, names: Sequence[str], schema: Schema, decimal: str) -> Array:
    """``(rows, inputs)``, with NaN for what is missing."""
    width = sum(len(schema.inputs_of(name)) for name in schema.input_columns or ())
    check_size(f"With {width:,} inputs, {sheet.path}", 8 * len(sheet) * width)
    x, start, numbers = np.zeros((len(sheet), width)), 0, {}
    for name, known_as in zip(names, schema.input_columns or (), strict=True):
        end = start + len(schema.inputs_of(known_as))
        if (categories := (schema.known_categories or {}).get(known_as)) is None:
            advice = f" If the column holds categories, give --categories {name!r}."
            numbers[start] = sheet.floats(name, decimal, "" if schema.ucr else advice)
        else:
            _mark_categories(x[:, start:end], sheet, name, categories)
        start = end
    _place_columns(x, numbers)
    return x


def _place_columns(x: Array, columns: Mapping[int, Any]) -> None:
    """By blocks of rows that stay in the cache, and on all threads, as fresh memory is slow."""
    places = list(columns) if len(columns) < x.shape[1] else slice(None)
    table = pa.table(list(columns.values()), list(map(str, columns)))
    blocks = table.to_batches(max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // max(len(columns), 1)))
    starts = list(accumulate(map(len, blocks), initial=0))

    def place(at: int) -> None:
        block = blocks[at].to_tensor(null_to_nan=True, row_major=False)
        x[starts[at] : starts[at + 1], places] = block

    in_threads(place, range(len(blocks)))


def _mark_categories(block: Array, sheet: Sheet, name: str, categories: Sequence[str]) -> None:
    values, codes = sheet.coded(name)
    spellings, places = Spellings(categories), {text: at for at, text in enumerate(categories)}
    found = np.array([places.get(spellings.find(value) or "", -1) for value in values])[codes]
    is_blank = np.array([not value for value in values])[codes]
    for row in np.flatnonzero((found < 0) & ~is_blank)[:1]:
        raise sheet.error(
            name,
            int(row),
            f"the training data had no {values[codes[row]]!r:.60}. "
            f"Their categories: {', '.join(categories):.200}.",
        )
    block[np.flatnonzero(~is_blank), found[~is_blank]] = 1
    block[is_blank] = np.nan
