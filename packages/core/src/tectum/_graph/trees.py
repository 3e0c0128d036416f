"""Nests of tuples. Lists are not nests: a list of arrays is a ragged batch."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

_LEAF = "*"


def flatten(tree: Any) -> tuple[list[Any], Hashable]:
    """Split a nest into its leaves and its form. None is an empty nest."""
    leaves: list[Any] = []
    return leaves, _form(tree, leaves)


def _form(node: Any, leaves: list[Any]) -> Hashable:
    """No closure: one that calls itself would keep the arrays until garbage is collected."""
    if isinstance(node, tuple):
        return tuple([_form(child, leaves) for child in node])
    if node is None:
        return None
    leaves.append(node)
    return _LEAF


def unflatten(form: Hashable, leaves: Iterable[Any]) -> Any:
    return _fill(form, iter(leaves))


def _fill(form: Hashable, leaves: Iterator[Any]) -> Any:
    if isinstance(form, tuple):
        return tuple(_fill(child, leaves) for child in form)
    return None if form is None else next(leaves)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, form = flatten(tree)
    return unflatten(form, map(function, leaves))
