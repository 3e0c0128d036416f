"""The step between a series' time stamps: finding it, checking it and going on with it."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from tectum._errors import DataError
from tectum._graph.value import Array

JITTER = 0.1
"""The share of a step by which a stamp may be off, as loggers and rounded fractions are."""
_SECOND = np.timedelta64(1, "s")
_ONE_DAY, _ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_DAY = 86_400
_LARGER_UNITS = {
    "second": {"week": 7 * _DAY, "day": _DAY, "hour": 3600, "minute": 60},
    "month": {"year": 12, "quarter": 3},
}


class TimeStep(NamedTuple):
    """So many of a unit. ``TimeStep(*saved)`` restores what ``tuple(step)`` gave.

    >>> stamps = np.array(["2023-11-30", "2023-12-31"], "datetime64[D]")
    >>> TimeStep.of(stamps).after(stamps, 2).astype(str).tolist()
    ['2024-01-31', '2024-02-29']
    """

    unit: Literal["number", "second", "business day", "month", "month end"]
    size: float

    @staticmethod
    def stamps(values: Any) -> Array:
        """``datetime64`` or numbers, from an array or from an index or column of pandas.

        A period is its start. Zoned stamps become UTC, unless all have one time of day: those
        count local days, whatever daylight saving does.
        """
        values = getattr(values, "array", values)
        if hasattr(values, "to_timestamp"):
            values = values.to_timestamp()
        if getattr(values, "tz", None) is not None:
            local = np.asarray(values.tz_localize(None))
            return local if TimeStep.counts_days(local) else np.asarray(values.tz_convert(None))
        stamps = np.asarray(values)
        if stamps.dtype.kind not in "Mmiuf":
            raise DataError(f"Time stamps are dates or numbers, not {stamps.dtype}.")
        return stamps / _SECOND if stamps.dtype.kind == "m" else stamps

    @staticmethod
    def counts_days(stamps: Array) -> bool:
        """Whether dates all have the same time of day."""
        clock = stamps - stamps.astype("M8[D]")
        return bool((clock == clock[:1]).all())

    @classmethod
    def of(cls, *series: Array) -> TimeStep:
        """The step that series of ascending stamps share. They may have gaps and stray stamps."""
        stamps = np.concatenate(series)
        is_inner = np.ones(len(stamps), bool)
        is_inner[np.cumsum([len(each) for each in series]) - 1] = False

        def usual(unit: Any) -> TimeStep:
            spans = cls(unit, 1).between(stamps)[is_inner[:-1]]
            if not len(spans := spans[spans > 0]):
                raise DataError("A series needs two different time stamps to have a step.")
            # A low quantile, since gaps may be many and stray stamps are few.
            near = spans[np.abs(spans / np.quantile(spans, 0.1, method="lower") - 1) < 2 * JITTER]
            is_fraction = stamps.dtype.kind == "f"
            size = near.mean() if is_fraction else np.quantile(near, 0.5, method="lower")
            size = float(f"{size:.12g}")
            return cls(unit, int(size) if size.is_integer() else size)

        if stamps.dtype.kind != "M":
            return usual("number")
        fixed, days = usual("second"), stamps.astype("M8[D]")
        if fixed.size > 25 * _DAY:
            if ((days + _ONE_DAY).astype("M8[M]") != days.astype("M8[M]")).all():
                return usual("month end")
            if np.ptp((days - days.astype("M8[M]")).astype(int)) <= 5:
                return usual("month")
        if fixed.size == _DAY and np.is_busday(days).all() and _span_a_weekend(days, is_inner):
            return cls("business day", 1)
        return fixed

    def between(self, stamps: Array) -> Array:
        """How many steps lead from each stamp to the next: whole numbers, unless one is off."""
        if (stamps.dtype.kind == "M") == (self.unit == "number"):
            kinds = ("dates", "numbers") if self.unit == "number" else ("numbers", "dates")
            raise DataError("The time stamps are {}, where {} are expected.".format(*kinds))
        if self.unit == "number":
            spans = np.diff(stamps)
        elif self.unit == "second":
            spans = np.diff(stamps.astype("M8[us]")) / _SECOND
        elif self.unit == "business day":
            days = stamps.astype("M8[D]")
            spans = np.busday_count(days[:-1], days[1:]) + 0.5 * ~np.is_busday(days[1:])
        else:
            spans = np.diff(stamps.astype("M8[M]")).astype(int)
        steps = spans / self.size
        whole = np.round(steps)
        is_near = np.abs(steps - whole) <= (JITTER if self.unit in ("number", "second") else 0)
        return np.where(is_near & (whole > 0), whole, steps)

    def advance(self, stamps: Array, steps: Array) -> Array:
        """The stamps that lie so many steps later."""
        if self.unit == "number":
            return stamps + steps * self.size
        days = stamps.astype("M8[D]")
        if self.unit == "second":
            later = stamps + np.round(steps * self.size * 1e6).astype("m8[us]")
            return (
                later.astype(stamps.dtype) if (later.astype(stamps.dtype) == later).all() else later
            )
        if self.unit == "business day":
            return np.busday_offset(days, steps, roll="backward") + (stamps - days)
        months = days.astype("M8[M]")
        later = months + steps * int(self.size) * _ONE_MONTH
        end = (later + _ONE_MONTH).astype("M8[D]") - _ONE_DAY
        day = end if self.unit == "month end" else np.minimum(later + (days - months), end)
        return day + (stamps - days)

    def after(self, stamps: Array, count: int) -> Array:
        """The ``count`` stamps that follow a series."""
        return self.advance(stamps[-1:], np.arange(1, count + 1))

    def fault(self, earlier: Any, later: Any) -> str:
        """In words, why one stamp does not follow on another."""
        steps = self.between(np.array([earlier, later]))[0]
        before, stamp = (_spelt(each) for each in (earlier, later))
        if earlier == later:
            return f"the time stamp {stamp} is repeated."
        if steps > 1 and steps.is_integer():
            return f"there is a gap from {before} to {stamp}, where the step is {self}."
        return f"{stamp} follows {before}, which does not fit the step of {self}."

    def check(self, stamps: Array, subject: str = "The series") -> None:
        """Refuse a series with a gap, or with a stamp that is repeated or out of step."""
        for row in np.flatnonzero(self.between(stamps) != 1)[:1]:
            raise DataError(f"{subject}, row {row + 2}: {self.fault(*stamps[row : row + 2])}")

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.size:g}"
        unit, size = self.unit.removesuffix(" end"), self.size
        for name, length in _LARGER_UNITS.get(unit, {}).items():
            if size % length == 0:
                unit, size = name, size // length
                break
        return f"{size:g} {unit}{'s' * (size != 1)}"


def _span_a_weekend(days: Array, is_inner: Array) -> bool:
    weekend_days = np.diff(days).astype(int) - np.busday_count(days[:-1], days[1:])
    return bool(weekend_days[is_inner[:-1]].any())


def _spelt(stamp: Any) -> str:
    is_date = isinstance(stamp, np.datetime64)
    return str(np.datetime_as_string(stamp, "auto") if is_date else stamp)
