"""Calling a user's function on a population, whatever it raises."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tectum import Array, DataError
from tectum.settings import Flag, check, number

_PATIENCE = 100
"""A function that fails so many times before it first works is taken to be broken."""


@dataclass
class Evaluator:
    """Gives a value for each row, and NaN where the function raised."""

    function: Callable[..., Any]
    vectorized: bool
    n_jobs: int | None
    first_error: str = field(default="", init=False)
    """The traceback, as text, since an exception may not survive the trip from a worker."""
    _calls: int = field(default=0, init=False)
    _shape: tuple[int, ...] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        check(Flag, vectorized=self.vectorized)
        if self.n_jobs is not None:
            check(
                number("a whole number other than 0", lambda n: n and n % 1 == 0),
                n_jobs=self.n_jobs,
            )
        if self.vectorized and self.n_jobs not in (None, 1):
            raise DataError("A vectorized function gets one call, so leave out n_jobs.")

    def __call__(self, *arguments: Array) -> Array:
        self._calls += len(arguments[0])
        values, error = _attempt(self.function, arguments) if self.vectorized else (None, "")
        if error or not self.vectorized:
            values = self._one_by_one(arguments)
        values = np.array(values, dtype=float)
        if not np.isnan(values).all():
            self._shape = values.shape[1:]
        if self._shape is None and self._calls >= _PATIENCE:
            raise self.nothing_worked()
        return values

    def nothing_worked(self) -> DataError:
        cause = f" The first error was:\n{self.first_error}" if self.first_error else ""
        return DataError(f"None of {self._calls} evaluations gave a finite number.{cause}")

    def _one_by_one(self, arguments: tuple[Array, ...]) -> list[Array]:
        """This also finds which rows made a vectorised call raise."""
        rows = zip(*(a[:, None] if self.vectorized else a for a in arguments), strict=True)
        if self.n_jobs in (None, 1):
            outcomes = [_attempt(self.function, row) for row in rows]
        else:
            from joblib import Parallel, delayed

            outcomes = Parallel(self.n_jobs)(delayed(_attempt)(self.function, row) for row in rows)
        self.first_error = self.first_error or next((error for _, error in outcomes if error), "")
        results = [np.array(value, dtype=float).squeeze() for value, _ in outcomes]
        shapes = {result.shape for result in results if not np.isnan(result).all()}
        if len(shapes) > 1:
            raise DataError(f"The function returned arrays of several shapes: {sorted(shapes)}.")
        shape = shapes.pop() if shapes else self._shape or ()
        return [result if result.shape == shape else np.full(shape, np.nan) for result in results]


def _attempt(function: Callable[..., Any], arguments: tuple[Array, ...]) -> tuple[Any, str]:
    try:
        return function(*(argument.copy() for argument in arguments)), ""
    except Exception:
        return np.nan, traceback.format_exc()
