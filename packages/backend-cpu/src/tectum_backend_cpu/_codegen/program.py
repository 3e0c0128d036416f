"""Renders a whole schedule: a function for each part, which hands its phases to the threads."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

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
from tectum_backend_cpu._codegen.operations import packed_matrix
from tectum_backend_cpu._ir import Module, Var
from tectum_backend_cpu._memory import Frame, Home, Memory
from tectum_backend_cpu._runtime.products import Tiling
from tectum_backend_cpu._target import Target, flushing_denormals

WORK_PER_TASK = 60_000
"""Vector instructions that repay handing a task to another core."""
_MEMORY_COST = 6


class Rendering:
    """The IR of a schedule, with what its caller has to know."""

    def __init__(self, schedule: Schedule, target: Target, bits: int) -> None:
        self.tiling = Tiling.of(target, bits)
        self.memory, self.frame = Memory(schedule, self.tiling), Frame()
        self.splits_shared_work = False
        self.work: Counter[Axis] = Counter()
        """Roughly how many vector instructions each row along an axis takes."""
        self._module, self._packs = Module(), dict[Hashable, Home]()
        for index, phases in enumerate(schedule.parts):
            driver = self._context(f"part{index}")
            with flushing_denormals(driver.f, target):
                for position, phase in enumerate(phases):
                    self._phase(phase, driver, is_first=position == 0)
        self.source = str(self._module)

    def _context(self, name: str) -> Context:
        return Context(self._module.function(name, 3), self.frame, self.memory, self._packs)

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
            if context is driver:
                emit_stage(stage, Span(context, context.f.integer(rows)))
            elif rows > 1:
                first, last = context.share(rows)
                emit_stage(stage, Span(context, last, first))
            else:
                emit_stage(stage, Span(context, context.f.integer(1), splits_columns=True))

        self._run_shared(driver, emit, rows * self._cost(stage) * _can_split(stage))

    def _pack(self, stages: Sequence[Stage], driver: Context) -> None:
        jobs, work = [], 0
        for stage in stages:
            key = isinstance(stage, Operation) and packed_matrix(stage)
            if isinstance(stage, Operation) and key and key not in self._packs:
                size = self.tiling.packed_size(stage.sources[0].shape.width, stage.node.width)
                self._packs[key] = self.memory.reserve("shared", size)
                jobs.append(stage)
                work += _MEMORY_COST * 2 * size // self.tiling.lanes
        self._run_shared(driver, lambda context: _emit_packs(jobs, context), work)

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


def _emit_packs(stages: Iterable[Operation], context: Context) -> None:
    for stage in stages:
        x, matrix, *_ = stage.sources
        source = context.base(matrix.buffer) + matrix.offset, context.memory.row_stride(matrix)
        form = x.shape.width, stage.node.width, stage.node.attr
        packed = context.at(context.packs[packed_matrix(stage)])
        context.f.invoke(context.word("pack"), *source, *form, packed, context.task, context.tasks)
