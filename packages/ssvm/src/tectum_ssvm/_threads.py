"""Spreads work that releases the GIL over the cores."""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tectum import thread_limit

Result = TypeVar("Result")

_CHUNKS_PER_THREAD = 2


def in_chunks(function: Callable[[int, int], Result], count: int, least: int = 8) -> list[Result]:
    """Call ``function(start, stop)`` on pieces of ``range(count)``, of ``least`` items or more.

    The results come in order. Where the cuts fall depends on the number of threads, so joining the
    results, unlike adding them up, gives the same answer on every machine.
    """
    threads = thread_limit()
    chunks = min(threads * _CHUNKS_PER_THREAD, count // least)
    if threads == 1 or chunks < 2:
        return [function(0, count)]
    cuts = [count * chunk // chunks for chunk in range(chunks + 1)]
    pool = _pool(threads, os.getpid())
    return list(pool.map(lambda span: function(*span), itertools.pairwise(cuts)))


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, so each process gets its own pool."""
    return ThreadPoolExecutor(threads, "tectum-ssvm")
