"""Renders the stages that are not pointwise."""

import functools
import operator
from collections.abc import Callable

from tectum.compiler import SHARED, Op, Operation, Place, is_shared_product
from tectum_backend_cpu._codegen.context import Row, Span
from tectum_backend_cpu._codegen.pointwise import Reduction, lanes_for, maximum
from tectum_backend_cpu._codegen.products import emit_outer, emit_product
from tectum_backend_cpu._ir import F64, I64, Cell, Pointer, Var

Emitter = Callable[[Operation, Span], None]
EMITTERS: dict[Op, Emitter] = {Op.OUTER: emit_outer}
_NARROW_BLOCK = 4


def emits(op: Op) -> Callable[[Emitter], Emitter]:
    return lambda emitter: EMITTERS.setdefault(op, emitter)


@emits(Op.MATMUL)
def matmul(stage: Operation, span: Span) -> None:
    if is_shared_product(stage):
        emit_product(stage, span)
        return
    with span.rows() as row:
        _matmul_of_own_matrix(stage, span, row)


def _matmul_of_own_matrix(stage: Operation, span: Span, row: Row) -> None:
    context, f, matrix = span.context, span.context.f, stage.sources[1]
    x, weights, out = (span.address(place, row) for place in (*stage.sources, stage.target))
    height, width = matrix.shape.rows, matrix.shape.width
    lanes = lanes_for(width, span)

    def combine_rows(column: Var, mask: Var | None) -> None:
        total = Cell(f.constant(context.element.times(lanes), 0))
        with f.loop(0, height) as k:
            line = context.load(matrix, weights + k * width + column, lanes, mask)
            total.value = x[k].splat(lanes).fma(line, total.value)
        context.store(total.value, stage.target, out + column, mask)

    def dot_with_row(k: Var) -> Var:
        total = Reduction(span, lanes, is_max=False)

        def include(column: Var, mask: Var | None) -> None:
            line = context.load(matrix, weights + k * width + column, lanes, mask)
            total.include((x + column).load(lanes) * line, mask)

        context.columns(width, lanes, include)
        return total.result()

    if stage.node.attr:
        with f.loop(0, height) as k:
            out[k] = dot_with_row(k)
    else:
        context.columns(width, lanes, combine_rows)


def _copy_row(span: Span, source: Place, start: Pointer, target: Place, out: Pointer) -> None:
    context, lanes = span.context, lanes_for(target.shape.width, span)

    def copy(column: Var, mask: Var | None) -> None:
        context.store(context.load(source, start + column, lanes, mask), target, out + column, mask)

    context.columns(target.shape.width, lanes, copy)


def _checked_index(span: Span, index: Place, row: Row, rows: int) -> Var:
    """A bad index is reported through the frame, and meanwhile stands for row 0."""
    context, number = span.context, span.address(index, row)[0].cast("fpext", F64)
    valid = (number >= 0) & (number < rows) & number.equals(number.apply("floor"))
    with context.f.when(valid ^ 1):
        context.set_word("bad index", number.cast("bitcast", I64))
        context.set_word("bad table", context.f.integer(rows))
    return valid.choose(number, 0).cast("fptosi", I64)


@emits(Op.LOOKUP)
def lookup(stage: Operation, span: Span) -> None:
    index, table = stage.sources
    with span.rows() as row:
        chosen = _checked_index(span, index, row, table.shape.rows)
        is_shared = table.shape.axis is SHARED
        top = (
            span.context.base(table.buffer) + table.offset
            if is_shared
            else span.address(table, row)
        )
        start = top + chosen * span.context.memory.row_stride(table)
        _copy_row(span, table, start, stage.target, span.address(stage.target, row))


@emits(Op.SCATTER)
def scatter(stage: Operation, span: Span) -> None:
    context, (index, addend), table = span.context, stage.sources, stage.target.buffer
    lanes = lanes_for(table.shape.width, span)
    with span.rows() as row:
        chosen = _checked_index(span, index, row, table.shape.rows)
        source = span.address(addend, row)
        out = context.base(table) + chosen * context.memory.pitch(table)
        if home := context.matrices.touched.get(table):
            flags = context.at(home)
            with context.f.when(flags[chosen].equals(0)):
                flags[chosen] = context.f.constant(context.element, 1)
                context.clear(out, context.memory.pitch(table))

        def add(column: Var, mask: Var | None) -> None:
            more = context.load(addend, source + column, lanes, mask)
            (out + column).store((out + column).load(lanes) + more)

        context.columns(table.shape.width, lanes, add)


@emits(Op.FLIP)
def flip(stage: Operation, span: Span) -> None:
    assert span.group
    (source,), along = stage.sources, stage.node.attr
    with span.rows() as row:
        distance = span.coordinate(row, along, True) - span.coordinate(row, along, False)
        # All grids are the same size, so every step has a row for each example of the group.
        rows = distance * span.context.word(("grid stride", along)) * span.group.size
        start = span.address(source, row._replace(number=row.number + rows))
        _copy_row(span, source, start, stage.target, span.address(stage.target, row))


def _in_batches(span: Span, blocks: int, emit: Callable[[Var, int], None]) -> None:
    """Emit ``emit(first block, count)`` for a vector's worth of blocks at a time."""
    f, lanes = span.context.f, span.context.lanes
    whole = blocks - blocks % lanes
    if whole:
        with f.loop(0, whole, lanes) as first:
            emit(first, lanes)
    if blocks > whole:
        emit(f.integer(whole), blocks - whole)


@emits(Op.REPEAT)
def repeat(stage: Operation, span: Span) -> None:
    context, blocks, lanes = span.context, stage.sources[0].shape.width, span.context.lanes
    size = stage.node.width // blocks
    with span.rows() as row:
        source, out = span.address(stage.sources[0], row), span.address(stage.target, row)

        def spread(first: Var, count: int) -> None:
            picks = [column // size for column in range(count * size)]
            (out + first * size).store((source + first).load(count).shuffle(picks))

        if size < lanes:
            _in_batches(span, blocks, spread)
            return
        with context.f.loop(0, blocks) as block:
            value, start = source[block].splat(lanes), out + block * size
            context.columns(size, lanes, lambda column, mask: (start + column).store(value, mask))


@emits(Op.BLOCK_SUM)
@emits(Op.BLOCK_MAX)
def reduce_blocks(stage: Operation, span: Span) -> None:
    context, (place,), blocks = span.context, stage.sources, stage.node.width
    size, is_max = place.shape.width // blocks, stage.node.op is Op.BLOCK_MAX
    lanes = lanes_for(size, span)
    with span.rows() as row:
        source, out = span.address(place, row), span.address(stage.target, row)

        def across_blocks(first: Var, count: int) -> None:
            run = (source + first * size).load(count * size)
            columns = [run.shuffle(range(k, count * size, size)) for k in range(size)]
            (out + first).store(functools.reduce(maximum if is_max else operator.add, columns))

        if size <= _NARROW_BLOCK:
            _in_batches(span, blocks, across_blocks)
            return
        with context.f.loop(0, blocks) as block:
            total, start = Reduction(span, lanes, is_max=is_max), source + block * size

            def include(column: Var, mask: Var | None) -> None:
                total.include(context.load(place, start + column, lanes, mask), mask)

            context.columns(size, lanes, include)
            out[block] = total.result()
