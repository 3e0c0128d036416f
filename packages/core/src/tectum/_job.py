"""What all the tasks of ``Workers`` have in common, in the form in which it travels."""

from __future__ import annotations

import functools
import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tectum._errors import TectumError
from tectum._graph.value import Array

Work = Callable[[Any], Any]
Spread = Callable[[Iterable[Any]], Iterator[Any]]
"""From tasks to their results."""


class Job:
    """Prepares itself in each thread, and is packed once however often it is sent."""

    def __init__(self, prepare: Callable[[], Work]) -> None:
        self._prepare, self._local = prepare, threading.local()
        self.key = uuid.uuid4().hex

    def __call__(self, task: Any) -> Any:
        if not hasattr(self._local, "work"):
            self._local.work = self._prepare()
        return self._local.work(task)

    @functools.cached_property
    def packed(self) -> bytes:
        """With the code of what ``__main__`` defines, which a worker could not import."""
        import joblib

        try:
            return pickle.dumps(joblib.wrap_non_picklable_objects(self._prepare, False))
        except (pickle.PicklingError, TypeError) as error:
            raise TectumError(f"This job cannot be sent to workers: {error}.") from error

    @classmethod
    def unpack(cls, packed: Any) -> Job:
        """It is loaded by the first task, through which any failure reaches the caller."""
        lock = threading.Lock()

        @functools.cache
        def load() -> Callable[[], Work]:
            return pickle.loads(packed)

        def prepare() -> Work:
            with lock:
                return load()()

        return cls(prepare)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.key, self._array)

    @functools.cached_property
    def _array(self) -> Array:
        """joblib writes a large array to shared memory once, and then sends only its name."""
        return np.frombuffer(self.packed, np.uint8)


_latest: dict[str, Job] = {}


def _received(key: str, packed: Any) -> Job:
    """A worker process keeps the last job that it was given."""
    if key not in _latest:
        _latest.clear()
        _latest[key] = Job.unpack(packed)
    return _latest[key]
