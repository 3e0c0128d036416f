"""Matrix products, in tiles whose sums stay in registers.

Strides are arguments, so these are compiled once and no program spends time compiling a product.
Columns come in whole vectors: the caller's rows are padded, and nobody reads the padding's result.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tectum_backend_cpu._ir import I32, I64, Cell, Function, Module, Pointer, Type, Var
from tectum_backend_cpu._target import Target

_MOST_ROWS = 10  # each row of a tile also takes a general register for its offset
_LINE_BYTES = 64
OUTER_DEPTH = 96
"""Rows that an outer product takes at a time, so that a panel of them stays in the first cache."""


class Tiling(NamedTuple):
    """The right-hand matrix is cut into panels, each ``panel`` vectors wide."""

    element: Type
    lanes: int
    panel: int
    registers: int

    @staticmethod
    def of(target: Target, bits: int) -> "Tiling":
        lanes = target.vector_bits // bits
        return Tiling(Type(True, bits), lanes, target.registers // 8, target.registers)

    def height(self, vectors: int) -> int:
        """As many rows as leave registers for a row of the panel and for one factor."""
        return min(_MOST_ROWS, (self.registers - vectors - 1) // vectors)

    def vectors(self, columns: int) -> int:
        return -(-columns // self.lanes)

    def packed_size(self, depth: int, columns: int) -> int:
        vectors = self.vectors(columns)
        pitch = min(vectors, self.panel)
        return -(-vectors // pitch) * pitch * self.vectors(depth) * self.lanes**2


def define_products(module: Module, tiling: Tiling) -> None:
    panel = _define_panel(module, tiling)
    for name, define in ("multiply", _define_multiply), ("outer", _define_outer):
        _define_task(module, f"{name}_task", define(module, tiling, panel))
    _define_pack(module, tiling)


def _define_task(module: Module, name: str, product: Function) -> None:
    """A product as the pool calls it, with its arguments in an array."""
    f = module.function(name, 3)
    words, task, tasks = f.args
    given = [words.pointer(I64)[index] for index in range(len(product.args) - 2)]
    f.invoke(product, *given, task, tasks)


def _share(padded: Var, pitch: Var | int, task: Var, tasks: Var) -> tuple[Var, Var]:
    """The columns of a task's panels."""
    f, first, last = padded.function, Cell(padded.like(0)), Cell(padded)
    with f.when(tasks > 1):  # dividing takes as long as a small product
        panels = (padded + pitch - 1) // pitch
        first.value = task * panels // tasks * pitch
        last.value = ((task + 1) * panels // tasks * pitch).at_most(padded)
    return first.value, last.value


def _define_panel(module: Module, tiling: Tiling) -> Function:
    """``out = start + a @ b`` for one panel of ``b``. ``start`` may be null."""
    f = module.function("panel", 13)
    rows, vectors, depth, a, a_row, a_step, b, b_step, start, start_row, out, out_row, ahead = (
        f.args
    )
    element = tiling.element
    for width in range(1, tiling.panel + 1):
        tallest = tiling.height(width)
        with f.when(vectors.equals(width)):
            done, warm = Cell(f.integer(0)), Cell(ahead)
            with f.forever() as finished:
                row = done.value
                left = rows - row
                f.jump_if(left <= 0, finished)
                # Two even tiles at the end beat a full one and a sliver.
                height = (left >= 2 * tallest).choose(tallest, (left + 1) >> 1)
                height = (left <= tallest).choose(left, height)
                done.value = row + height
                left_rows = a.pointer(element) + row * a_row
                for size in range(tallest, 0, -1):
                    with f.when(height.equals(size)):
                        factors = [left_rows + a_row * r for r in range(size)]
                        sums = _tile(tiling, width, depth, factors, a_step, b, b_step, warm)
                        with f.when(start.differs(0)):
                            for (r, v), cell in sums.items():
                                addend = start.pointer(element) + (row + r) * start_row
                                cell.value += (addend + v * tiling.lanes).load(tiling.lanes)
                        for (r, v), cell in sums.items():
                            target = out.pointer(element) + (row + r) * out_row
                            (target + v * tiling.lanes).store(cell.value)
            f.finish()
    return f


def _tile(
    tiling: Tiling,
    width: int,
    depth: Var,
    factors: Sequence[Pointer],
    a_step: Var,
    b: Var,
    b_step: Var,
    warm: Cell,
) -> dict[tuple[int, int], Cell]:
    f, lanes = depth.function, tiling.lanes
    zero = f.constant(tiling.element.times(lanes), 0)
    sums = {at: Cell(zero) for at in itertools.product(range(len(factors)), range(width))}
    with f.loop(0, depth) as k:
        b_row = b.pointer(tiling.element) + k * b_step
        right = [(b_row + v * lanes).load(lanes) for v in range(width)]
        if width == tiling.panel and len(factors) >= 4:
            # Meanwhile the next panel comes in from the last cache, a line for each row of this.
            read, second_cache, data = (f.constant(I32, n) for n in (0, 2, 1))
            f.perform("llvm.prefetch.p0", warm.value.pointer(I32), read, second_cache, data)
            warm.value += _LINE_BYTES
        for r, row in enumerate(factors):
            factor = row[k * a_step].splat(lanes)
            for v in range(width):
                sums[r, v].value = factor.fma(right[v], sums[r, v].value)
    return sums


def _define_multiply(module: Module, tiling: Tiling, panel: Function) -> Function:
    """``out = start + a @ b``. With a ``b_step`` of 0, ``b`` is as ``pack`` left it."""
    f = module.function("multiply", 14)
    rows, columns, depth, a, a_row, start, start_row, out, out_row, b, b_step = f.args[:11]
    backwards, part = f.args[11] > 0, f.args[12:]
    element, lanes, is_packed = tiling.element, tiling.lanes, b_step.equals(0)
    padded, padded_depth = _round_up(columns, lanes), _round_up(depth, lanes)
    pitch = padded.at_most(tiling.panel * lanes)
    low, high = _share(padded, pitch, *part)
    last = (high - 1) & -(tiling.panel * lanes)
    with f.loop(low, high, pitch) as turn:
        first = backwards.choose(low + last - turn, turn)
        width = (padded - first).at_most(pitch)
        # Nothing may be read past a caller's matrix, so its last panel overlaps the one before.
        column = is_packed.choose(first, first.at_most(columns - width))
        right = b.pointer(element) + is_packed.choose(column * padded_depth, column)
        addend = start.equals(0).choose(0, (start.pointer(element) + column).address())
        operands = a, a_row, 1, right, is_packed.choose(pitch, b_step)
        result = addend, start_row, out.pointer(element) + column, out_row
        ahead = right + is_packed.choose(backwards.choose(0 - pitch, pitch) * padded_depth, 0)
        f.invoke(panel, rows, width // lanes, depth, *operands, *result, ahead)
    return f


def _define_outer(module: Module, tiling: Tiling, panel: Function) -> Function:
    """``a.T @ b``, where both have ``depth`` rows: added to ``out``, or else written there."""
    f = module.function("outer", 12)
    rows, columns, depth, a, a_step, b, b_step, out, out_row, adds, *part = f.args
    element, lanes = tiling.element, tiling.lanes
    padded, pitch = _round_up(columns, lanes), tiling.panel * lanes
    near = Pointer(f, element, f.array(element.times(lanes), OUTER_DEPTH * tiling.panel).name)
    own = _share(padded, pitch, *part)
    with f.loop(0, depth.at_least(1), OUTER_DEPTH) as top, f.loop(*own, pitch) as first:
        height, width = (depth - top).at_most(OUTER_DEPTH), (padded - first).at_most(pitch)
        source = b.pointer(element) + top * b_step + first
        right, right_step = Cell(source.address()), Cell(b_step)
        with f.when((rows >= 32) & (padded > 2 * pitch)):
            with f.loop(0, height) as k, f.loop(0, width, lanes) as column:
                (near + k * pitch + column).store((source + k * b_step + column).load(lanes))
            right.value, right_step.value = near.address(), f.integer(pitch)
        left, target = a.pointer(element) + top * a_step, out.pointer(element) + first
        operands = left, 1, a_step, right.value, right_step.value
        start = ((adds | top) > 0).choose(target.address(), 0), out_row
        f.invoke(panel, rows, width // lanes, height, *operands, *start, target, out_row, near)
    return f


def _define_pack(module: Module, tiling: Tiling) -> None:
    """Lay out a (depth, columns) matrix, or its transpose, in the order that tiles read it."""
    f = module.function("pack", 8)
    matrix, pitch, depth, columns, is_transposed, packed, task, tasks = f.args
    element, lanes = tiling.element, tiling.lanes
    padded_depth, padded_columns = _round_up(depth, lanes), _round_up(columns, lanes)
    panel = padded_columns.at_most(tiling.panel * lanes)
    for transposed in False, True:
        height, width = (columns, depth) if transposed else (depth, columns)
        with (
            f.when(is_transposed.equals(transposed)),
            f.loop(task * lanes, height, tasks * lanes) as top,
            f.loop(0, width, lanes) as side,
        ):
            k, column = (side, top) if transposed else (top, side)
            within = column & (tiling.panel * lanes - 1)
            target = packed.pointer(element) + (column - within) * padded_depth + k * panel + within
            rows = [(top + r).at_most(height - 1) for r in range(lanes)]
            starts = [matrix.pointer(element) + row * pitch + side for row in rows]
            spare = width - side
            inside = f.first_lanes(spare, lanes)
            for condition, mask in (spare >= lanes, None), (spare < lanes, inside):
                with f.when(condition):
                    block = [start.load(lanes, mask) for start in starts]
                    for r, vector in enumerate(_transpose(block) if transposed else block):
                        (target + panel * r).store(vector)


def _transpose(rows: Sequence[Var]) -> Sequence[Var]:
    """Each round interleaves the upper half with the lower, which turns the indices by one bit."""
    size, half = len(rows), len(rows) // 2
    picks = [[side + lane // 2 + lane % 2 * size for lane in range(size)] for side in (0, half)]
    for _ in range(int(math.log2(size))):
        rows = [rows[r].shuffle(lanes, rows[r + half]) for r in range(half) for lanes in picks]
    return rows


def _round_up(number: Var, power_of_two: int) -> Var:
    return (number + (power_of_two - 1)) & -power_of_two
