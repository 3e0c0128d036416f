"""From arrays and pandas objects to a ``Timeline``, and from forecasts back to their form."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from tectum import Array, DataError, Dataset, SpecError, TimeStep
from tectum.settings import Finite, check, require
from tectum_nn._forecast.timeline import Timeline


class Roles(NamedTuple):
    """What each column is for. The columns of an array are called "0", "1" and so on."""

    columns: list[str]
    """All of them, in the order that an array must have."""
    targets: list[str]
    inputs: list[str]
    time: str | None
    sequence: str | None

    @classmethod
    def choose(cls, data: Any, target: Any, time: Any, sequence: Any) -> Self:
        first = _pieces(data)[0]
        columns, index_name = list(_columns(first)), getattr(_time_index(first), "name", None)

        def named(setting: str, column: Any) -> str:
            if str(column) in columns:
                return str(column)
            if isinstance(column, int) and -len(columns) <= column < len(columns):
                return columns[column]
            known = ", ".join(columns)
            raise SpecError(f"{setting} names {column!r}, and the columns are {known:.200}.")

        time = None if time in (None, index_name) else named("time", time)
        sequence = None if sequence is None else named("sequence", sequence)
        rest = [name for name in columns if name not in (time, sequence)]
        wanted = target if isinstance(target, list | tuple) else [target]
        targets = rest if target is None else [named("target", one) for one in wanted]
        if not targets or len(set(targets).intersection(rest)) < len(targets):
            raise SpecError("target, time and sequence must name different columns.")
        return cls(columns, targets, [name for name in rest if name not in targets], time, sequence)

    @classmethod
    def of(cls, data: Timeline) -> Self:
        targets, inputs = list(data.target_names), list(data.input_names)
        time, sequence = (data.schema.get(f"{role}_column") for role in ("time", "sequence"))
        columns = data.schema.get("column_order", targets + inputs)
        return cls(columns, targets, inputs, None if time in targets + inputs else time, sequence)


class Frames:
    """One series or a list of them: arrays, pandas series or data frames, which may be long."""

    def __init__(self, data: Any, roles: Roles) -> None:
        self._roles, self._is_list = roles, _holds_many(data)
        pieces = _pieces(data)
        self._first, tables = pieces[0], [self._known_columns(piece) for piece in pieces]
        self._is_long = roles.sequence in tables[0]
        self._clocks = [
            table[roles.time] if roles.time in table else _time_index(piece)
            for piece, table in zip(pieces, tables, strict=True)
        ]
        if len({clock is None for clock in self._clocks}) > 1:
            raise DataError("Some of the series have time stamps, and some have none.")
        if self._is_long and self._is_list:
            raise DataError(f"Pass a list of series, or one table with {roles.sequence!r} in it.")
        self._tables = tables

    def _known_columns(self, piece: Any) -> dict[str, Any]:
        roles, table = self._roles, _columns(piece)
        needed = roles.targets + roles.inputs
        if not hasattr(piece, "columns"):  # then only their order tells the columns apart
            names = roles.columns if len(table) == len(roles.columns) else needed
            if len(table) != len(names):
                raise DataError(f"The model takes {len(roles.columns)} columns, not {len(table)}.")
            if names is needed:
                names = [name for name in roles.columns if name in needed]
            return dict(zip(names, table.values(), strict=True))
        if table.keys() - {*needed, roles.time, roles.sequence}:  # perhaps one is misspelt
            clock = roles.time if _time_index(piece) is None else None
            needed += filter(None, (roles.sequence, clock))
        for name in (name for name in needed if name not in table):
            raise DataError(f"The column {name!r} is missing. There are: {', '.join(table):.200}.")
        return table

    def timeline(self, schema: Mapping[str, Any]) -> Timeline:
        """``schema`` has the horizon, and may have ``missing`` and the ``time_step`` to expect."""
        roles, names, values, times = self._roles, [], [], []
        for number, (table, clock) in enumerate(zip(self._tables, self._clocks, strict=True)):
            matrix = np.stack([_numbers(table, name) for name in roles.targets + roles.inputs], 1)
            stamps = None if clock is None else _stamps(clock)
            series = {number: np.arange(len(matrix))}
            for name, rows in (_rows_by_key(table, roles.sequence) or series).items():
                rows = rows if stamps is None else rows[np.argsort(stamps[rows], kind="stable")]
                names.append(name)
                values.append(matrix[rows])
                times.append(np.arange(len(rows)) if stamps is None else stamps[rows])
        subjects = [f"The series {name!r}" for name in names] if len(names) > 1 else ["The series"]
        schema = {name: value for name, value in schema.items() if not name.endswith("_column")}
        if self._clocks[0] is not None:
            step = TimeStep(*schema.get("time_step") or TimeStep.of(*times))
            for subject, stamps in zip(subjects, times, strict=True):
                step.check(stamps, subject)
            clock_name = roles.time or getattr(self._clocks[0], "name", None) or "time"
            schema |= {"time_column": str(clock_name), "time_step": list(step)}
        if self._is_long:
            schema["sequence_column"] = roles.sequence
        known = [
            _fill(*pair, roles, schema.get("missing"))
            for pair in zip(values, subjects, strict=True)
        ]
        targets = len(roles.targets)
        examples = Dataset(
            [matrix[:, targets:] for matrix in values],
            [matrix[:, :targets] for matrix in values],
            weights=known,
            ids=names,
            times=times,
            input_names=tuple(roles.inputs),
            target_names=tuple(roles.targets),
            schema=schema,
        )
        return Timeline.of(examples)

    def is_from(self, start: Any, data: Timeline) -> Array:
        """Which steps are at or after a time stamp, or a position where there are no stamps."""
        if data.times.dtype.kind == "M":
            return data.times >= _stamp(start, self._clocks[0])
        start = start.total_seconds() if isinstance(start, timedelta) else start
        check(Finite, start=start)
        is_from_end = data.step is None and start < 0
        return data.times >= start + is_from_end * np.bincount(data.ids)[data.ids]

    def each(self, results: Sequence[Any]) -> Any:
        """A list with the result for each series, or the only series' own."""
        return list(results) if self._is_list or self._is_long else results[0]

    def present(self, data: Timeline, forecasts: Array, names: Sequence[str]) -> Any:
        """``(series, horizon, targets, ...)`` in the data's form. ``names`` are for its columns."""
        if not hasattr(self._first, "iloc"):
            return self.each(list(forecasts[:, :, 0] if forecasts.shape[2] == 1 else forecasts))
        import pandas as pd  # type: ignore[import-untyped]

        tables: list[Any] = []
        time = data.schema.get("time_column", "step")
        for values, stamps in zip(forecasts, data.future(forecasts.shape[1]), strict=True):
            index = _like(self._clocks[len(tables) if self._is_list else 0], pd.Index(stamps))
            table = pd.DataFrame(values.reshape(len(index), -1), index.rename(time), list(names))
            is_plain = self._first.ndim == 1 and values.ndim == 2
            tables.append(table.iloc[:, 0] if is_plain else table)
        if self._is_long:
            return pd.concat(tables, keys=data.names.tolist(), names=[self._roles.sequence])
        return self.each(tables)


