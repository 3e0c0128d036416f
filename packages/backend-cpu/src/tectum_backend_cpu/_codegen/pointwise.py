"""Renders a fused pointwise stage."""

import math
import operator
from collections.abc import Callable

from tectum import Value
from tectum.compiler import (
    NOISE_BITS,
    SHARED,
    Mode,
    Op,
    Place,
    Pointwise,
    Role,
    Write,
    noise,
    noise_key,
)
from tectum_backend_cpu._codegen import elementary
from tectum_backend_cpu._codegen.context import Row, Span
from tectum_backend_cpu._ir import I32, Cell, Pointer, Var

_NODES_PER_SCATTERED_PLACE = 4
"""The arithmetic that repays moving a value into or out of the lanes one row at a time."""


def _flag(condition: Var, like: Var) -> Var:
    return condition.choose(like.like(1), 0)


def maximum(a: Var, b: Var) -> Var:
    return b.differs(b).choose(b, a.at_least(b))


_RULES: dict[Op, Callable[..., Var]] = {
    Op.COPY: lambda a: a,
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: operator.truediv,
    Op.NEG: operator.neg,
    Op.MAX: maximum,
    Op.MIN: lambda a, b: b.differs(b).choose(b, a.at_most(b)),
    Op.LESS: lambda a, b: _flag(a < b, a),
    Op.LESS_EQUAL: lambda a, b: _flag(a <= b, a),
    Op.EQUAL: lambda a, b: _flag(a.equals(b), a),
    Op.WHERE: lambda condition, a, b: condition.differs(0).choose(a, b),
    Op.ABS: abs,
    Op.FLOOR: lambda a: a.apply("floor"),
    Op.SQRT: lambda a: a.apply("sqrt"),
    Op.EXP: elementary.exp,
    Op.LOG: elementary.log,
    Op.SIN: elementary.sin,
    Op.COS: elementary.cos,
    Op.TANH: elementary.tanh,
    Op.SIGMOID: elementary.sigmoid,
    Op.SOFTPLUS: elementary.softplus,
}


class Reduction:
    """Sums or maximises vectors, and in the end their lanes."""

    def __init__(self, span: Span, lanes: int, *, is_max: bool) -> None:
        self._combine = maximum if is_max else operator.add
        vector = span.context.element.times(lanes)
        self._neutral = span.context.f.constant(vector, -math.inf if is_max else 0)
        self._cell = Cell(self._neutral)

    def include(self, value: Var, mask: Var | None) -> None:
        value = value if mask is None else mask.choose(value, self._neutral)
        self._cell.value = self._combine(self._cell.value, value)

    def result(self) -> Var:
        value = self._cell.value
        while half := value.type.lanes // 2:
            value = self._combine(value.shuffle(range(half)), value.shuffle(range(half, 2 * half)))
        return value.first()


def lanes_for(width: int, span: Span) -> int:
    """No more than the row needs: short vectors divide and reduce sooner."""
    return min(span.context.lanes, 1 << (width - 1).bit_length())


def emit_pointwise(stage: Pointwise, span: Span) -> None:
    emitter = _Emitter(stage, span)
    if stage.sums_rows:
        span.context.columns(stage.shape.width, emitter.lanes, emitter.sum_column)
    elif _works_on_columns(stage, span):
        _map_columns(stage, span)
    else:
        with span.rows() as row:
            emitter.map_row(row)


def _is_column(place: Place, span: Span) -> bool:
    return span.context.memory.is_column(place.buffer) and span.has_consecutive_rows(place)


def _works_on_columns(stage: Pointwise, span: Span) -> bool:
    places = [place for place in stage.sources if place.shape.axis is not SHARED] + stage.targets
    scattered = sum(not _is_column(place, span) for place in places)
    return (
        stage.shape.width == 1
        and stage.shape.axis is not SHARED
        and all(write.mode is Mode.STORE for write in stage.writes)
        and all(node.op is Op.CONSTANT or node.op in _RULES for node in stage.nodes)
        and len(stage.nodes) >= _NODES_PER_SCATTERED_PLACE * scattered
    )


def _map_columns(stage: Pointwise, span: Span) -> None:
    """A stage of width 1, such as a norm's statistics or a simulation, with a row in each lane."""
    f, lanes, element = span.context.f, span.context.lanes, span.context.element
    spill = f.array(element, lanes)
    with f.loop(0, span.count, lanes) as first:
        row, live, known = span.row(first), (span.count - first).at_most(lanes), {}
        for node, place in stage.reads.items():
            if node.axis is SHARED:
                known[node] = span.address(place, row)[0].splat(lanes)
            elif _is_column(place, span):
                known[node] = span.address(place, row).load(lanes)
            else:
                with f.loop(0, live) as lane:
                    spill[lane] = span.address(place, span.row(first + lane))[0]
                known[node] = spill.load(lanes)
        for node in stage.nodes:
            if node.op is Op.CONSTANT:
                known[node] = f.constant(element.times(lanes), node.attr)
            else:
                known[node] = _RULES[node.op](*(known[arg] for arg in node.args))
        for value, target, _ in stage.writes:
            if _is_column(target, span):
                span.address(target, row, writing=True).store(
                    known[value], f.first_lanes(live, lanes)
                )
            else:
                spill.store(known[value])
                with f.loop(0, live) as lane:
                    span.address(target, span.row(first + lane), writing=True)[0] = spill[lane]


