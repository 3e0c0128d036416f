"""Calling a user's function on a population, whatever it raises."""

import contextlib
import functools
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tectum import Array, BlackBox, DataError, Workers
from tectum.settings import Flag, Jobs, check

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
        check(Jobs | None, n_jobs=self.n_jobs)
        if self.vectorized and self.n_jobs not in (None, 1):
            raise DataError("A vectorized function gets one call, so leave out n_jobs.")
        # Not a method, which would take this object, and its workers, along to the workers.
        work = functools.partial(_attempt_each, self.function, self.vectorized)
        self._workers = Workers(lambda: work, 1 if self.vectorized else self.n_jobs)

    def close(self) -> None:
        self._workers.close()

    def __call__(self, *arguments: Array) -> Array:
        self._calls += len(arguments[0])
        values, error = _attempt(self.function, arguments) if self.vectorized else (None, "")
        if error or not self.vectorized:
            values = self._one_by_one(arguments)
        values = np.array(values, dtype=float)
        if self._shape != values.shape[1:] and not np.isnan(values).all():
            self._shape = values.shape[1:]
        if self._shape is None and self._calls >= _PATIENCE:
            raise self.nothing_worked()
        return values

    def nothing_worked(self) -> DataError:
        cause = f" The first error was:\n{self.first_error}" if self.first_error else ""
        return DataError(f"None of {self._calls} evaluations gave a finite number.{cause}")

    def _one_by_one(self, arguments: tuple[Array, ...]) -> list[Any]:
        """This also finds which rows made a vectorised call raise."""
        workers = self._workers
        if workers.are_used:
            shares = ([a[rows] for a in arguments] for rows in workers.shares(len(arguments[0])))
            outcomes = [outcome for share in workers.map(shares) for outcome in share]
        else:
            outcomes = _attempt_each(self.function, self.vectorized, arguments)
        self.first_error = self.first_error or next((error for _, error in outcomes if error), "")
        if not self._shape and all(isinstance(value, float) for value, _ in outcomes):
            return [value for value, _ in outcomes]
        results = [np.array(value, dtype=float).squeeze() for value, _ in outcomes]
        shapes = {result.shape for result in results if not np.isnan(result).all()}
        if len(shapes) > 1:
            raise DataError(f"The function returned arrays of several shapes: {sorted(shapes)}.")
        shape = shapes.pop() if shapes else self._shape or ()
        return [result if result.shape == shape else np.full(shape, np.nan) for result in results]


@contextlib.contextmanager
def shared_losses(problem: BlackBox) -> Iterator[Callable[[Array, tuple[int, ...]], Array]]:
    """A problem's ``losses``, taken from replicas of it if it offers them and there are workers."""
    replicate: Any = getattr(problem, "replicate", None)

    def prepare() -> Callable[[Any], Array]:
        replica = replicate()
        return lambda task: replica.losses(*task)

    def losses(population: Array, seed: tuple[int, ...]) -> Array:
        tasks = ((population[rows], seed) for rows in workers.shares(len(population)))
        return np.concatenate(list(workers.map(tasks)))

    with Workers(prepare, None if replicate else 1) as workers:
        yield losses if workers.are_used else problem.losses


def _attempt_each(
    function: Callable[..., Any], vectorized: bool, arguments: Sequence[Array]
) -> list[tuple[Any, str]]:
    places = (slice(at, at + 1) if vectorized else at for at in range(len(arguments[0])))
    return [_attempt(function, [argument[at] for argument in arguments]) for at in places]


def _attempt(function: Callable[..., Any], arguments: Sequence[Array]) -> tuple[Any, str]:
    try:
        return function(*[argument.copy() for argument in arguments]), ""
    except Exception:
        return np.nan, traceback.format_exc()
