"""Constructors of the nodes that rearrange or sum. They trust their arguments: ``ops`` checks."""

from collections.abc import Sequence

from tectum._graph.value import (
    BATCH,
    SHARED,
    Axis,
    Counter,
    Op,
    Shape,
    Value,
    broadcast,
    common_axis,
)


def concat(parts: Sequence[Value]) -> Value:
    axis, rows = common_axis(*parts), parts[0].shape.rows
    args = tuple(broadcast(part, part.shape._replace(axis=axis)) for part in parts)
    return Value(Op.CONCAT, args, Shape(axis, sum(part.width for part in parts), rows))


def reshape(x: Value, rows: int) -> Value:
    if rows == x.shape.rows:
        return x
    return Value(Op.RESHAPE, (x,), Shape(x.axis, x.shape.size // rows, rows))


def repeat(x: Value, width: int) -> Value:
    shape = x.shape._replace(width=width)
    return broadcast(x, shape) if x.width in (1, width) else Value(Op.REPEAT, (x,), shape)


def reduce_blocks(op: Op, x: Value, blocks: int) -> Value:
    return x if blocks == x.width else Value(op, (x,), x.shape._replace(width=blocks))


def total(x: Value, axis: Axis, rows: int = 1) -> Value:
    shape = Shape(axis, x.width, rows)
    return x if shape == x.shape else Value(Op.TOTAL, (x,), shape)


def outer(left: Value, right: Value) -> Value:
    return Value(Op.OUTER, (left, right), Shape(SHARED, right.width, left.width))


def lookup(index: Value, table: Value) -> Value:
    axis = common_axis(index, table)
    return Value(Op.LOOKUP, (broadcast(index, Shape(axis, 1)), table), Shape(axis, table.width))


def last(x: Value, *, reverse: bool = False) -> Value:
    return Value(Op.LAST, (x,), x.shape._replace(axis=BATCH), reverse)


def flip(x: Value, along: int) -> Value:
    return Value(Op.FLIP, (x,), x.shape, along)


def position(axis: Axis, *, from_end: bool = False, along: int | None = None) -> Value:
    return Value(Op.POSITION, (), Shape(axis, 1), Counter(from_end, along))