class _Emitter:
    def __init__(self, stage: Pointwise, span: Span) -> None:
        self.stage, self.span, self.context, self.f = stage, span, span.context, span.context.f
        self.lanes = lanes_for(stage.shape.width, span)
        self.vector = self.context.element.times(self.lanes)

    def map_row(self, row: Row) -> None:
        stage, span = self.stage, self.span
        reductions = {
            index: Reduction(span, self.lanes, is_max=write.mode is Mode.ROW_MAX)
            for index, write in enumerate(stage.writes)
            if write.mode in (Mode.ROW_SUM, Mode.ROW_MAX)
        }
        evaluate = self.evaluator(row)
        targets = [span.address(write.target, row, writing=True) for write in stage.writes]

        def vector(column: Var, mask: Var | None) -> None:
            known = evaluate(column, mask)
            for index, write in enumerate(stage.writes):
                if index in reductions:
                    reductions[index].include(known[write.value], mask)
                else:
                    self.write(write, known[write.value], row, targets[index] + column, mask)

        self.context.columns(stage.shape.width, self.lanes, vector, split=span.splits_columns)
        for index, reduction in reductions.items():
            targets[index].store(reduction.result())

    def sum_column(self, column: Var, mask: Var | None) -> None:
        """Columns go outside and rows inside here, so that the sums stay in registers."""
        writes = self.stage.writes
        sums = {w: Cell(self.f.constant(self.vector, 0)) for w in writes if w.mode is Mode.ADD}
        with self.span.rows() as row:
            known = self.evaluator(row)(column, mask)
            for write in writes:
                if write in sums:
                    sums[write].value += known[write.value]
                else:
                    at = self.span.address(write.target, row, writing=True) + column
                    self.write(write, known[write.value], row, at, mask)
        for write, total in sums.items():
            at = self.context.base(write.target.buffer) + column
            at.store(at.load(self.lanes) + total.value)

    def evaluator(self, row: Row) -> Callable[[Var, Var | None], dict[Value, Var]]:
        """Do what a row's vectors have in common, and return what evaluates one of them."""
        stage, span, f = self.stage, self.span, self.f
        starts = {node: span.address(place, row) for node, place in stage.reads.items()}
        common, keys = {}, {}
        for node, place in stage.reads.items():
            if node.width == 1:
                common[node] = self.read(place, row, starts[node], 0, None).splat(self.lanes)
        for node in stage.nodes:
            if node.op is Op.CONSTANT:
                common[node] = f.constant(self.vector, node.attr)
            elif node.op is Op.POSITION:
                index = span.coordinate(row, node.attr.along, node.attr.from_end)
                common[node] = index.cast("sitofp", self.context.element).splat(self.lanes)
            elif node.op is Op.UNIFORM:
                words = self.context.word("seed"), span.example(row), row.step
                seed, example, step = (word.cast("trunc", I32) for word in words)
                keys[node] = noise_key(seed, node.attr, example, step).splat(self.lanes)

        def evaluate(column: Var, mask: Var | None) -> dict[Value, Var]:
            known = dict(common)
            for node, place in stage.reads.items():
                if node not in known:
                    known[node] = self.read(place, row, starts[node] + column, self.lanes, mask)
            for node in stage.nodes:
                if node in keys:
                    known[node] = self.uniform(keys[node], column)
                elif node not in known:
                    known[node] = _RULES[node.op](*(known[arg] for arg in node.args))
            return known

        return evaluate

    def uniform(self, key: Var, column: Var) -> Var:
        columns = column.cast("trunc", I32).splat(self.lanes) + self.f.vector(
            I32, range(self.lanes)
        )
        return noise(key, columns).cast("sitofp", self.vector) * 2.0**-NOISE_BITS

    def read(self, place: Place, row: Row, at: Pointer, lanes: int, mask: Var | None) -> Var:
        context = self.context
        if place.buffer.role is not Role.SUM:
            return context.load(place, at, lanes, mask)
        # Each task has a sum of its own. They are added in a fixed order, so the bits are too.
        stride, tasks = context.word("stride"), context.word("tasks")
        first = at + (0 - context.task) * stride
        if home := context.matrices.touched.get(place.buffer):
            flag = context.at(home) + (row.number - context.task * stride)
            total = Cell(self.f.constant(context.element.times(lanes), 0))
            with self.f.loop(0, tasks) as task, self.f.when(flag[task * stride].differs(0)):
                total.value += (first + task * stride).load(lanes)
            return total.value
        if place.buffer in context.matrices.postponed:
            first += context.is_thick.choose(0, self.span.sum_shift) * context.memory.pitch(
                place.buffer
            )
            tasks = context.is_thick.choose(tasks, 1)
        total = Cell(first.load(lanes))
        with self.f.loop(1, tasks) as task:
            total.value += (first + task * stride).load(lanes)
        return total.value

    def write(self, write: Write, value: Var, row: Row, at: Pointer, mask: Var | None) -> None:
        context, span, target = self.context, self.span, write.target
        if write.mode is Mode.ADD:
            context.store(at.load(self.lanes) + value, target, at, mask)
        elif write.mode is Mode.INITIAL:
            stride = context.memory.group_rows * context.memory.pitch(target.buffer)
            with self.f.loop(0, span.ring(target.buffer)) as turn:
                context.store(value, target, at + turn * stride, mask)
        elif write.mode is Mode.STORE:
            context.store(value, target, at, mask)
        else:
            with self.f.when(span.coordinate(row, None, write.mode is Mode.LAST).equals(0)):
                context.store(value, target, at, mask)
