"""Filling in what is missing, which is NaN until then."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from tectum import Array, DataError, Dataset
from tectum_datasets._examples import Sequences
from tectum_datasets._schema import Schema

AVERAGES: dict[str, Callable[[Array], Any]] = {"mean": np.nanmean, "median": np.nanmedian}


def fill_previous(values: Array, lengths: Array) -> None:
    """In sequences that lie end to end, repeat the last value. Before the first, NaN stays."""
    starts = np.repeat(np.cumsum(lengths) - lengths, lengths)
    for column in values.T:
        known = np.where(np.isnan(column), starts, np.arange(len(column)))
        column[:] = column[np.maximum.accumulate(known)]


def fill_constant(x: Array, schema: Schema) -> None:
    """Put the user's number in each gap. A missing category is none of the categories."""
    categories = schema.known_categories or {}
    columns = schema.input_columns or ()
    is_number = [name not in categories for name in columns for _ in schema.inputs_of(name)]
    np.copyto(x, np.where(is_number, float(schema.missing or 0), 0), where=np.isnan(x))


def fill_recordings(x: Array, schema: Schema, sequences: Sequences, stamps: Array | None) -> None:
    """Fill each sequence from its own values. Before its first value, that one stands in."""
    rows = np.arange(len(x))[sequences.order]
    has_gap = sequences.any(np.isnan(x).any(axis=1))
    ends = np.cumsum(sequences.lengths)
    for sequence in np.flatnonzero(has_gap):
        own = rows[ends[sequence] - sequences.lengths[sequence] : ends[sequence]]
        time = (
            np.arange(len(own)) if stamps is None else (stamps[own] - stamps[own[0]]).astype(float)
        )
        for index in np.flatnonzero(np.isnan(x[own]).any(axis=0)):
            column = x[own, index]
            known = np.flatnonzero(~(is_gap := np.isnan(column)))
            if not len(known):
                raise DataError(
                    f"The sequence {sequences.ids[sequence].item()!r} has no value of "
                    f"{schema.input_names[index]!r} to fill from. Give --missing mean, or a number."
                )
            if schema.missing == "linear":
                x[own[is_gap], index] = np.interp(time[is_gap], time[known], column[known])
            else:
                previous = np.searchsorted(known, np.flatnonzero(is_gap)) - 1
                x[own[is_gap], index] = column[known[previous.clip(0)]]


@dataclass(frozen=True, eq=False)
class Averaged(Dataset):
    """Examples with each input's average in its gaps. A split takes it from the kept part alone."""

    with_gaps: Any = None

    @classmethod
    def of(cls, data: Dataset) -> Self:
        given = {field.name: getattr(data, field.name) for field in fields(Dataset)}
        return cls(**given, with_gaps=data.x).by_own_averages()

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), with_gaps=Dataset(self.with_gaps).take(rows).x)

    def split(self, fraction: float, seed: int) -> tuple[Self, Self]:
        kept, held = super().split(fraction, seed)
        kept = kept.by_own_averages()
        return kept, held.filled_under(kept.schema)

    def by_own_averages(self) -> Self:
        x, method = self.with_gaps, self.schema["missing"]
        rows = np.concatenate(x) if isinstance(x, list) else x.reshape(-1, x.shape[-1])
        for index in np.flatnonzero(np.isnan(rows).all(axis=0))[:1]:
            raise DataError(
                f"The training data have no value of {self.input_names[index]!r} to take the "
                f"{method} of. Leave it out with --drop."
            )
        averages = [float(AVERAGES[method](column)) for column in rows.T]
        return self.filled_under({**self.schema, "averages": {method: averages}})

    def filled_under(self, schema: Any) -> Self:
        def filled(x: Array) -> Array:
            return np.where(np.isnan(x), schema["averages"][schema["missing"]], x)

        x = self.with_gaps
        x = list(map(filled, x)) if isinstance(x, list) else filled(x)
        return replace(self, x=x, schema=schema)
