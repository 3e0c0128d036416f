"""Turns a schedule into jobs for the GPU's queue, and the source of their kernels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tectum import Value
from tectum.compiler import (
    Axis,
    Buffer,
    Loop,
    Mode,
    Op,
    Operation,
    Phase,
    Place,
    Pointwise,
    Program,
    Stage,
    Sweep,
    Write,
    is_shared_product,
    schedule,
)
from tectum_backend_cupy._codegen.kernels import kernels_of
from tectum_backend_cupy._codegen.module import Launch, Module
from tectum_backend_cupy._codegen.persistent import Persistent
from tectum_backend_cupy._codegen.prelude import frame_type, prelude
from tectum_backend_cupy._memory import Memory


class Clear(NamedTuple):
    buffer: Buffer


class Product(NamedTuple):
    """A MATMUL or OUTER for cuBLAS, none of whose operands is external."""

    stage: Operation
    adds: bool


class EachStep(NamedTuple):
    """A loop whose weights do not fit on the chip."""

    jobs: list[Job]


class EachChunk(NamedTuple):
    axis: Axis
    reverse: bool
    jobs: list[Job]
    halt: Place | None
    """A state that the host looks at between chunks, since no kernel can end the sweep."""


Job = Clear | Launch | Product | EachStep | EachChunk


class Plan:
    def __init__(self, program: Program) -> None:
        planned = schedule(program)
        stages = planned.stages()
        self.program, self.rereads, self.memory = program, planned.rereads, Memory(planned)
        self.axes = list(dict.fromkeys(s.shape.axis for s in stages if s.shape.axis.has_steps))
        self.looks_up = any(node.op in (Op.LOOKUP, Op.SCATTER) for node in program.nodes)
        self.multiplies = False
        self._module = Module(self.memory, self.axes)
        self._matrices: dict[Place, Place] = {}
        self._before_phase: list[Job] = []
        self.parts = [
            [job for phase in phases for job in self._phase(phase)] for phases in planned.parts
        ]
        self.launches = self._module.launches
        self.frame_type = frame_type(
            len(self.axes), program.grid_dimensions, len(self.memory.numbers)
        )
        self.source = prelude(program.dtype, self.frame_type) + str(self._module.source)

    def _phase(self, phase: Phase) -> list[Job]:
        self._before_phase = list(map(Clear, phase.sums))
        jobs = self._jobs(phase.items)
        return self._before_phase + jobs

    def _jobs(self, items: Iterable[Stage | Sweep]) -> list[Job]:
        return [
            job
            for item in items
            for job in (self._sweep(item) if isinstance(item, Sweep) else self._stage(item))
        ]

    def _sweep(self, sweep: Sweep) -> Iterator[Job]:
        yield from map(Clear, sweep.sums)
        yield from self._jobs(sweep.setup)
        self._module.reverse = sweep.reverse
        jobs: list[Job] = []
        for item in sweep.items:
            if not isinstance(item, Loop):
                jobs += self._stage(item)
                continue
            loop = Persistent(
                item.stages, self._module, sweep.halt if item is sweep.items[-1] else None
            )
            fits = loop.fits(self.program.dtype.itemsize)
            jobs.append(loop.emit() if fits else EachStep(self._jobs(item.stages)))
        host_halts = bool(jobs) and isinstance(jobs[-1], EachStep)
        yield EachChunk(sweep.axis, sweep.reverse, jobs, sweep.halt if host_halts else None)

    def _stage(self, stage: Stage) -> list[Job]:
        if isinstance(stage, Operation) and (stage.node.op is Op.OUTER or is_shared_product(stage)):
            self.multiplies = True
            return self._product(stage)
        return [*kernels_of(stage, self._module)]

    def _product(self, stage: Operation) -> list[Job]:
        left, right, *addend = stage.sources
        adds = bool(addend) or stage.node.op is Op.OUTER
        product = Product(replace(stage, sources=[left, self._fixed(right)]), adds)
        home = self.memory.home
        if not addend or home(addend[0].buffer) is home(stage.target.buffer):
            return [product]
        return [*self._copy(addend[0], stage.target), product]

    def _fixed(self, matrix: Place) -> Place:
        """A graph keeps the addresses of cuBLAS's operands, and arguments move between calls."""
        if not matrix.buffer.role.is_external:
            return matrix
        if matrix not in self._matrices:
            self._matrices[matrix] = self.memory.add(matrix.shape)
            self._before_phase += self._copy(matrix, self._matrices[matrix])
        return self._matrices[matrix]

    def _copy(self, source: Place, target: Place) -> list[Launch]:
        value = Value(Op.INPUT, (), source.shape)
        stage = Pointwise(target.shape, [Write(value, target, Mode.STORE)], {value: source})
        return kernels_of(stage, self._module)
