"""Evaluates a graph one node at a time, and each cycle one step at a time."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tectum._backend import Batch
from tectum._graph.program import Program
from tectum._graph.traverse import Cycle, toposort, users_of
from tectum._graph.value import BATCH, SEQUENCE, SHARED, Array, Axis, Op, Value
from tectum._reference.operations import Operations
from tectum._reference.rules import RULES, Places

_ACROSS_PLACES = Op.TOTAL, Op.LAST, Op.OUTER, Op.SCATTER


class Interpreter:
    """An ``Executable`` that needs nothing but a table of array operations."""

    rereads = ()  # picking out an argument's rows copies it

    def __init__(self, program: Program, operations: Operations) -> None:
        self.program, self.xp = program, operations
        self.borrows = len(program.parts) == 1 and not program.in_place
        """Whether shared arguments stay as they are for as long as they are needed."""
        self.users = users_of(program.nodes)
        self.work: list[list[Value | Cycle]] = []
        remaining = program.order
        for part in program.parts:
            needed = set(toposort(part.outputs))
            self.work.append([item for item in remaining if _first(item) in needed])
            remaining = [item for item in remaining if _first(item) not in needed]

    def open(self, batch: Batch) -> "Evaluation":
        return Evaluation(self, batch)


def _first(item: Value | Cycle) -> Value:
    return item.nodes[0] if isinstance(item, Cycle) else item


class Evaluation:
    """The values of a graph for one batch."""

    def __init__(self, interpreter: Interpreter, batch: Batch) -> None:
        self._interpreter, self._xp = interpreter, interpreter.xp
        self._values: dict[Value, Any] = {}
        self._places = _places(interpreter.program, batch, interpreter.xp)

    def run(self, part: int, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._last_run = part, inputs, outputs
        arguments, results = self._interpreter.program.parts[part]
        for value, buffer in zip(arguments, inputs, strict=True):
            if value.width:  # a network may have no parameters
                table = buffer.reshape(-1, value.shape.rows, value.width)
                is_lent = value.axis is SHARED and self._interpreter.borrows
                self._values[value] = table if is_lent else table[self._places[value.axis].row]
        with np.errstate(all="ignore"):
            for item in self._interpreter.work[part]:
                if isinstance(item, Cycle):
                    self._loop(item)
                elif item.op is not Op.INPUT and not self._found_by_loop(item):
                    at = self._places[(item.args[0] if item.op in _ACROSS_PLACES else item).axis]
                    self._values[item] = self._evaluate(item, at, slice(None), {})
        for value, buffer in zip(results, outputs, strict=True):
            if value.width:
                table = buffer.reshape(-1, value.shape.rows, value.width)
                table[self._places[value.axis].row] = self._values[value]

    def repeat(self) -> None:
        self.run(*self._last_run)

    def _found_by_loop(self, node: Value) -> bool:
        return node.op is Op.LAST and node.args[0] not in self._values

    def _evaluate(self, node: Value, at: Places, index: Any, local: Mapping[Value, Any]) -> Any:
        whole = node.op in _ACROSS_PLACES
        args = [
            self._values[arg] if whole else self._fetch(arg, at, index, local) for arg in node.args
        ]
        if node.op in RULES:
            return RULES[node.op](node, at, *args)
        result = self._xp.floats(self._xp.pointwise[node.op](*args))
        shape = len(at), node.shape.rows, node.width
        return result if result.shape == shape else self._xp.broadcast(result, shape)

    def _fetch(self, node: Value, at: Places, index: Any, local: Mapping[Value, Any]) -> Any:
        if node in local:
            return local[node]
        value = self._values[node]
        if node.axis is SHARED or at is self._places[node.axis]:
            return value
        return value[at.owner if node.axis is BATCH else index]

    def _loop(self, cycle: Cycle) -> None:
        xp, places, examples = self._xp, self._places[cycle.axis], self._places[BATCH]
        kept, finals = self._uses_outside(cycle)
        for node in kept + finals:
            self._values[node] = xp.zeros((len(self._places[node.axis]), 1, node.width))
        history = {
            node: deque([self._initial(node, examples)] * places.stride(node.attr.along))
            for node in cycle.nodes
            if node.op is Op.DELAY
        }
        firsts = np.flatnonzero(places.step == 0)
        lengths = places.length[firsts]
        steps = range(lengths.max(initial=0))
        for step in reversed(steps) if cycle.reverse else steps:
            live = np.flatnonzero(lengths > step)
            index = firsts[live] + step
            at = places[index]
            local = {delay: states[0][live] for delay, states in history.items()}
            for node in cycle.nodes:
                if node.op is not Op.DELAY:
                    local[node] = self._evaluate(node, at, index, local)
            for node in kept:
                self._values[node][index] = local[node]
            for node in finals:
                self._values[node][live] = local[node.args[0]]
            for delay, states in history.items():
                state = states.popleft() * 1
                state[live] = self._fetch(delay.attr.source, at, index, local)
                states.append(state)
            if not kept and any(d.attr.halts and history[d][0].all() for d in history):
                break

    def _initial(self, delay: Value, examples: Places) -> Any:
        return self._xp.broadcast(self._values[delay.args[0]], (len(examples), 1, delay.width))

    def _uses_outside(self, cycle: Cycle) -> tuple[list[Value], list[Value]]:
        """The nodes of which every step is needed later, and the final steps that are."""
        inside, outputs = set(cycle.nodes), set(self._interpreter.program.outputs)
        kept, finals = [], []
        for node in cycle.nodes:
            users = [user for user in self._interpreter.users[node] if user not in inside]
            if node in outputs or any(
                u.op is not Op.LAST or u.attr != cycle.reverse for u in users
            ):
                kept.append(node)
            else:
                finals += users
        return kept, finals


def _places(program: Program, batch: Batch, xp: Operations) -> dict[Axis, Places]:
    layout, examples = batch.layout, batch.examples

    def spread(examples: Array, starts: Array, lengths: Array) -> Places:
        owner = np.repeat(np.arange(len(examples)), lengths)
        step = np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
        return Places(xp, batch, owner, examples[owner], step, lengths[owner], starts[owner] + step)

    zero = np.zeros(1, np.int64)
    places = {
        SHARED: spread(zero, zero, zero + 1),
        BATCH: spread(examples, examples, np.ones_like(examples)),
        SEQUENCE: spread(examples, layout.starts[examples], layout.lengths[examples]),
    }
    for axis, count in zip(program.counted_axes, batch.counts, strict=True):
        places[axis] = spread(examples, examples * count, np.full_like(examples, count))
    return places
