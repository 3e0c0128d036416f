"""Independent tasks, on the workers that joblib is set to use."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any, Self

from tectum._errors import TectumError
from tectum._job import Job, Spread, Work
from tectum.settings import Jobs, check

Start = Callable[[Job], contextlib.AbstractContextManager[Spread]]


class Workers:
    """Does one job for many tasks: here, in other processes, or on a Dask cluster.

    ``prepare()`` returns the function that does a task, and each thread that works calls it once.
    So large data belong in ``prepare``, which goes to each worker once, and tasks should be small.
    ``jobs`` is joblib's ``n_jobs``. Left out, ``joblib.parallel_config`` decides.

    >>> squares = [n * n for n in range(1000)]
    >>> with Workers(lambda: squares.__getitem__) as workers:
    ...     list(workers.map([3, 12]))
    [9, 144]
    """

    def __init__(self, prepare: Callable[[], Work], jobs: int | None = None) -> None:
        check(Jobs | None, jobs=jobs)
        self._job, self._stack = Job(prepare), contextlib.ExitStack()
        count, self._start = _choose(jobs)
        self.count: int = count
        """How many tasks can run at once."""
        self.are_used: bool = self._start is not None
        """False if the tasks run in the caller's own thread."""
        self._spread: Spread | None = None

    def map(self, tasks: Iterable[Any]) -> Iterator[Any]:
        """Each task's result, in order. One whose Dask worker dies is done again."""
        if self._start is None:
            return map(self._job, tasks)
        self._spread = self._spread or self._stack.enter_context(self._start(self._job))
        return self._spread(tasks)

    def shares(self, size: int) -> list[slice]:
        """Cut so many rows into tasks: two for each worker, so that a slow one holds up less."""
        count = min(size, 2 * self.count)
        ends = [size * share // count for share in range(count + 1)]
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    def close(self) -> None:
        self._spread = None
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _choose(jobs: int | None) -> tuple[int, Start | None]:
    if jobs == 1:
        return 1, None
    import joblib

    backend, configured = joblib.parallel.get_active_backend()
    if type(backend).__name__ != "DaskDistributedBackend":
        count = joblib.effective_n_jobs(jobs)
        return count, functools.partial(_on_joblib, count) if count > 1 else None
    from tectum import _dask

    if _dask.is_in_worker():  # whose threads would all end up waiting for each other
        return 1, None
    cluster = _dask.Cluster(backend, jobs or configured)
    return cluster.slots(), cluster.working_on


@contextlib.contextmanager
def _on_joblib(count: int, job: Job) -> Iterator[Spread]:
    import joblib

    def spread(tasks: Iterable[Any]) -> Iterator[Any]:
        try:
            yield from parallel(map(joblib.delayed(job), tasks))
        except BrokenExecutor as error:
            raise TectumError(f"A worker process was lost. {error}") from error

    # Backends that are built on multiprocessing, as Ray's is, give their results only all at once.
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    with joblib.Parallel(count, return_as="generator" if streams else "list") as parallel:
        yield spread
