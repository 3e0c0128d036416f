"""Renders the stages that are neither pointwise nor cuBLAS's: each gives one column's value."""

import math
from collections.abc import Callable

from tectum.compiler import Op, Operation, Pointwise, Stage
from tectum_backend_cupy._codegen.pointwise import emit_pointwise, literal
from tectum_backend_cupy._codegen.site import HERE, Site, coordinate
from tectum_backend_cupy._codegen.source import Integer
from tectum_backend_cupy._memory import pitch

Rule = Callable[[Operation, Site], str]
_RULES: dict[Op, Rule] = {}


def rule(op: Op) -> Callable[[Rule], Rule]:
    return lambda function: _RULES.setdefault(op, function)


def emit_stage(stage: Stage, site: Site) -> None:
    if isinstance(stage, Pointwise):
        emit_pointwise(stage, site)
        return
    with site.columns(stage.node.width):
        site.store(stage.target, _RULES[stage.node.op](stage, site))


def matrix_strides(product: Operation) -> tuple[int, int]:
    """From one term of a product's sum to the next, and from one column to the next."""
    down = pitch(product.sources[1])
    return (1, down) if product.node.attr else (down, 1)


@rule(Op.MATMUL)
def product_with_own_matrix(stage: Operation, site: Site) -> str:
    (x, matrix), (down, across) = stage.sources, matrix_strides(stage)
    weight = f"{site.top(matrix)}[k * {down} + column * {across}]"
    site.source.line("real sum = 0;")
    with site.source.block(f"for (i64 k = 0; k < {x.shape.width}; ++k)"):
        site.source.line(f"sum = fma({site.row(x)}[k], {weight}, sum);")
    return "sum"


@rule(Op.LOOKUP)
def lookup(stage: Operation, site: Site) -> str:
    index, table = stage.sources
    site.source.line(f"const i64 chosen = frame->checked(*{site.row(index)}, {table.shape.rows});")
    return f"{site.top(table)}[chosen * {pitch(table)} + column]"


@rule(Op.FLIP)
def flip(stage: Operation, site: Site) -> str:
    along = stage.node.attr
    distance = Integer(coordinate(along, True)) - Integer(coordinate(along, False))
    # All grids are the same size, so every step has a row for each example.
    mirrored = HERE._replace(number=HERE.number + distance * HERE.strides[along] * HERE.count)
    return f"{site.global_row(stage.sources[0], mirrored)}[column]"


@rule(Op.REPEAT)
def repeat(stage: Operation, site: Site) -> str:
    (x,) = stage.sources
    return f"{site.row(x)}[column / {stage.node.width // x.shape.width}]"


@rule(Op.BLOCK_SUM)
@rule(Op.BLOCK_MAX)
def reduce_blocks(stage: Operation, site: Site) -> str:
    (x,), is_max = stage.sources, stage.node.op is Op.BLOCK_MAX
    size, combine = x.shape.width // stage.node.width, "larger" if is_max else "add"
    site.source.line(f"real total = {literal(-math.inf if is_max else 0.0)};")
    with site.source.block(f"for (int k = 0; k < {size}; ++k)"):
        site.source.line(f"total = {combine}(total, {site.row(x)}[column * {size} + k]);")
    return "total"
