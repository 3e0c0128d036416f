"""Turns ordered tasks into stages, deciding which values are stored and which computed again."""

from collections.abc import Iterable, Sequence

from tectum._graph.traverse import Cycle, postorder
from tectum._graph.value import BATCH, POINTWISE, SHARED, Op, Value
from tectum._schedule.lower import base_of, is_view
from tectum._schedule.order import Fused, LoopOrder, PhaseOrder, SweepOrder
from tectum._schedule.plan import (
    Buffer,
    Loop,
    Mode,
    Operation,
    Phase,
    Place,
    Pointwise,
    Role,
    Stage,
    Sweep,
    Write,
    stages_of,
)
from tectum._schedule.tasks import TaskGraph

_COSTLY = {Op.DIV, Op.SQRT, Op.EXP, Op.LOG, Op.SIN, Op.COS, Op.TANH, Op.SIGMOID, Op.SOFTPLUS}
_RECOMPUTE_DEPTH = 3


class StageBuilder:
    """Visits stages in the order in which they run. A later one may add writes to earlier ones."""

    def __init__(self, graph: TaskGraph) -> None:
        self._graph = graph
        self._computed_by: dict[Value, Pointwise] = {}
        self._stored: dict[Value, Place] = {}
        self._nearby: set[Pointwise] = set()
        """The stages of the current sweep, whose stores stay in the cache."""
        self._loaded: set[Value] = set()
        """What the current sweep reads anyway."""
        self.halts: dict[Loop, Place] = {}

    def phase(self, order: PhaseOrder) -> Phase:
        items: list[Stage | Sweep] = []
        for item in order:
            self._nearby, self._loaded = set(), set()
            if isinstance(item, SweepOrder):
                items.append(self._sweep(item))
            else:
                assert isinstance(item, list)
                items.append(self._stage(item, None))
        is_shared = next(stages_of(items)).shape.axis is SHARED
        return Phase(is_shared, items, [b for b in _sums(items) if b.shape.axis is SHARED])

    def _sweep(self, order: SweepOrder) -> Sweep:
        setup: list[Pointwise] = []
        items: list[Stage | Loop] = []
        for item in order.items:
            if isinstance(item, LoopOrder):
                items.append(loop := Loop([self._stage(one, item.cycle) for one in item.stages]))
                for delay in item.cycle.nodes:
                    if delay.op is Op.DELAY and delay in self._graph.homes:
                        setup.append(self._initial(delay))
                        if delay.attr.halts:
                            self.halts[loop] = self._graph.homes[delay]
            else:
                items.append(self._stage(item, None))
        sums = [buffer for buffer in _sums(items) if buffer.shape.axis is BATCH]
        return Sweep(order.axis, order.reverse, setup, items, sums)

    def _initial(self, delay: Value) -> Pointwise:
        write = Write(delay.args[0], self._graph.homes[delay], Mode.INITIAL)
        stage = Pointwise(delay.shape._replace(axis=BATCH), [write])
        self._expand(stage, None)
        return stage

    def _stage(self, tasks: Fused, cycle: Cycle | None) -> Stage:
        first = tasks[0]
        if first.mode is None:
            sources = [self._locate(arg, cycle) for arg in first.node.args]
            return Operation(first.shape, first.node, sources, first.target)
        # Each step of a loop overwrites the one before, which leaves the loop's own last step.
        final = cycle and (Mode.FIRST if cycle.reverse else Mode.LAST)
        writes = [
            Write(task.node, task.target, Mode.STORE if task.mode is final else task.mode)
            for task in tasks
            if task.mode is not None
        ]
        stage = Pointwise(first.shape, writes)
        self._expand(stage, cycle)
        self._nearby.add(stage)
        for task in tasks:
            role = task.target.buffer.role
            if role is Role.STATE:
                self._computed_by[task.owner] = stage
            elif role is Role.WORK and task.mode is Mode.STORE and task.node.op in POINTWISE:
                self._stored.setdefault(task.node, task.target)
        return stage

    def _expand(self, stage: Pointwise, cycle: Cycle | None) -> None:
        """Fill in what a stage reads and evaluates."""
        roots = [write.value for write in stage.writes]

        def is_new(node: Value) -> bool:
            is_fresh = node.op in POINTWISE and node not in self._computed_by
            return node.op is Op.CONSTANT or (is_fresh and node.shape == stage.shape)

        def expression(is_evaluated: set[Value]) -> list[Value]:
            return list(postorder(roots, lambda n: n.args if n in is_evaluated else (), set()))

        tree = list(postorder(roots, lambda node: node.args if is_new(node) else (), set()))
        evaluated = set(filter(is_new, tree))
        leaves = [node for node in tree if node not in evaluated]
        self._loaded.update(leaves)
        for node in leaves:
            if again := self._recomputation(node, _RECOMPUTE_DEPTH):
                evaluated.update(again)
                self._loaded.discard(node)
        for node in expression(evaluated):
            if node not in evaluated:
                stage.reads[node] = self._locate(node, cycle)
                continue
            stage.nodes.append(node)
            if node.op is not Op.CONSTANT:
                self._computed_by.setdefault(node, stage)

    def _recomputation(self, node: Value, depth: int) -> list[Value]:
        """The nodes that give ``node`` cheaply from what is at hand; none if it is best stored."""
        if node.op is Op.CONSTANT:
            return [node]
        if not depth or node.op not in POINTWISE or node.op in _COSTLY or node in self._stored:
            return []
        if self._computed_by[node] in self._nearby:
            return []
        nodes = [node]
        for arg in node.args:
            is_argument = base_of(arg).op in (Op.INPUT, Op.TABLE)
            is_small = arg.shape != node.shape and arg.op is not Op.CONSTANT
            if not (arg in self._loaded or is_argument or is_small):
                if not (more := self._recomputation(arg, depth - 1)):
                    return []
                nodes += more
        return nodes

    def _locate(self, node: Value, cycle: Cycle | None) -> Place:
        """Where a stage reads a value. The one that computed it is told to store it, if need be."""
        if is_view(node):
            whole = self._locate(node.args[0], cycle)
            is_slice = node.op is Op.SLICE
            return whole.columns(node.attr, node.width) if is_slice else whole.folded(node.shape)
        is_past_state = node.op is Op.DELAY and self._graph.cycles[node] is not cycle
        if node in self._graph.homes and not is_past_state:
            return self._graph.homes[node]
        if node not in self._stored:
            stage = self._computed_by[node]
            self._stored[node] = Place(Buffer(Role.WORK, node.shape), node.shape)
            stage.writes.append(Write(node, self._stored[node], Mode.STORE))
            if is_past_state:
                stage.reads[node] = self._graph.homes[node]
        return self._stored[node]


def _sums(items: Sequence[Stage | Loop | Sweep]) -> Iterable[Buffer]:
    for stage in stages_of(items):
        if isinstance(stage, Pointwise):
            yield from (write.target.buffer for write in stage.writes if write.mode is Mode.ADD)
        elif stage.node.op in (Op.OUTER, Op.SCATTER):
            yield stage.target.buffer
