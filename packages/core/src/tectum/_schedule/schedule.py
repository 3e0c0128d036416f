"""The passes in order, and the last of them: how long each buffer has to live."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tectum._graph.program import Program
from tectum._graph.value import BATCH
from tectum._schedule.in_place import protect_arguments
from tectum._schedule.lower import lower
from tectum._schedule.order import order_phases
from tectum._schedule.plan import (
    Buffer,
    Lifetime,
    Loop,
    Mode,
    Phase,
    Pointwise,
    Role,
    Schedule,
    Stage,
    Sweep,
    stages_of,
)
from tectum._schedule.stages import StageBuilder
from tectum._schedule.tasks import TaskGraph


def schedule(program: Program) -> Schedule:
    """Plan a program for any machine with memory, products and fused pointwise work."""
    outputs = iter(lower(program.outputs))
    graph = TaskGraph(program.inputs, [[next(outputs) for _ in p.outputs] for p in program.parts])
    builder = StageBuilder(graph)
    parts = [
        [builder.phase(order) for order in order_phases([t for t in graph.tasks if t.part == part])]
        for part in range(len(program.parts))
    ]
    protect_arguments(parts[-1], program.in_place)
    phases = [phase for part in parts for phase in part]
    lifetimes = _lifetimes(phases)
    for sweep in (item for phase in phases for item in phase.items if isinstance(item, Sweep)):
        loop = sweep.items[-1]
        if isinstance(loop, Loop) and _leaves_only_final_states(sweep, loop, lifetimes):
            sweep.halt = builder.halts.get(loop)
    return Schedule(parts, lifetimes)


def _positions(phases: Sequence[Phase]) -> Iterator[tuple[Stage, tuple[object, object, object]]]:
    """Each stage with its loop, sweep and phase. One that it lacks is None."""
    for phase in phases:
        for item in phase.items:
            if not isinstance(item, Sweep):
                yield item, (None, None, phase)
                continue
            for inner in (*item.setup, *item.items):
                loop = inner if isinstance(inner, Loop) else None
                yield from ((stage, (loop, item, phase)) for stage in stages_of([inner]))


def _lifetimes(phases: Sequence[Phase]) -> dict[Buffer, Lifetime]:
    touched = defaultdict(set)
    for stage, position in _positions(phases):
        for place in (*stage.sources, *stage.targets):
            touched[place.buffer].add(position)
    lifetimes = {}
    for buffer, positions in touched.items():
        scopes = list(zip(Lifetime, zip(*positions, strict=True), strict=False))
        lifetimes[buffer] = next(
            (
                lifetime
                for lifetime, within in scopes[0 if buffer.shape.axis.has_steps else 2 :]
                if len(set(within)) == 1 and within[0] is not None
            ),
            Lifetime.CALL,
        )
    return lifetimes


def _leaves_only_final_states(
    sweep: Sweep, loop: Loop, lifetimes: Mapping[Buffer, Lifetime]
) -> bool:
    finals = {
        write.target.buffer
        for stage in loop.stages
        if isinstance(stage, Pointwise)
        for write in stage.writes
        if write.mode is Mode.STORE and write.target.shape.axis is BATCH
    }
    return all(
        buffer in finals
        or (buffer.role is not Role.RESULT and lifetimes[buffer] in (Lifetime.STEP, Lifetime.CHUNK))
        for stage in stages_of(sweep.items)
        for buffer in (target.buffer for target in stage.targets)
    )
