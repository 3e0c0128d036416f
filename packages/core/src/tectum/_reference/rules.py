"""What each operation means. Every array here has the shape (places, matrix rows, width)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tectum._backend import Batch, index_error
from tectum._graph.noise import NOISE_BITS, noise, noise_key
from tectum._graph.value import BATCH, Array, Op, Value
from tectum._reference.operations import Operations


@dataclass(frozen=True)
class Places:
    """The places along an axis that are being computed: one entry in each array for each."""

    xp: Operations
    batch: Batch
    owner: Array
    """Which of the chosen examples."""
    example: Array
    step: Array
    length: Array
    row: Array
    """Where it lies in an argument or result."""

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, index: Array) -> "Places":
        fields = "owner", "example", "step", "length", "row"
        return replace(self, **{field: getattr(self, field)[index] for field in fields})

    def stride(self, along: int | None) -> int:
        return 1 if along is None else math.prod(self.batch.layout.grid[along + 1 :])

    def coordinate(self, along: int | None, from_end: bool) -> Array:
        size = self.length if along is None else self.batch.layout.grid[along]
        index: Array = self.step // self.stride(along) % size
        return size - 1 - index if from_end else index


Rule = Callable[..., Any]
RULES: dict[Op, Rule] = {}


def rule(op: Op) -> Callable[[Rule], Rule]:
    return lambda function: RULES.setdefault(op, function)


@rule(Op.CONSTANT)
@rule(Op.TABLE)
def constant(node: Value, at: Places) -> Any:
    return at.xp.floats(node.attr).reshape(1, node.shape.rows, node.width)


@rule(Op.POSITION)
def position(node: Value, at: Places) -> Any:
    return at.xp.floats(at.coordinate(node.attr.along, node.attr.from_end))[:, None, None]


@rule(Op.UNIFORM)
def uniform(node: Value, at: Places) -> Any:
    seed = np.array([at.batch.seed], np.uint32)
    key = noise_key(seed, node.attr, at.example.astype(np.uint32), at.step.astype(np.uint32))
    bits = noise(key[:, None, None], np.arange(node.width, dtype=np.uint32))
    return at.xp.floats(bits / 2**NOISE_BITS)


@rule(Op.SLICE)
def columns(node: Value, at: Places, x: Any) -> Any:
    return x[..., node.attr : node.attr + node.width]


@rule(Op.CONCAT)
def concat(node: Value, at: Places, *parts: Any) -> Any:
    return at.xp.concat(parts)


@rule(Op.RESHAPE)
def reshape(node: Value, at: Places, x: Any) -> Any:
    return x.reshape(len(x), node.shape.rows, node.width)


@rule(Op.REPEAT)
def repeat(node: Value, at: Places, x: Any) -> Any:
    return x[..., np.arange(node.width) // (node.width // x.shape[-1])]


def _blocks(node: Value, x: Any) -> Any:
    return x.reshape(*x.shape[:2], node.width, x.shape[2] // node.width)


@rule(Op.BLOCK_SUM)
def block_sum(node: Value, at: Places, x: Any) -> Any:
    return _blocks(node, x).sum(-1)


@rule(Op.BLOCK_MAX)
def block_max(node: Value, at: Places, x: Any) -> Any:
    return at.xp.max(_blocks(node, x))


def _table(x: Any) -> Any:
    return x.reshape(x.shape[0] * x.shape[1], x.shape[2])


@rule(Op.MATMUL)
def matmul(node: Value, at: Places, x: Any, matrix: Any) -> Any:
    matrix = matrix.swapaxes(1, 2) if node.attr else matrix
    if len(matrix) != 1:
        return x @ matrix
    return (_table(x) @ matrix[0]).reshape(*x.shape[:2], node.width)


@rule(Op.OUTER)
def outer(node: Value, at: Places, left: Any, right: Any) -> Any:
    return (_table(left).swapaxes(0, 1) @ _table(right))[None]


def _row_numbers(at: Places, index: Any, rows: int) -> Array:
    numbers = at.xp.to_numpy(index).reshape(-1)
    valid = (numbers >= 0) & (numbers < rows) & (numbers == np.floor(numbers))
    if not valid.all():
        raise index_error(numbers[valid.argmin()], rows)
    return numbers.astype(np.int64)


@rule(Op.LOOKUP)
def lookup(node: Value, at: Places, index: Any, table: Any) -> Any:
    return table[np.arange(len(table)), _row_numbers(at, index, table.shape[1])][:, None]


@rule(Op.SCATTER)
def scatter(node: Value, at: Places, index: Any, rows: Any) -> Any:
    table = at.xp.zeros((node.shape.rows, node.width))
    at.xp.add_rows(table, _row_numbers(at, index, len(table)), _table(rows))
    return table[None]


@rule(Op.TOTAL)
def total(node: Value, at: Places, x: Any) -> Any:
    if node.axis is not BATCH:
        return _table(x).sum(0)[None, None]
    sums = at.xp.zeros((int(np.sum(at.step == 0)), 1, node.width))
    at.xp.add_rows(sums, at.owner, x)
    return sums


@rule(Op.LAST)
def last(node: Value, at: Places, x: Any) -> Any:
    return x[np.flatnonzero(at.coordinate(None, from_end=not node.attr) == 0)]


@rule(Op.FLIP)
def flip(node: Value, at: Places, x: Any) -> Any:
    distance = at.coordinate(node.attr, from_end=True) - at.coordinate(node.attr, from_end=False)
    return x[np.arange(len(at)) + distance * at.stride(node.attr)]