def _holds_many(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and np.ndim(data[0]) > 0
    return bool(np.ndim(data) == 3)


def _pieces(data: Any) -> list[Any]:
    pieces = list(data) if _holds_many(data) else [data]
    for piece in pieces or [[]]:
        if np.ndim(piece) not in (1, 2) or not np.size(piece):
            raise DataError(
                f"A series has shape (steps,) or (steps, columns), not {np.shape(piece)}."
            )
    return [one.reset_index() if _has_index_levels(one) else one for one in pieces]


def _has_index_levels(piece: Any) -> bool:
    return hasattr(piece, "iloc") and piece.index.nlevels > 1


def _columns(piece: Any) -> dict[str, Any]:
    if hasattr(piece, "to_frame"):
        piece = piece.to_frame()
    if not hasattr(piece, "columns"):
        table = np.reshape(piece, (len(piece), -1))
        return {str(position): column for position, column in enumerate(table.T)}
    columns = {str(name): piece[name] for name in piece.columns}
    if len(columns) < len(piece.columns):
        raise DataError("Two columns have the same name.")
    return columns


def _time_index(piece: Any) -> Any:
    """A pandas index, unless it has plain numbers and no name, and so only labels the rows."""
    if not hasattr(piece, "iloc"):
        return None
    return None if piece.index.dtype.kind in "iuf" and not piece.index.name else piece.index


def _stamps(clock: Any) -> Array:
    if type(next(iter(clock))) is date:
        clock = np.asarray(clock, "M8[D]")
    try:
        stamps = TimeStep.stamps(clock)
    except DataError as error:
        raise DataError(f"{error} Convert them with pandas.to_datetime.") from error
    if np.isnan(stamps).any():
        raise DataError(f"Row {np.isnan(stamps).argmax()} has no time stamp.")
    return stamps


def _stamp(moment: Any, clock: Any) -> Any:
    """A date as the stamps of ``clock`` have it. One without a zone is in that of the clock."""
    import pandas as pd

    require(not isinstance(moment, Real), "start", moment, "a date, as the time stamps are")
    given = getattr(clock, "array", clock)
    stamp = moment.to_timestamp() if hasattr(moment, "to_timestamp") else pd.Timestamp(moment)
    if (zone := getattr(given, "tz", None)) is not None:
        stamp = stamp.tz_convert(zone) if stamp.tz else stamp.tz_localize(zone)
        stamp = stamp.tz_localize(None) if _counts_local_days(given) else stamp
    return stamp.to_datetime64()


def _counts_local_days(zoned: Any) -> bool:
    return TimeStep.counts_days(np.asarray(zoned.tz_localize(None)))


def _like(clock: Any, index: Any) -> Any:
    """An index of plain stamps, as the periods, zoned times or durations that ``clock`` has."""
    given = getattr(clock, "array", clock)
    if hasattr(given, "to_timestamp"):
        return index.to_period(given.freq)
    if getattr(given, "tz", None) is not None:
        if _counts_local_days(given):
            return index.tz_localize(given.tz, ambiguous=True, nonexistent="shift_forward")
        return index.tz_localize("UTC").tz_convert(given.tz)
    is_duration = given is not None and given.dtype.kind == "m"
    return (index * 1e6).round().astype(int).astype("m8[us]") if is_duration else index


def _numbers(table: Mapping[str, Any], name: str) -> Array:
    advice = "If it holds time stamps or names the series, say so with time= or sequence=."
    try:
        if table[name].dtype.kind not in "biufO":
            raise TypeError(table[name].dtype)
        return np.asarray(table[name], float)
    except (TypeError, ValueError) as error:
        raise DataError(f"The column {name!r} does not hold numbers. {advice}") from error


def _rows_by_key(table: Mapping[str, Any], name: str | None) -> dict[Any, Array]:
    rows: dict[Any, list[int]] = {}
    for row, key in enumerate(table[name].tolist() if name and name in table else ()):
        if str(key) in ("nan", "None", "<NA>"):
            raise DataError(f"Row {row} has no value of {name!r}, so it is in no series.")
        rows.setdefault(key, []).append(row)
    return {key: np.array(own) for key, own in rows.items()}


def _fill(values: Array, subject: str, roles: Roles, missing: Any) -> Array:
    """Fill gaps in place, and return which targets were there. Unusable rows lose their targets."""
    targets, steps = values[:, : len(roles.targets)], np.arange(len(values))
    is_future = steps > steps[~np.isnan(targets).all(axis=1)].max(initial=-1)
    is_known = ~np.isnan(targets).any(axis=1)
    is_bad = np.isinf(values) if missing is not None else ~np.isfinite(values)
    for row, column in np.argwhere(is_bad & ~is_future[:, None])[:1]:
        advice = " To fill gaps, set missing='previous' or a number." * (missing is None)
        name = (roles.targets + roles.inputs)[column]
        raise DataError(f"{subject} has {values[row, column]} in row {row} of {name!r}.{advice}")
    if missing == "previous":
        latest = np.maximum.accumulate(np.where(np.isnan(values), 0, steps[:, None]))
        values[...] = np.take_along_axis(values, latest, axis=0)
    elif missing is not None:
        values[np.isnan(values)] = missing
    targets[is_future | np.isnan(values).any(axis=1)] = np.nan
    if np.isnan(targets).all():
        raise DataError(f"{subject} has a column without any value.")
    return is_known.astype(float)
