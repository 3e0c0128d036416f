"""Renders a whole schedule: a function for each part, which hands its phases to the threads."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from tectum.compiler import (
    Axis,
    Mode,
    Op,
    Operation,
    Phase,
    Pointwise,
    Schedule,
    Stage,
    stages_of,
)
from tectum_backend_cpu._codegen.context import Context, Span
from tectum_backend_cpu._codegen.examples import emit_examples, emit_stage
from tectum_backend_cpu._codegen.products import (
    emit_packs,
    emit_postponed,
    emit_slab,
    postponed_sums,
    slab_count,
)
from tectum_backend_cpu._ir import Module, Var
from tectum_backend_cpu._matrices import Matrices, is_huge, packed_matrix
from tectum_backend_cpu._memory import Frame, Memory
from tectum_backend_cpu._runtime.products import Tiling
from tectum_backend_cpu._target import Target, flushing_denormals

WORK_PER_TASK = 60_000
"""Vector instructions that repay handing a task to another core."""
_MEMORY_COST = 6
_BLOCK_ROWS = 12


class Rendering:
    """The IR of a schedule, with what its caller has to know."""

    def __init__(self, schedule: Schedule, target: Target, bits: int) -> None:
        self.tiling = Tiling.of(target, bits)
        self.memory, self.frame = Memory(schedule, self.tiling), Frame()
        self.splits_shared_work = any(map(is_huge, schedule.stages()))
        self.loops_over_huge_matrix = any(
            is_huge(stage) for loop in schedule.loops() for stage in loop.stages
        )
        self.work: Counter[Axis] = Counter()
        """Roughly how many vector instructions each row along an axis takes."""
        self._module, self._packed = Module(), set[Hashable]()
        self._matrices = Matrices(schedule, self.memory)
        for index, phases in enumerate(schedule.parts):
            driver = self._context(f"part{index}")
            with flushing_denormals(driver.f, target):
                for position, phase in enumerate(phases):
                    self._phase(phase, driver, is_first=position == 0)
        self.source = str(self._module)

    def _context(self, name: str) -> Context:
        return Context(self._module.function(name, 3), self.frame, self.memory, self._matrices)

    def _phase(self, phase: Phase, driver: Context, *, is_first: bool) -> None:
        # A repeated run has the same shared arguments, so what came from those alone still holds.
        f, may_skip = driver.f, driver.word("repeat").equals(0)
        if phase.is_shared:
            with f.when(may_skip | (not is_first)):
                for buffer in phase.sums:
                    driver.clear(driver.base(buffer), self.memory.size(buffer))
                for stage in stages_of([phase]):
                    self._pack([stage], driver)
                    self._shared_stage(stage, driver)
            return
        with f.when(may_skip | any(self.work.values())):
            self._pack(list(stages_of([phase])), driver)
        for stage in stages_of([phase]):
            self.work[stage.shape.axis] += self._cost(stage)
            if isinstance(stage, Operation) and stage in self._matrices.slabs:
                self.splits_shared_work = True
                with f.when(driver.is_thick ^ 1):
                    self._spread(driver, functools.partial(emit_slab, stage), slab_count(driver))
        self._spread(driver, lambda context: emit_examples(phase, context), driver.word("tasks"))

    def _spread(self, driver: Context, emit: Callable[[Context], None], tasks: Var) -> None:
        context = self._context(f"task{len(self._module)}")
        emit(context)
        function = driver.f.address_of(context.f)
        driver.f.invoke(driver.word("parallel"), driver.word("pool"), function, driver.frame, tasks)

    def _run_shared(self, driver: Context, emit: Callable[[Context], None], work: int) -> None:
        """The driver is itself called as the only task, so it can do small jobs in line."""
        if work < WORK_PER_TASK:
            emit(driver)
        else:
            self.splits_shared_work = True
            self._spread(driver, emit, driver.word("threads").at_most(2 * work // WORK_PER_TASK))

    def _shared_stage(self, stage: Stage, driver: Context) -> None:
        rows = stage.shape.rows

        def emit(context: Context) -> None:
            if rows > 1:
                _emit_matrix_rows(stage, context, *context.share(rows))
            else:
                one = context.f.integer(1)
                emit_stage(stage, Span(context, one, splits_columns=context is not driver))

        self._run_shared(driver, emit, rows * self._cost(stage) * _can_split(stage))

    def _pack(self, stages: Sequence[Stage], driver: Context) -> None:
        jobs = {
            key: stage
            for stage in stages
            if isinstance(stage, Operation) and (key := packed_matrix(stage))
            if key not in self._packed
        }
        self._packed.update(jobs)
        size = sum(stage.sources[1].shape.size for stage in jobs.values())
        work = size * 2 * _MEMORY_COST // self.tiling.lanes
        self._run_shared(driver, lambda context: emit_packs(jobs.values(), context), work)

    def _cost(self, stage: Stage) -> int:
        vectors = self.tiling.vectors(stage.shape.width)
        if isinstance(stage, Pointwise):
            accesses = len(stage.reads) + len(stage.writes)
            return vectors * (_MEMORY_COST * accesses + 2 * len(stage.nodes))
        is_product = stage.node.op in (Op.MATMUL, Op.OUTER)
        return vectors * (stage.sources[0].shape.width if is_product else 2 * _MEMORY_COST)


def _can_split(stage: Stage) -> bool:
    if isinstance(stage, Operation):
        return stage.shape.rows > 1 and stage.node.op is not Op.OUTER
    allowed = (Mode.STORE, Mode.ROW_SUM, Mode.ROW_MAX) if stage.shape.rows > 1 else (Mode.STORE,)
    return all(write.mode in allowed for write in stage.writes)


def _emit_matrix_rows(stage: Stage, context: Context, first: Var, last: Var) -> None:
    postponed = postponed_sums(stage, context)
    if not postponed:
        emit_stage(stage, Span(context, last, first))
        return
    with context.f.loop(first, last, _BLOCK_ROWS) as top:
        end = (top + _BLOCK_ROWS).at_most(last)
        with context.f.when(context.is_thick ^ 1):
            for buffer in postponed:
                # Every block goes to the first rows of this task's share, which so stay cached.
                out = context.first_sum(buffer) + first * context.memory.pitch(buffer)
                emit_postponed(buffer, context, top, end - top, out)
        emit_stage(stage, Span(context, end, top, sum_shift=first - top))
