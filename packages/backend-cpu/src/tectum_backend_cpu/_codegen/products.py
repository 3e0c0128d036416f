"""Renders products as calls of the runtime's tiles."""

from collections.abc import Iterable
from typing import Any

from tectum.compiler import BATCH, Buffer, Operation, Stage
from tectum_backend_cpu._codegen.context import Context, Row, Span
from tectum_backend_cpu._ir import I64, Cell, Pointer, Var
from tectum_backend_cpu._matrices import MOST_SLABS, THIN_ROWS, is_huge, packed_matrix


def _matrix(stage: Operation, context: Context) -> tuple[Pointer, int]:
    matrix = stage.sources[1]
    return context.base(matrix.buffer) + matrix.offset, context.memory.row_stride(matrix)


def emit_packs(stages: Iterable[Operation], context: Context) -> None:
    for stage in stages:
        key = packed_matrix(stage)
        form = stage.sources[0].shape.width, stage.node.width, stage.node.attr
        is_always = key in context.matrices.always_packed
        with context.f.separable(), context.f.when(context.is_thick | is_always):
            packed, share = context.at(context.matrices.packs[key]), (context.task, context.tasks)
            context.f.invoke(context.word("pack"), *_matrix(stage, context), *form, packed, *share)


def slab_count(context: Context) -> Var:
    return context.word("threads").at_most(MOST_SLABS)


def emit_slab(stage: Operation, context: Context) -> None:
    """Multiply every example by this task's rows of the matrix."""
    f, (argument, operand, partials) = context.f, context.matrices.slabs[stage]
    first, last = context.share(argument.shape.width)
    count, order = context.word("count"), context.data("order").pointer(I64)
    start, copy = context.base(argument.buffer) + argument.offset, context.at(operand.home)
    with f.loop(0, count) as position, f.loop(first, last, context.lanes) as column:
        inside = f.first_lanes(last - column, context.lanes)
        source = start + order[position] * argument.buffer.shape.width + column
        (copy + position * operand.pitch + column).store(source.load(context.lanes, inside), inside)
    matrix, pitch = _matrix(stage, context)
    out = context.at(partials.home) + context.task * (THIN_ROWS * partials.pitch)
    sizes, left = (count, stage.node.width, last - first), (copy + first, operand.pitch)
    right = matrix + first * pitch, pitch
    f.invoke(
        context.word("multiply"), *sizes, *left, 0, 0, out, partials.pitch, *right, False, 0, 1
    )


def emit_product(stage: Operation, span: Span) -> None:
    context, has_slabs = span.context, stage in span.context.matrices.slabs
    with context.f.when(context.is_thick | (not has_slabs)):
        _multiply(stage, span)
    if has_slabs:
        with context.f.when(context.is_thick ^ 1), span.rows() as row:
            _add_up_slabs(stage, span, row)


def _add_up_slabs(stage: Operation, span: Span, row: Row) -> None:
    context, f, lanes = span.context, span.context.f, span.context.lanes
    home, pitch = context.matrices.slabs[stage].partials
    with f.loop(0, stage.node.width, lanes) as column:
        partial = context.at(home) + _position(span, row) * pitch + column
        total = Cell(partial.load(lanes))
        with f.loop(1, slab_count(context)) as slab:
            total.value += (partial + slab * (THIN_ROWS * pitch)).load(lanes)
        for addend in stage.sources[2:]:
            total.value += (span.address(addend, row) + column).load(lanes)
        (span.address(stage.target, row) + column).store(total.value)


def _position(span: Span, row: Row) -> Var:
    """Where an example comes among those of all tasks."""
    assert span.group
    return (span.group.before[BATCH] + row.slot) * span.context.tasks + span.context.task


def _invoke(name: str, stage: Operation, context: Context, *arguments: Any) -> None:
    """Call a product of the runtime. A task that is alone shares a large one out by columns."""
    f = context.f
    if not is_huge(stage):
        f.invoke(context.word(name), *arguments, 0, 1)
        return
    words = f.array(I64, len(arguments))
    for index, argument in enumerate(arguments):
        words[index] = argument.address() if isinstance(argument, Pointer) else f.integer(argument)
    tasks = context.tasks.equals(1).choose(slab_count(context), 1)
    function = context.word(f"{name}_task")
    f.invoke(context.word("parallel"), context.word("pool"), function, words, tasks)


def _multiply(stage: Operation, span: Span) -> None:
    context, (x, _, *addend) = span.context, stage.sources
    key = packed_matrix(stage)
    sizes = span.count - span.first, stage.node.width, x.shape.width
    start, start_stride = span.block(addend[0]) if addend else (None, 0)
    others = *span.block(x), start or 0, start_stride, *span.block(stage.target)
    is_packed = context.is_thick | (key in context.matrices.always_packed)
    matrix, pitch = _matrix(stage, context)
    address = is_packed.choose(context.at(context.matrices.packs[key]).address(), matrix.address())
    # What one step has read last is still in the cache, so the next step begins there.
    backwards = span.turn & 1 if span.turn is not None and is_huge(stage) else False
    right = address, is_packed.choose(0, pitch), backwards
    _invoke("multiply", stage, context, *sizes, *others, *right)


def emit_outer(stage: Operation, span: Span) -> None:
    context, f, target = span.context, span.context.f, stage.target.buffer
    gathered = context.matrices.postponed.get(target)
    (left, right), out = stage.sources, (context.base(target), context.memory.pitch(target))
    with f.when(context.is_thick | (gathered is None)):
        sizes = left.shape.width, right.shape.width, span.count
        _invoke("outer", stage, context, *sizes, *span.block(left), *span.block(right), *out, True)
    if gathered:
        with f.when(context.is_thick ^ 1), span.rows() as row:
            position = _position(span, row)
            for place, (home, pitch) in zip(stage.sources, gathered, strict=True):
                source, copy = span.address(place, row), context.at(home) + position * pitch
                with f.loop(0, place.shape.width, context.lanes) as column:
                    (copy + column).store((source + column).load(context.lanes))


def postponed_sums(stage: Stage, context: Context) -> list[Buffer]:
    return [place.buffer for place in stage.sources if place.buffer in context.matrices.postponed]


def emit_postponed(buffer: Buffer, context: Context, top: Var, rows: Var, out: Pointer) -> None:
    """Write some rows of a gradient that a thin call has put off."""
    left, right = context.matrices.postponed[buffer]
    operands = context.at(left.home) + top, left.pitch, context.at(right.home), right.pitch
    sizes = rows, buffer.shape.width, context.word("count")
    context.f.invoke(
        context.word("outer"), *sizes, *operands, out, context.memory.pitch(buffer), 0, 0, 1
    )
