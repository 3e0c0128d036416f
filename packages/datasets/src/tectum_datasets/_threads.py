"""Spreads work that releases the GIL over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tectum import thread_limit

Result = TypeVar("Result")


def in_threads(function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    """Each item's result, in order. A small file's one item is not worth a thread."""
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_limit()) as pool:
        return list(pool.map(function, items))
