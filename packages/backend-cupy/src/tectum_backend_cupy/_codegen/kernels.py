"""The kernels of a single stage. No sum uses atomics, so the bits of a result never vary."""

from tectum.compiler import SHARED, Mode, Op, Operation, Place, Pointwise, Shape, Stage
from tectum_backend_cupy._codegen.module import BLOCK, WARP, Launch, Module, team_for
from tectum_backend_cupy._codegen.operations import emit_stage
from tectum_backend_cupy._codegen.persistent import Persistent
from tectum_backend_cupy._codegen.pointwise import reduces
from tectum_backend_cupy._codegen.site import Site

_BUSY_THREADS = 2**16
"""Enough to fill a large GPU."""
_MOST_SLABS = 1024


def kernels_of(stage: Stage, module: Module) -> list[Launch]:
    if not stage.shape.width:  # a network may have no parameters
        return []
    if isinstance(stage, Operation):
        return [(_scatter if stage.node.op is Op.SCATTER else _by_element)(stage, module)]
    if stage.sums_rows:
        return _sum_rows(stage, module)
    if any(write.mode is Mode.ADD for write in stage.writes):
        return [Persistent([stage], module).emit()]
    return [(_by_row if reduces(stage) else _by_element)(stage, module)]


def _places(stage: Stage) -> list[Place]:
    return [*stage.sources, *stage.targets]


def _by_element(stage: Stage, module: Module) -> Launch:
    with module.kernel(stage.shape, _places(stage), stage.shape.width) as launch:
        module.source.line("const int column = rank;")
        module.locate_row(stage.shape.axis, "job")
        emit_stage(stage, Site(module.source, module.memory))
    return launch


def _by_row(stage: Stage, module: Module) -> Launch:
    is_alone = stage.shape.axis is SHARED and stage.shape.rows == 1
    team = team_for(stage.shape.width, 4 * BLOCK if is_alone else BLOCK)
    block = team if team > WARP else BLOCK
    with module.kernel(stage.shape, _places(stage), team, block=block) as launch:
        module.locate_row(stage.shape.axis, "job")
        emit_stage(stage, Site(module.source, module.memory, team))
    return launch


def _slabs(width: int) -> int:
    return max(1, min(_BUSY_THREADS // width, _MOST_SLABS))


def _sum_rows(stage: Pointwise, module: Module) -> list[Launch]:
    """Each slab of rows gives a partial sum, and a second kernel adds those up."""
    source, site, width = module.source, Site(module.source, module.memory), stage.shape.width
    slabs = _slabs(width)
    sums = {
        index: (module.memory.add(Shape(SHARED, width, slabs)), write.target)
        for index, write in enumerate(stage.writes)
        if write.mode is Mode.ADD
    }
    places = [*_places(stage), *(partials for partials, _ in sums.values())]
    with module.kernel(stage.shape, places, width, most_rows=slabs) as partial:
        source.line("const int column = rank;")
        source.line(f"real {', '.join(f'total{index} = 0' for index in sums)};")
        with source.block("for (i64 index = job; index < rows; index += jobs)"):
            module.locate_row(stage.shape.axis, "index")
            emit_stage(stage, site)
        for index, (partials, _) in sums.items():
            source.line(f"{site.top(partials)}[job * {width} + column] = total{index};")
    team = team_for(slabs, WARP)
    places = [place for pair in sums.values() for place in pair]
    with module.kernel(stage.shape, places, width * team, most_rows=1) as final:
        source.line(f"const int column = rank / {team};")
        for partials, target in sums.values():
            with source.block():
                source.line("real total = 0;")
                condition = f"slab < rows && slab < {slabs}"
                with source.block(f"for (i64 slab = rank % {team}; {condition}; slab += {team})"):
                    source.line(f"total += {site.top(partials)}[slab * {width} + column];")
                source.line(f"total = Team<{team}>::reduce<add>(total);")
                source.line(f"if (rank % {team} == 0) {site.top(target)}[column] += total;")
    return [partial, final]


def _scatter(stage: Operation, module: Module) -> Launch:
    """Each job reads every index, and adds up the rows of the table that fall to it."""
    source, site = module.source, Site(module.source, module.memory)
    (indices, addend), (_, width, height) = stage.sources, stage.target.shape
    jobs = min(_slabs(width), height)
    with (
        module.kernel(stage.shape, _places(stage), width, most_rows=jobs) as launch,
        source.block("for (i64 index = 0; index < rows; ++index)"),
    ):
        module.locate_row(stage.shape.axis, "index")
        source.line(f"const i64 chosen = frame->checked(*{site.row(indices)}, {height});")
        total = f"{site.top(stage.target)}[chosen * {width} + rank]"
        with source.block("if (unsigned(chosen) % unsigned(jobs) == job)"):
            source.line(f"{total} += {site.row(addend)}[rank];")
    return launch
