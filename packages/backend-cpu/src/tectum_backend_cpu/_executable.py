"""Calls compiled code: sizes a workspace for the batch, fills in the frame, and wakes the pool."""

from __future__ import annotations

import array
import ctypes
import math
import struct
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from tectum import Array, BackendError
from tectum.compiler import (
    BATCH,
    SEQUENCE,
    Batch,
    Buffer,
    Lifetime,
    Program,
    Role,
    index_error,
    schedule,
)
from tectum_backend_cpu._codegen.program import WORK_PER_TASK, Rendering
from tectum_backend_cpu._jit import MachineCode
from tectum_backend_cpu._memory import Region
from tectum_backend_cpu._runtime.library import library
from tectum_backend_cpu._target import Target

_Part = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 3)  # releases the GIL
_SPARE_WORKSPACES = 4


class CpuExecutable:
    def __init__(self, program: Program, target: Target, threads: int) -> None:
        bits = 8 * program.dtype.itemsize
        plan = schedule(program)
        rendering = Rendering(plan, target, bits)
        self.dtype, self.threads, self.counted_axes = program.dtype, threads, program.counted_axes
        self.memory, self.work, self.frame = rendering.memory, rendering.work, rendering.frame
        self.splits_shared_work = rendering.splits_shared_work
        self.source = rendering.source
        """The LLVM IR, for the curious."""
        self.library, self._code = library(target, bits), MachineCode(rendering.source, target)
        self.parts = [_Part(self._code.address(f"part{i}")) for i in range(len(program.parts))]
        self.tables: dict[Buffer, Array] = {
            buffer: np.ascontiguousarray(buffer.key, self.dtype)
            for buffer in plan.lifetimes
            if buffer.role is Role.TABLE
        }
        arguments = (self.frame[Role.ARGUMENT, i] for i in range(len(program.inputs)))
        results = (self.frame[Role.RESULT, i] for i in range(len(program.outputs)))
        self.slots = [
            [*(next(arguments) for _ in part.inputs), *(next(results) for _ in part.outputs)]
            for part in program.parts
        ]
        self.seed, self.repeat, self.bad_table, self.bad_index = (
            self.frame[key] for key in ("seed", "repeat", "bad table", "bad index")
        )
        self.spare: list[Workspace] = []

    def open(self, batch: Batch) -> CpuSession:
        try:
            workspace = self.spare.pop()
        except IndexError:
            workspace = Workspace(self)
        workspace.prepare(self, batch)
        return CpuSession(self, workspace)


