"""Series to forecast, as data whose examples are time steps and whose split is chronological."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tectum import Array, DataError, Dataset, TimeStep

_BY_STEP = "x", "y", "weights", "ids", "times"


@dataclass(frozen=True, eq=False)
class Timeline(Dataset):
    """A row for each step of one series after another.

    ``y`` holds the targets and ``x`` any other columns. ``ids`` numbers each row's series, and
    ``weights`` is 0 where a target was filled in.
    """

    names: Any = None
    """The name of each series, or None if there is just one."""
    step: TimeStep | None = None
    """None if the data had no time stamps, so that ``times`` only counts rows."""
    past: Self | None = None
    """Earlier steps, which forecasts of these ones may look back on."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """From an example for each series. Rows after a series' last target are left out."""
        if data.y is None:
            raise DataError(
                "A forecast needs the target's earlier values, and these data have none."
            )
        if data.groups is not None:
            raise DataError(
                "A forecast is tested on later times, not on other groups. Name each series with "
                "--sequence, and leave --group out."
            )
        lengths = list(map(len, data.y))
        y = np.concatenate(data.y).reshape(sum(lengths), -1).astype(float, copy=False)
        rows = np.flatnonzero(~np.isnan(y).all(axis=1))
        weights = np.ones(len(y)) if data.weights is None else np.concatenate(data.weights)
        schema = data.schema
        return cls(
            np.concatenate(data.x)[rows].astype(float, copy=False),
            y[rows],
            "regression",
            weights=weights[rows],
            ids=np.repeat(np.arange(len(lengths)), lengths)[rows],
            times=np.concatenate(data.times)[rows],
            input_names=data.input_names,
            target_names=data.target_names,
            schema=schema,
            names=np.asarray(data.ids) if len(data) > 1 or "sequence_column" in schema else None,
            step=TimeStep(*schema["time_step"]) if "time_column" in schema else None,
        )

    @property
    def positions(self) -> Array:
        """How many rows of its series come before each row."""
        return np.arange(len(self)) - np.searchsorted(self.ids, self.ids)

    @property
    def ends(self) -> Array:
        """The row that follows each series."""
        return np.flatnonzero(np.diff(self.ids, append=-1)) + 1

    def by_series(self, values: Array) -> list[Array]:
        return np.split(values, self.ends[:-1])

    def name_at(self, row: int) -> str:
        if self.names is None:
            return "The series"
        return f"The series {self.names.tolist()[self.ids[row]]!r}"

    def looking(self, horizon: int) -> Self:
        return replace(self, schema={**self.schema, "horizon": horizon})

    def future(self, count: int) -> Array:
        """The next stamps of each series, as ``(series, count)``."""
        step = self.step or TimeStep("number", 1)
        return np.stack([step.after(times, count) for times in self.by_series(self.times)])

    def split(self, fraction: float, seed: int) -> tuple[Self, Self]:
        """Hold out the latest steps, and never less than one horizon.

        All series are cut at one moment, since what happens to one may tell of the others.
        """
        least = self.schema.get("horizon", 1) if fraction else 0
        if self.step is None:
            lengths = np.bincount(self.ids)[self.ids]
            held = np.maximum(np.round(fraction * lengths), least)
            return self.cut(self.positions >= lengths - held)
        if not fraction:
            return self.cut(np.zeros(len(self), bool))
        latest_share = np.sort(self.times)[-max(round(fraction * len(self)), 1) :]
        return self.cut(self.times >= min(latest_share[0], np.unique(self.times)[-least:][0]))

    def cut(self, is_late: Array) -> tuple[Self, Self]:
        early = self.take(np.flatnonzero(~is_late))
        return early, replace(self.take(np.flatnonzero(is_late)), past=early)

    def describe_split(self, held: Self, fraction: float, seed: int) -> str:
        return f"time steps, of which the latest {len(held) / len(self):.0%} are held out"

    def require_suitable(self, model: object) -> None:
        if "horizon" in self.schema and not hasattr(model, "horizon"):
            raise DataError(
                "This model predicts each row from that row alone, so it cannot look --horizon "
                "steps ahead. Leave out --model to forecast, or leave out --horizon."
            )

    def as_test(self, other: Dataset) -> Dataset:
        """Test series that go on where these end have these as their past."""
        if not isinstance(other, Timeline) or (self.names is None) != (other.names is None):
            return other
        own, theirs = ([0] if one.names is None else one.names.tolist() for one in (self, other))
        numbers = {name: number for number, name in enumerate(theirs)}
        ids = np.array([numbers.get(name, -1) for name in own])
        firsts = other.times[other.positions == 0]
        for series, end in enumerate(self.ends):
            if self.step and ids[series] >= 0:
                seam = np.array([self.times[end - 1], firsts[ids[series]]])
                if seam[1] <= seam[0]:
                    raise DataError(
                        f"{self.name_at(end - 1)} is trained on up to {seam[0]}, and its test "
                        f"data begin at {seam[1]}. A forecast must be tested on later times."
                    )
                ids[series] = ids[series] if self.step.between(seam)[0] == 1 else -1
        renumbered = replace(self, ids=ids[self.ids])
        return replace(other, past=renumbered.take(np.flatnonzero(renumbered.ids >= 0)))

    def with_past(self) -> tuple[Self, Array]:
        """These steps and all earlier ones together, and a mask of these."""
        if self.past is None:
            return self, np.ones(len(self), bool)
        past = self.past.with_past()[0]
        order = np.argsort(np.concatenate([past.ids, self.ids]), kind="stable")
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(past, name), getattr(self, name)])[order]
            for name in _BY_STEP
        }
        return replace(self, **joined, past=None), order >= len(past)
