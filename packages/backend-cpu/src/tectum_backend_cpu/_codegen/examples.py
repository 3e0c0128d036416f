"""Renders a phase over examples: a task's groups, each group's sweeps, each sweep's chunks."""

import contextlib
from dataclasses import replace

from tectum.compiler import (
    BATCH,
    SEQUENCE,
    Axis,
    Lifetime,
    Loop,
    Phase,
    Place,
    Pointwise,
    Stage,
    Sweep,
    stages_of,
)
from tectum_backend_cpu._codegen.context import Context, Group, Span, Steps
from tectum_backend_cpu._codegen.operations import EMITTERS
from tectum_backend_cpu._codegen.pointwise import emit_pointwise
from tectum_backend_cpu._ir import I64, Cell, Var
from tectum_backend_cpu._runtime.chunks import CHUNK_WORDS, Chunk


def emit_stage(stage: Stage, span: Span) -> None:
    with span.context.f.separable():
        if isinstance(stage, Pointwise):
            emit_pointwise(stage, span)
        else:
            EMITTERS[stage.node.op](stage, span)


def emit_examples(phase: Phase, context: Context) -> None:
    """Examples are sorted by length and dealt to the tasks in turn, which evens out the work."""
    f, most = context.f, context.memory.group_rows
    for buffer in phase.sums:
        if flags := context.matrices.touched.get(buffer):
            context.clear(context.at(flags), buffer.shape.rows)
            continue
        with f.separable(), f.when(context.is_thick | (buffer not in context.matrices.postponed)):
            context.clear(context.base(buffer), context.memory.size(buffer))
    count = (context.word("count") + context.tasks - 1 - context.task) // context.tasks
    groups = ((count + most - 1) // most).at_least(1)
    even_size = (count + groups - 1) // groups
    axes = dict.fromkeys(s.shape.axis for s in stages_of([phase]) if s.shape.axis.has_steps)
    before = {axis: Cell(f.integer(0)) for axis in axes}
    examples, order = f.array(I64, most), context.data("order").pointer(I64)
    with f.loop(0, count, even_size) as first:
        size = (count - first).at_most(even_size)
        with f.loop(0, size) as slot:
            examples[slot] = order[(first + slot) * context.tasks + context.task]
        group = Group(size, examples, {BATCH: first} | {a: c.value for a, c in before.items()})
        span = Span(context, size, group=group)
        steps = {axis: _steps(span, axis) for axis in axes}
        for item in phase.items:
            if isinstance(item, Sweep):
                with f.separable():
                    _emit_sweep(item, replace(span, steps=steps[item.axis]))
            else:
                emit_stage(item, span)
        for axis, cell in before.items():
            cell.value += steps[axis].rows


def _steps(span: Span, axis: Axis) -> Steps:
    context, f = span.context, span.context.f
    starts, lengths = (f.array(I64, context.memory.group_rows) for _ in range(2))
    rows = Cell(f.integer(0))
    with span.rows() as row:
        example = span.example(row)
        if axis is SEQUENCE:
            start, length = (
                context.data(key).pointer(I64)[example] for key in ("starts", "lengths")
            )
        else:
            length = context.word(axis)
            start = example * length
        starts[row.slot], lengths[row.slot] = start, length
        rows.value += length
    return Steps(starts, lengths, rows.value)


def _emit_sweep(sweep: Sweep, group: Span) -> None:
    assert group.steps
    context, f, memory = group.context, group.context.f, group.context.memory
    for buffer in sweep.sums:
        with group.rows() as row:
            context.clear(group.address(Place(buffer, buffer.shape), row), memory.pitch(buffer))
    for stage in sweep.setup:
        emit_stage(stage, group)
    tables = f.array(I64, CHUNK_WORDS)
    chunk, rows_done = Chunk.at(tables), Cell(f.integer(0))
    chunk.totals[1] = 0
    with f.forever() as finished:
        turn = chunk.totals[1]
        arguments = tables, group.steps.lengths, group.count, sweep.reverse, memory.chunk_rows
        steps = f.invoke(context.word("next_chunk"), *arguments)
        f.jump_if(steps.equals(0), finished)
        rows = chunk.totals[0]
        origin = group.steps.rows - rows_done.value - rows if sweep.reverse else rows_done.value
        rows_done.value += rows
        whole = replace(
            group,
            count=rows,
            locate=lambda index: (chunk.row_slot[index], chunk.row_step[index]),
            origins=_origins(f.integer(0), origin),
        )
        for item in sweep.items:
            if not isinstance(item, Loop):
                emit_stage(item, whole)
                continue
            halt = sweep.halt if item is sweep.items[-1] else None
            with contextlib.nullcontext() if halt else f.separable(), f.loop(0, steps) as k:
                span = _step_span(group, chunk, k, origin, turn)
                for inner in item.stages:
                    emit_stage(inner, span)
                if halt:
                    f.jump_if(_all_halted(halt, group, span), finished)


def _origins(in_chunk: Var, chunk_origin: Var) -> dict[Lifetime, Var]:
    in_sequence = chunk_origin + in_chunk
    rows = in_chunk.like(0), in_chunk, in_sequence, in_sequence
    return dict(zip(Lifetime, rows, strict=True))


def _step_span(group: Span, chunk: Chunk, k: Var, origin: Var, turn: Var) -> Span:
    step = chunk.step[k]
    return replace(
        group,
        count=chunk.live[k],
        locate=lambda index: (index, step),
        origins=_origins(chunk.first_row[k], origin),
        turn=turn + k,
    )


def _all_halted(flag: Place, group: Span, span: Span) -> Var:
    halted = Cell(span.context.f.integer(0))
    with span.rows() as row:
        halted.value += span.address(flag, row, writing=True)[0].differs(0).choose(1, 0)
    return halted.value.equals(group.count)