class Workspace:
    """Memory and a frame for one call at a time. Calls of the same shape find both ready."""

    def __init__(self, executable: CpuExecutable) -> None:
        self.words = array.array("q", bytes(8 * len(executable.frame)))
        self.address = self.words.buffer_info()[0]
        self.workers = 0
        self._memory, self._start = np.empty(0, executable.dtype), 0
        self._prepared_for: object = None
        tables = {buffer: table.ctypes.data for buffer, table in executable.tables.items()}
        self._set(executable, {**executable.library.addresses, **tables})
        self._set(executable, {"threads": executable.threads})

    def _set(self, executable: CpuExecutable, values: Mapping[Any, int]) -> None:
        for key, value in values.items():
            if key in executable.frame:
                self.words[executable.frame[key]] = value

    def prepare(self, executable: CpuExecutable, batch: Batch) -> None:
        self.words[executable.seed], self.words[executable.repeat] = batch.seed, 0
        key = batch.layout, batch.counts
        if batch.rows is not None or key != self._prepared_for:
            self._prepared_for = None
            self._set(executable, self._lay_out(executable, batch))
            self._prepared_for = key if batch.rows is None else None
            self._layout = batch.layout  # the frame points into it

    def _lay_out(self, executable: CpuExecutable, batch: Batch) -> dict[Hashable, int]:
        layout, memory, grid = batch.layout, executable.memory, batch.layout.grid
        order = np.arange(layout.count, dtype=np.int64) if batch.rows is None else batch.rows
        count, longest = len(order), math.prod(grid)
        steps = count * longest
        if not grid and SEQUENCE in executable.work and count:
            lengths = layout.lengths[order]
            order = order[np.argsort(-lengths, kind="stable")]
            longest, steps = int(layout.lengths[order[0]]), int(lengths.sum())
        self._order = order
        extents = {BATCH: (1, count), SEQUENCE: (longest, steps)}
        counts = dict(zip(executable.counted_axes, batch.counts, strict=True))
        extents |= {axis: (length, count * length) for axis, length in counts.items()}
        work = sum(cost * extents[axis][1] for axis, cost in executable.work.items())
        tasks = max(1, min(executable.threads, count, work // WORK_PER_TASK))
        self.workers = (executable.threads if executable.splits_shared_work else tasks) - 1

        words: dict[Any, int] = {"count": count, "tasks": tasks, **counts}
        for along, size in enumerate(grid):
            words["grid size", along], words["grid stride", along] = (
                size,
                math.prod(grid[along + 1 :]),
            )
        stride = memory.sizes["task"]
        for region, size in memory.sizes.items():
            if isinstance(region, Region):
                longest, total = extents[region.axis]
                # Dealing sorted sequences in turn leaves no task more than one sequence ahead.
                rows = min(total, total // tasks + longest)
                if region.lifetime is Lifetime.PHASE:
                    rows = min(rows, memory.group_rows * longest)
                elif region.lifetime is None:
                    rows = memory.group_rows * (math.prod(grid[1:]) + 1)
                words[region], words["rows", region] = stride, rows | 1
                stride += (rows | 1) * size
                stride += -stride % memory.line
        shared = self._reserve(memory.sizes["shared"] + tasks * stride, memory.line)
        return words | {
            "shared": shared,
            "task": shared + memory.sizes["shared"] * self._memory.itemsize,
            "stride": stride,
            "order": order.ctypes.data,
            "starts": layout.starts.ctypes.data,
            "lengths": layout.lengths.ctypes.data,
        }

    def _reserve(self, size: int, line: int) -> int:
        """The address of so many numbers, on a cache line, with room to read past the end."""
        needed, dtype = size + 4 * line, self._memory.dtype
        if not needed <= self._memory.size <= 8 * needed:
            self._memory = np.empty(0, dtype)
            try:
                self._memory = np.empty(needed + needed // 4, dtype)  # ragged batches vary a little
            except MemoryError:
                raise BackendError(
                    f"This call needs {needed * dtype.itemsize / 2**30:.1f} GiB of working memory. "
                    "Use smaller batches or shorter sequences."
                ) from None
            self._start = self._memory.ctypes.data
        return self._start + -self._start % (line * dtype.itemsize)


class CpuSession:
    def __init__(self, executable: CpuExecutable, workspace: Workspace) -> None:
        self._executable, self._workspace = executable, workspace
        self._buffers: dict[int, Sequence[Array]] = {}

    def run(self, part: int, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        executable, words = self._executable, self._workspace.words
        buffers = self._buffers[part] = (*inputs, *outputs)  # later parts read them too
        for slot, buffer in zip(executable.slots[part], buffers):  # noqa: B905
            words[slot] = buffer.ctypes.data
        self._function = executable.parts[part]
        words[executable.repeat] = 0
        self.repeat()
        words[executable.repeat] = 1

    def repeat(self) -> None:
        executable, workspace = self._executable, self._workspace
        if workspace.workers:
            executable.library.pool.wake(workspace.workers)
        self._function(workspace.address, 0, 1)
        if rows := workspace.words[executable.bad_table]:
            workspace.words[executable.bad_table] = 0
            (index,) = struct.unpack_from("d", workspace.words, 8 * executable.bad_index)
            raise index_error(index, rows)

    def __del__(self) -> None:
        if len(self._executable.spare) < _SPARE_WORKSPACES:
            self._executable.spare.append(self._workspace)
