"""A network's parameters: one array, and a view of it for each name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tectum import Array, DataError, require_memory
from tectum_eqprop._energy import Declaration


class WeightStore:
    def __init__(
        self, declared: Mapping[str, Declaration], dtype: DTypeLike, seed: int | None
    ) -> None:
        self.shapes = {name: wanted.shape for name, wanted in declared.items()}
        count = sum(map(math.prod, self.shapes.values()))
        size = count * (8 + 3 * np.dtype(dtype).itemsize)  # drawn in float64, and then projected
        require_memory(size, f"A network of {count:,} parameters", "Use fewer units.")
        self.flat: Array = np.empty(count, dtype)
        rng, views = np.random.default_rng(seed), self.views()
        for name, (shape, init, _) in declared.items():
            views[name][...] = init(rng, shape) if callable(init) else init

    def views(self) -> dict[str, Array]:
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        pieces = zip(self.shapes.items(), np.split(self.flat, ends[:-1]), strict=True)
        return {name: piece.reshape(shape) for (name, shape), piece in pieces}

    def assign(self, weights: Mapping[str, Any] | Sequence[Any]) -> None:
        if not isinstance(weights, Mapping):
            matrices = [name for name, shape in self.shapes.items() if len(shape) == 2]
            if len(weights) != len(matrices):
                raise DataError(f"weights must list {', '.join(matrices)}, or name its arrays.")
            weights = dict(zip(matrices, weights, strict=True))
        for name, array in weights.items():
            if np.shape(array) != self.shapes.get(name) or not np.isfinite(array).all():
                raise DataError(
                    f"Cannot set {name} to an array of shape {np.shape(array)}. Weights must be "
                    f"finite, and their shapes are {self.shapes}."
                )
            self.views()[name][...] = array
