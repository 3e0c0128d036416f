"""Series to forecast: evenly spaced, and with nothing filled in from a later row."""

from dataclasses import replace

import numpy as np

from tectum import Array, DataError, Dataset, TimeStep
from tectum.reading import check_size
from tectum_datasets._examples import Sequences
from tectum_datasets._missing import fill_constant, fill_previous
from tectum_datasets._rows import Rows
from tectum_datasets._schema import FILLS, Schema

MAX_GROWTH = 100
"""How many times its rows a series may have once its gaps are filled."""
ADVICE = "To fill it, give --missing previous, or a number as in --missing 0."


def _is_future(y: Array, sequences: Sequences) -> Array:
    """For each row, whether it follows the last target of its series."""
    known = np.cumsum(~np.isnan(y[sequences.order]).all(axis=1))
    before = np.concatenate([[0], known[:-1]])
    future = np.empty(len(y), bool)
    future[sequences.order] = before == np.repeat(
        known[np.cumsum(sequences.lengths) - 1], sequences.lengths
    )
    return future


def as_series(table: Rows, schema: Schema, sequences: Sequences, y: Array) -> Dataset:
    """The future's targets stay NaN, and a target that was filled in has the weight 0."""
    if schema.missing in FILLS.keys() - {"previous"}:
        raise DataError(
            f"--missing {schema.missing} is not for forecasts, as it would "
            f"{'leave gaps' if schema.missing == 'drop' else 'draw on later rows'}. "
            "Give --missing previous, or a number."
        )
    if schema.missing is None:
        table.refuse_blanks(ADVICE, among=~_is_future(y, sequences))
    sheet, rows = table.sheet, np.arange(len(y))[sequences.order]
    stamps = sequences.steps() if table.stamps is None else table.stamps
    x, y, stamps = table.x[rows], y[rows], stamps[rows]
    sequences = replace(sequences, order=slice(None))
    ends = np.cumsum(sequences.lengths)
    step = TimeStep(*schema.time_step or TimeStep.of(*np.split(stamps, ends[:-1])))
    steps = np.append(step.between(stamps), 1)
    steps[ends - 1] = 1
    is_gap = (steps > 1) & (steps % 1 == 0)
    for at in np.flatnonzero((steps != 1) & ~(is_gap & (schema.missing is not None)))[:1]:
        advice = ADVICE if is_gap[at] else f"Compare {sheet.locate(rows[at])}."
        problem = f"{step.fault(*stamps[at : at + 2])} {advice}{_hint(schema, stamps, steps, at)}"
        raise sheet.error(schema.time_column or "", rows[at + 1], problem)
    if steps.sum() > MAX_GROWTH * len(steps):
        at = steps.argmax()
        problem = step.fault(*stamps[at : at + 2])
        limit = f"Filling may make a series at most {MAX_GROWTH} times as long."
        raise sheet.error(schema.time_column or "", rows[at + 1], f"{problem} {limit}")
    if is_gap.any():
        check_size(f"With its gaps filled, {sheet.path}", 8 * int(steps.sum()) * (x.shape[1] + 4))
        x, y, stamps, sequences = _with_empty_rows(x, y, stamps, sequences, step, steps.astype(int))

    future = _is_future(y, sequences)
    is_filled = np.isnan(y).any(axis=1) & ~future
    if schema.missing == "previous":
        fill_previous(x, sequences.lengths)
        fill_previous(y, sequences.lengths)
    elif schema.missing is not None:
        fill_constant(x, schema)
        y[np.isnan(y)] = float(schema.missing)
    y[future] = np.nan
    # What has no earlier value cannot be filled, so a series starts once each column has one.
    is_whole = ~(np.isnan(x).any(axis=1) | np.isnan(y).any(axis=1))
    for name in sequences.ids[~sequences.any(is_whole)][:1]:
        raise DataError(f"{sheet.path}: in the series {name.item()!r}, a column has no values.")
    kept = np.flatnonzero(is_whole | future)
    sequences = Sequences(sequences.ids, np.bincount(sequences.of_rows()[kept]), kept)
    return replace(schema, task="regression", per_step=True, time_step=tuple(step)).dataset(
        sequences.split(x),
        sequences.split(y if y.shape[1] > 1 else y[:, 0]),
        ids=sequences.ids,
        weights=sequences.split(1.0 - is_filled) if is_filled[kept].any() else None,
        times=sequences.split(stamps),
        groups=table.groups,
    )


def _hint(schema: Schema, stamps: Array, steps: Array, at: np.intp) -> str:
    if np.mean(steps == 0) > 0.25 and not schema.sequence_column:
        return " If the file holds several series, name their column with --sequence."
    is_local = stamps.dtype.kind == "M" and not (schema.utc or TimeStep.counts_days(stamps))
    if is_local and stamps[at + 1] - stamps[at] <= np.timedelta64(2, "h"):
        return " If the clocks changed then, give --time-zone, such as Europe/Paris."
    return ""


def _with_empty_rows(
    x: Array, y: Array, stamps: Array, sequences: Sequences, step: TimeStep, steps: Array
) -> tuple[Array, Array, Array, Sequences]:
    """Each row, followed by a row of NaN for each step that the file skips after it."""
    source = np.repeat(np.arange(len(steps)), steps)
    later = np.arange(len(source)) - (np.cumsum(steps) - steps)[source]
    x, y, stamps, is_new = x[source], y[source], stamps[source], later > 0
    x[is_new] = y[is_new] = np.nan
    stamps = np.where(is_new, step.advance(stamps, later), stamps)
    return x, y, stamps, replace(sequences, lengths=np.bincount(sequences.of_rows()[source]))
