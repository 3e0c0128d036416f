"""The array operations that the interpreter needs, in NumPy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tectum._graph.value import Array, Op


def _sigmoid(x: Array) -> Any:
    return np.exp(-np.logaddexp(0, -x))


class Operations:
    """Subclass this to interpret graphs with another array library.

    Beyond these, arrays need only NumPy's indexing, ``@``, ``reshape``, ``swapaxes`` and ``sum``.
    """

    pointwise: Mapping[Op, Callable[..., Any]] = {
        Op.COPY: np.asarray,
        Op.ADD: np.add,
        Op.SUB: np.subtract,
        Op.MUL: np.multiply,
        Op.DIV: np.divide,
        Op.NEG: np.negative,
        Op.MAX: np.maximum,
        Op.MIN: np.minimum,
        Op.LESS: np.less,
        Op.LESS_EQUAL: np.less_equal,
        Op.EQUAL: np.equal,
        Op.WHERE: np.where,
        Op.ABS: np.abs,
        Op.FLOOR: np.floor,
        Op.SQRT: np.sqrt,
        Op.EXP: np.exp,
        Op.LOG: np.log,
        Op.SIN: np.sin,
        Op.COS: np.cos,
        Op.TANH: np.tanh,
        Op.SIGMOID: _sigmoid,
        Op.SOFTPLUS: lambda x: np.logaddexp(0, x),
    }

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def floats(self, data: Any) -> Any:
        """Host data, or one of the library's own arrays, in the program's precision."""
        return np.asarray(data, self.dtype)

    def to_numpy(self, array: Any) -> Array:
        return np.asarray(array)

    def zeros(self, shape: tuple[int, ...]) -> Any:
        return np.zeros(shape, self.dtype)

    def broadcast(self, array: Any, shape: tuple[int, ...]) -> Any:
        return np.broadcast_to(array, shape)

    def concat(self, arrays: Sequence[Any]) -> Any:
        """Join along the last axis."""
        return np.concatenate(arrays, axis=-1)

    def max(self, array: Any) -> Any:
        """Reduce the last axis."""
        return array.max(axis=-1)

    def add_rows(self, target: Any, index: Array, rows: Any) -> None:
        """``target[index] += rows``, counting an index as often as it occurs."""
        np.add.at(target, index, rows)
