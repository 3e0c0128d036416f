"""How a template's features become the rows of a network's embedding."""

from typing import Any

import numpy as np

import tectum
from tectum import Array, Spec, SpecError

DEFAULT_UNITS = 32
LEAST_COUNT = 2
"""Rarer values count as unknown, and so train the rows that new words will get."""


def embed(numbers: Array, sizes: list[int], layers: Any) -> tuple[Array, list[Any]]:
    """Each feature's row (0 for a rare one), and the layers with an embedding of those first.

    The embedding may be left out, or lack its vocabulary. If it has one, the commonest fill it.
    """
    layers = [layers] if isinstance(layers, str | Spec | tectum.Layer) else list(layers)
    settings: dict[str, Any] = {"units": DEFAULT_UNITS}
    if layers and (first := _spec(layers[0])).name == "embedding":
        names = [name for name in ("vocabulary", "units") if name not in first.kwargs]
        if len(first.args) > len(names):
            raise SpecError(f"Write embedding(units) or embedding(vocabulary, units), not {first}.")
        settings |= {**dict(zip(names[::-1], first.args[::-1], strict=False)), **first.kwargs}
        del layers[0]
    counts = np.bincount(numbers[numbers >= 0], minlength=sum(sizes))
    unknown = len(sizes)
    room = settings.setdefault("vocabulary", unknown + int((counts >= LEAST_COUNT).sum()))
    if not isinstance(room, int) or room < unknown:
        raise SpecError(f"The embedding needs a vocabulary of {unknown} or more, not {room!r}.")
    kept = np.argsort(-counts, kind="stable")[: room - unknown]
    kept = kept[counts[kept] >= LEAST_COUNT]
    rows = np.zeros(len(counts), np.int32)
    rows[kept] = unknown + np.arange(len(kept))
    return rows, [str(Spec("embedding", (), settings)), *layers]


def look_up(numbers: Array, rows: Array) -> Array:
    """The embedding's input. Its first rows stand for each pattern's unknown value."""
    known = np.where(numbers >= 0, rows[numbers], 0)
    return np.where(known, known, np.arange(numbers.shape[1])).astype(np.float32)


def _spec(layer: Any) -> Spec:
    return Spec.parse(layer) if isinstance(layer, str | Spec) else tectum.layers.spec_of(layer)
