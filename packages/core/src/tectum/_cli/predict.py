"""``tectum predict``."""

import csv
import functools
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from tectum._cli.data import Data, DataOptions, read_like, with_data_options
from tectum._cli.notes import ModelFile, Notes
from tectum._cli.outputs import Force, check_output
from tectum._cli.report import tell
from tectum._dataset import Dataset
from tectum._errors import ModelFileError
from tectum._files import load, replacing
from tectum._graph.value import Array
from tectum._network import Network

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-](\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


@with_data_options
def predict(
    file: ModelFile,
    data: Data,
    *,
    out: Annotated[Path | None, Option(metavar="FILE", help="Left out, standard output.")] = None,
    force: Force = False,
    options: DataOptions,
) -> None:
    """Write a saved model's predictions as CSV.

    Of data that come with a test part, that part is predicted.
    """
    if out:
        check_output(out, replace=force)
    model, notes = load(file), Notes.of(file)
    if not isinstance(model, Network) and not hasattr(model, "infer"):
        raise ModelFileError(f"{file} holds a {type(model).__name__}, which cannot predict.")
    examples = read_like(notes.schema_for(model), data, options)
    if examples.test is not None:
        examples = examples.test
        tell(f"Predicting the {len(examples)} test examples of {data}.")
    outputs = (
        model(examples.x, decode=True) if isinstance(model, Network) else model.infer(examples)
    )
    rows = _rows(outputs, examples, notes)
    if out is None:
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
        sys.stdout.flush()  # here, where a closed pipe is still handled quietly
        return
    with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


def _rows(outputs: Any, data: Dataset, notes: Notes) -> Iterator[Sequence[str]]:
    """The header, and then a row for each example or each step."""
    keys = {} if data.ids is None else {"id": np.asarray(data.ids)}
    if notes.per_step or data.per_step or isinstance(outputs, list) or outputs.ndim > 2:
        lengths = [len(sequence) for sequence in outputs]
        keys = {name: np.repeat(ids, lengths) for name, ids in keys.items()}
        keys = keys or {"sequence": np.repeat(np.arange(len(lengths)) + 1, lengths)}
        keys["step"] = np.concatenate([np.arange(length) + 1 for length in lengths])
        if data.tokens is not None:
            keys["token"] = np.concatenate(data.tokens)
        outputs = np.concatenate(outputs)
    values = outputs.reshape(len(outputs), -1).T
    names = notes.target_names
    if len(names) != len(values):
        names = (
            [f"prediction_{i}" for i in range(len(values))] if len(values) > 1 else ["prediction"]
        )
    yield [_as_cell(name) for name in (*keys, *names)]
    yield from zip(*map(_cells, (*keys.values(), *values)), strict=True)


def _cells(column: Array) -> Iterator[str]:
    if column.dtype.kind == "f":
        return map(str, column)  # as Python floats, float32 values would grow digits
    texts = map(str, column.tolist())
    return texts if column.dtype.kind in "biu" else map(functools.cache(_as_cell), texts)


def _as_cell(value: Any) -> str:
    """Text that a spreadsheet will not run as a formula.

    >>> _as_cell("=1+1"), _as_cell("-1"), _as_cell("cat")
    ("'=1+1", '-1', 'cat')
    """
    text = str(value)
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    # A bare carriage return would start a row of its own, and csv quotes only line feeds for sure.
    return re.sub(r"\r\n?", "\n", f"'{text}" if is_formula else text)
