"""``Workers`` under joblib's Dask backend, whose client it uses directly.

The backend itself would scatter large arguments. Dask cannot make those again, so they are lost
with the worker that holds them, and they are sent anew for every generation. A worker plugin stays
on the scheduler, which gives it once to each worker, a restarted one too.
"""

from __future__ import annotations

import asyncio
import collections
import contextlib
import functools
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import distributed

from tectum._errors import TectumError
from tectum._job import Job, Spread


class Cluster:
    def __init__(self, backend: Any, jobs: int | None) -> None:
        self._backend, self._client = backend, backend.client
        self._most = jobs if jobs and jobs > 0 else None

    def slots(self) -> int:
        try:
            threads = self._backend.effective_n_jobs(-1)  # waits for a first worker
        except TimeoutError as error:
            raise TectumError(
                f"The scheduler at {self._client.scheduler.address} has no workers. "
                "Start some with `dask worker ADDRESS`."
            ) from error
        return max(1, min(threads, self._most or threads))

    @contextlib.contextmanager
    def working_on(self, job: Job) -> Iterator[Spread]:
        client, name = self._client, f"{_prefix(self._client.id)}{job.key}"
        delivery = _Delivery(job.packed)
        try:
            with _plain_errors(client):
                client.register_plugin(_Sweeper(), name="tectum")
                try:
                    client.register_plugin(delivery, name=name)
                except OSError:  # a worker died as it was being handed the job
                    client.register_plugin(delivery, name=name)
            yield functools.partial(self._map, name)
        finally:
            if client.status == "running":
                # If it never arrived or a worker has just died, there is nothing left to free.
                with contextlib.suppress(OSError, KeyError, ValueError):
                    client.unregister_worker_plugin(name)

    def _map(self, name: str, tasks: Iterable[Any]) -> Iterator[Any]:
        """Tasks are drawn as they are needed. Dask cancels a future that nobody holds."""
        client = self._client
        in_order: collections.deque[Any] = collections.deque()
        unfinished: Any = distributed.as_completed(loop=client.loop)  # type: ignore[no-untyped-call]
        with _plain_errors(client):
            for task in tasks:
                # In a partial, as Dask would search an argument for keys and calls.
                call = functools.partial(_do, name, task)
                in_order.append(client.submit(call, pure=False, **self._backend.submit_kwargs))
                unfinished.add(in_order[-1])
                while unfinished.count() >= (self._most or self._queue_length()):
                    next(unfinished)
                while in_order and in_order[0].done():
                    yield in_order.popleft().result()
            while in_order:
                yield in_order.popleft().result()

    def _queue_length(self) -> int:
        """Long enough to keep all workers busy, and to tell an adaptive cluster to grow."""
        return 4 * max(1, sum(self._client.nthreads().values()))


@contextlib.contextmanager
def _plain_errors(client: distributed.Client) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise TectumError(f"The cluster lacks a package: {error}. Install it there.") from error
    except distributed.KilledWorker as error:
        raise TectumError(
            f"One task has ended {error.allowed_failures + 1} workers in turn, so it was given up. "
            "They may have too little memory for it: see their logs."
        ) from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise  # the task's own
        raise TectumError(f"The cluster dropped the work: {error}") from error


def is_in_worker() -> bool:
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True


def _prefix(client: str) -> str:
    return f"tectum-{client}-"


def _do(name: str, task: Any) -> Any:
    delivery: Any = distributed.get_worker().plugins[name]
    return delivery.job(task)


class _Delivery(distributed.WorkerPlugin):
    def __init__(self, packed: bytes) -> None:
        self._packed = packed

    def setup(self, worker: distributed.Worker) -> None:
        self.job = Job.unpack(self._packed)


class _Sweeper(distributed.SchedulerPlugin):
    """Frees the jobs of a client that was killed before it could."""

    idempotent = True

    def __init__(self) -> None:
        self._sweeps: set[asyncio.Task[Any]] = set()

    def remove_client(self, scheduler: distributed.Scheduler, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith(_prefix(client)):
                sweep = asyncio.create_task(scheduler.unregister_worker_plugin(None, name))
                self._sweeps.add(sweep)  # the event loop holds a task only weakly
                sweep.add_done_callback(self._sweeps.discard)
