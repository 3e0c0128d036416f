"""Orders tasks into phases, sweeps and loops, and fuses pointwise ones into stages."""

from __future__ import annotations

import graphlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tectum._graph.traverse import Cycle
from tectum._graph.value import BATCH, SHARED, Axis, Op
from tectum._schedule.plan import Mode, Role
from tectum._schedule.tasks import Task


@dataclass(eq=False)
class Unit:
    """One task, or all the tasks of a loop."""

    tasks: list[Task]
    cycle: Cycle | None
    needs: dict[Unit, bool] = field(default_factory=dict)

    @property
    def axis(self) -> Axis:
        return self.tasks[0].shape.axis


Fused = list[Task]
"""The tasks of one stage."""


class LoopOrder(NamedTuple):
    cycle: Cycle
    stages: list[Fused]


class SweepOrder(NamedTuple):
    axis: Axis
    reverse: bool
    items: list[Fused | LoopOrder]


PhaseOrder = list[Fused | LoopOrder | SweepOrder]


def order_phases(tasks: Sequence[Task]) -> list[PhaseOrder]:
    """Alternate between shared work and work on examples, doing all that is ready each time."""
    pending = _units(tasks, gather_loops=True)
    phases: list[PhaseOrder] = []
    while pending:
        phases.append([*_fuse(_take(pending, lambda unit: unit.axis is SHARED))])
        phases.append(_order_examples(_take(pending, lambda unit: unit.axis is not SHARED)))
    return [phase for phase in phases if phase]


def _units(tasks: Sequence[Task], *, gather_loops: bool) -> list[Unit]:
    """Units in an order of evaluation. Needs outside ``tasks`` count as met."""
    by_key: dict[Task | Cycle, Unit] = {}
    unit_of = {}
    for task in tasks:
        cycle = task.cycle if gather_loops else None
        unit_of[task] = by_key.setdefault(cycle or task, Unit([], cycle))
        unit_of[task].tasks.append(task)
    for task, unit in unit_of.items():
        for need, is_direct in task.needs.items():
            if (other := unit_of.get(need, unit)) is not unit:
                unit.needs[other] = is_direct and unit.needs.get(other, True)
    return list(graphlib.TopologicalSorter({u: u.needs for u in by_key.values()}).static_order())


def _ready(
    pending: Sequence[Unit],
    fits: Callable[[Unit], bool],
    may_follow: Callable[[Unit, Unit], bool] = lambda unit, need: True,
) -> list[Unit]:
    """The units that fit, and whose needs are either done or may go before them in this stretch."""
    waiting, taken = set(pending), dict[Unit, None]()
    for unit in pending:
        unmet = (need for need in unit.needs if need in waiting)
        if fits(unit) and all(need in taken and may_follow(unit, need) for need in unmet):
            taken[unit] = None
    return list(taken)


def _remove(pending: list[Unit], units: list[Unit]) -> list[Unit]:
    gone = set(units)
    pending[:] = [unit for unit in pending if unit not in gone]
    return units


def _take(pending: list[Unit], fits: Callable[[Unit], bool]) -> list[Unit]:
    return _remove(pending, _ready(pending, fits))


def _order_examples(pending: list[Unit]) -> PhaseOrder:
    items: PhaseOrder = []
    while pending:
        items += _fuse(_take(pending, lambda unit: unit.axis is BATCH))
        axes = dict.fromkeys(unit.axis for unit in pending if unit.axis.has_steps)
        sweeps = [(a, back, _sweep(pending, a, back)) for a in axes for back in (False, True)]
        if sweeps:
            axis, reverse, units = max(sweeps, key=lambda s: (_has_loop(s[2]), len(s[2])))
            items.append(SweepOrder(axis, reverse, _fuse(_remove(pending, units))))
    return items


def _has_loop(units: Sequence[Unit]) -> bool:
    return any(unit.cycle for unit in units)


def _sweep(pending: Sequence[Unit], axis: Axis, reverse: bool) -> list[Unit]:
    def fits(unit: Unit) -> bool:
        return unit.axis is axis and (unit.cycle is None or unit.cycle.reverse == reverse)

    def may_follow(unit: Unit, need: Unit) -> bool:
        """Not if it reads what is complete only when the sweep has ended."""
        return not any(
            (task.mode is None and task.node.op is Op.FLIP) or writer.target.shape.axis is not axis
            for task in unit.tasks
            for writer in task.needs.keys() & need.tasks
        )

    units = _ready(pending, fits, may_follow)
    return _without_early_work(units) if _has_loop(units) else units


def _without_early_work(units: Sequence[Unit]) -> list[Unit]:
    """Leave for a later sweep what only it reads, so that every step need not be stored."""
    wanted: set[Unit] = set()
    for unit in units:
        target = unit.tasks[0].target.buffer
        is_final = target.role is not Role.WORK or not target.shape.axis.has_steps
        if unit.cycle or is_final or not wanted.isdisjoint(unit.needs):
            wanted.add(unit)
    for unit in reversed(units):
        if unit in wanted:
            wanted.update(unit.needs)
    return [unit for unit in units if unit in wanted]


def _fuse(pending: list[Unit]) -> list[Fused | LoopOrder]:
    """Run loops and operations as early as can be, so that pointwise stages are few and full."""
    items: list[Fused | LoopOrder] = []
    while pending:
        for unit in _take(pending, lambda unit: _kind(unit) is None):
            if unit.cycle:
                stages = _fuse(_units(unit.tasks, gather_loops=False))
                items.append(LoopOrder(unit.cycle, [s for s in stages if isinstance(s, list)]))
            else:
                items.append(unit.tasks)
        if pending:
            items.append([unit.tasks[0] for unit in _remove(pending, _next_stage(pending))])
    return items


def _next_stage(pending: Sequence[Unit]) -> list[Unit]:
    """Start from the ready unit with the longest chain after it; others can wait for company."""
    height = dict.fromkeys(pending, 0)
    for unit in reversed(pending):
        for need in unit.needs.keys() & height.keys():
            height[need] = max(height[need], height[unit] + 1)
    ready = [unit for unit in pending if height.keys().isdisjoint(unit.needs)]
    kind = _kind(max(ready, key=height.__getitem__))
    return _ready(pending, lambda unit: _kind(unit) == kind, lambda unit, need: unit.needs[need])


def _kind(unit: Unit) -> object:
    """Units of one kind can share a pointwise stage."""
    task = unit.tasks[0]
    if unit.cycle or task.mode is None:
        return None
    return task.shape, task.mode is Mode.ADD and task.target.shape.axis is SHARED
