"""Cuts a graph into tasks, one for each value that has to reach memory.

Other pointwise nodes belong to no task. They are computed by whichever stage first needs them.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from tectum._graph.traverse import Cycle, cycles_by_node, postorder, toposort
from tectum._graph.value import POINTWISE, Op, Shape, Value
from tectum._schedule.lower import SUMS_OVER_ROWS, base_of, is_view, sums_examples
from tectum._schedule.plan import Buffer, Mode, Place, Role

_ROW_MODES = {Op.BLOCK_SUM: Mode.ROW_SUM, Op.BLOCK_MAX: Mode.ROW_MAX}


@dataclass(eq=False)
class Task:
    """Evaluate ``node`` and write it as ``mode`` says or, with no mode, run it as an operation."""

    node: Value
    target: Place
    mode: Mode | None
    owner: Value
    """The value that the target holds."""
    cycle: Cycle | None
    part: int
    needs: dict[Task, bool] = field(default_factory=dict)
    """Each with whether it can hand its value over in a register, within one stage."""

    @property
    def shape(self) -> Shape:
        """What it runs over."""
        sums = self.mode is None and self.node.op in SUMS_OVER_ROWS
        return (self.node.args[1] if sums else self.node).shape


class TaskGraph:
    def __init__(self, inputs: Sequence[Value], parts: Sequence[Sequence[Value]]) -> None:
        outputs = [output for part in parts for output in part]
        self.nodes = toposort(outputs)
        self.cycles = cycles_by_node(outputs)
        self.tasks: list[Task] = []
        self.homes = {v: _whole(Role.ARGUMENT, v.shape, index) for index, v in enumerate(inputs)}
        self._in_memory = _pointwise_in_memory(self.nodes)
        self._part_of = {
            node: part for part in reversed(range(len(parts))) for node in toposort(parts[part])
        }
        self._writers: defaultdict[Value, list[Task]] = defaultdict(list)
        self._unread: deque[Task] = deque()
        results = [(part, output) for part, values in enumerate(parts) for output in values]
        for index, (part, output) in enumerate(results):
            self._fill(output, _whole(Role.RESULT, output.shape, index), output, part)
        while self._unread:
            self._link(self._unread.popleft())

    def _link(self, task: Task) -> None:
        for node in self._reads(task):
            base = base_of(node)
            if base not in self.homes:
                self._produce(base)
            if base.op is Op.DELAY and task.cycle is self.cycles[base]:
                continue
            is_direct = node.op in POINTWISE and node.shape == task.shape and task.mode is not None
            for writer in self._writers[base]:
                task.needs[writer] = is_direct and task.needs.get(writer, True)

    def _reads(self, task: Task) -> list[Value]:
        if task.mode is None:
            return list(task.node.args)
        defines = task.node is task.owner and task.target.buffer.role is Role.WORK

        def is_computed(node: Value) -> bool:
            is_loaded = node in self._in_memory and not (defines and node is task.node)
            return node.op in POINTWISE and not is_loaded

        tree = postorder([task.node], lambda n: n.args if is_computed(n) else (), set())
        initial = task.owner.args if task.target.buffer.role is Role.STATE else ()
        return [node for node in (*tree, *initial) if not is_computed(node)]

    def _produce(self, node: Value) -> None:
        """Give a node a buffer, and make the tasks that fill it."""
        if node.op is Op.TABLE:
            self.homes[node] = _whole(Role.TABLE, node.shape, node.attr)
            return
        if node.op is Op.DELAY:
            home = _whole(Role.STATE, node.shape, node.attr.along)
        else:
            home = _whole(Role.SUM if sums_examples(node) else Role.WORK, node.shape)
        self.homes[node], part, first = home, self._part_of[node], len(self.tasks)
        if node.op is Op.DELAY:
            self._add(node.attr.source, home, Mode.STORE, node, part)
        elif node.op in POINTWISE or node.op in (Op.CONCAT, Op.RESHAPE):
            self._fill(node, home, node, part)
        elif node.op is Op.TOTAL:
            self._add(node.args[0], home, Mode.ADD, node, part)
        elif node.op is Op.LAST:
            self._add(node.args[0], home, Mode.FIRST if node.attr else Mode.LAST, node, part)
        elif node.op in _ROW_MODES and node.width == 1:
            self._add(node.args[0], home, _ROW_MODES[node.op], node, part)
        else:
            self._add(node, home, None, node, part)
        self._writers[node] = self.tasks[first:]

    def _fill(self, node: Value, target: Place, owner: Value, part: int) -> None:
        """Joining costs nothing: each piece is written straight to where it belongs."""
        if node.op is Op.CONCAT:
            start = 0
            for piece in node.args:
                self._fill(piece, target.columns(start, piece.width), owner, part)
                start += piece.width
        elif node.op is Op.RESHAPE and not is_view(node):
            self._fill(node.args[0], target.folded(node.args[0].shape), owner, part)
        else:
            self._add(node, target, Mode.STORE, owner, part)

    def _add(self, node: Value, target: Place, mode: Mode | None, owner: Value, part: int) -> None:
        cycle = self.cycles.get(owner) if self._part_of[owner] == part else None
        # A loop that has a value in a register may as well be the one to store it.
        if cycle is None and mode in (Mode.STORE, Mode.FIRST, Mode.LAST):
            cycle = self.cycles.get(node) if self._part_of[node] == part else None
        task = Task(node, target, mode, owner, cycle, part)
        self.tasks.append(task)
        self._unread.append(task)


def _whole(role: Role, shape: Shape, key: object = None) -> Place:
    return Place(Buffer(role, shape, key), shape)


def _pointwise_in_memory(nodes: Sequence[Value]) -> set[Value]:
    """The pointwise nodes that some user cannot take from a register."""
    found = set()
    for node in nodes:
        if node.op in POINTWISE or node.op is Op.DELAY:
            found |= {a for a in node.args if a.shape != node.shape and a.op is not Op.CONSTANT}
        elif not _fuses_operands(node):
            found.update(node.args)
    return found


def _fuses_operands(node: Value) -> bool:
    if node.op in _ROW_MODES:
        return node.width == 1
    return node.op in (Op.CONCAT, Op.RESHAPE, Op.TOTAL, Op.LAST) and not is_view(node)
