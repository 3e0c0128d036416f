"""The device memory of one call, and the frame through which kernels find it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tectum import Array
from tectum.compiler import SEQUENCE, Axis, Batch, Buffer, Place, Role, index_error
from tectum_backend_cupy._gpu import SCRATCH_BYTES, Gpu
from tectum_backend_cupy._memory import Row, grid_strides
from tectum_backend_cupy._plan import Plan
from tectum_backend_cupy._steps import Steps

_ALIGNMENT = 256


class Workspace:
    """Serves one call at a time. A batch of the same shape as the last keeps every address."""

    def __init__(self, plan: Plan, gpu: Gpu, tables: Mapping[Buffer, Any]) -> None:
        self._plan, self._gpu, self._dtype = plan, gpu, plan.program.dtype
        self._words = np.zeros(plan.frame_type.itemsize // 8, np.int64)
        self._frame = self._words.view(plan.frame_type)[0]
        self._addresses = self._frame["buffers"]
        self.frame = gpu.empty(self._words.shape, np.int64)
        self._memory = gpu.empty((0,), np.uint8)
        self._shape: object = None
        self._tables_key: object = None
        self._external: dict[tuple[Role, int], int] = {
            (buffer.role, buffer.key): number
            for buffer, number in plan.memory.numbers.items()
            if buffer.role in (Role.ARGUMENT, Role.RESULT)
        }
        for buffer, table in tables.items():
            self._addresses[plan.memory.numbers[buffer]] = table.data.ptr
        self.steps: dict[Axis, Steps] = {}

    def prepare(self, batch: Batch) -> bool:
        """Take on a batch, and return whether the work that was queued for the last one fits it."""
        self._frame["seed"] = batch.seed
        key = (batch.layout, batch.counts) if batch.rows is None else None
        if key is not None and key == self._tables_key:
            return True
        self._tables_key = None
        self._describe(batch)
        shape = self.count, self.steps, batch.layout.grid
        if not (is_same := shape == self._shape):
            self._shape = None
            self._allocate()
        self._shape, self._tables_key = shape, key
        return is_same

    def _describe(self, batch: Batch) -> None:
        plan, frame, layout = self._plan, self._frame, batch.layout
        order = batch.longest_first() if SEQUENCE in plan.axes else batch.examples
        frame["count"] = self.count = len(order)
        self.strides, dimensions = grid_strides(layout.grid), plan.program.grid_dimensions
        frame["sizes"][:dimensions] = layout.grid[:dimensions]
        frame["strides"][:dimensions] = self.strides[:dimensions]
        counted = zip(plan.program.counted_axes, batch.counts, strict=True)
        steps = {axis: Steps(self.count, longest) for axis, longest in counted}
        tables = {"order": order}
        if SEQUENCE in plan.axes:
            steps[SEQUENCE] = Steps.of(lengths := layout.lengths[order])
            tables["starts"] = layout.starts[order]
            if (offsets := steps[SEQUENCE].offsets) is not None:
                tables |= {"lengths": lengths, "offsets": offsets}
        at = self._upload(tables)
        frame["order"], self.steps = at["order"], {axis: steps[axis] for axis in plan.axes}
        for index, (axis, along) in enumerate(self.steps.items()):
            own = at if axis is SEQUENCE else {}
            addresses = (own.get(name, 0) for name in ("starts", "lengths", "offsets"))
            frame["steps"][index] = *addresses, along.count, along.longest

    def _upload(self, tables: Mapping[str, Array]) -> dict[str, int]:
        """In one copy."""
        self._tables = self._gpu.upload(np.concatenate(list(tables.values())))
        starts = np.cumsum([0, *(table.nbytes for table in tables.values())])
        return dict(zip(tables, (self._tables.data.ptr + starts).tolist(), strict=False))

    def _allocate(self) -> None:
        memory = self._plan.memory
        sizes = memory.sizes(self.first_row(), self.steps)
        self.bytes = {buffer: size * self._dtype.itemsize for buffer, size in sizes.items()}
        self._starts, needed = {}, SCRATCH_BYTES * self._plan.multiplies
        for buffer, size in self.bytes.items():
            self._starts[buffer] = needed
            needed += size + -size % _ALIGNMENT
        if not needed <= self._memory.size <= 8 * needed:
            self._memory = self._gpu.empty((0,), np.uint8)
            self._memory = self._gpu.empty((needed,), np.uint8)
        for buffer, number in memory.numbers.items():
            if not buffer.role.is_external:
                self._addresses[number] = self.address(buffer)

    def first_row(self, number: int = 0, origin: int = 0, turn: int = 0) -> Row:
        return Row(number, 0, origin, turn, self.count, self.strides)

    @property
    def scratch(self) -> int:
        """The address of cuBLAS's own memory."""
        return self._memory.data.ptr

    def address(self, buffer: Buffer) -> int:
        return self._memory.data.ptr + self._starts[self._plan.memory.home(buffer)]

    def bind(self, role: Role, first: int, buffers: Sequence[Any]) -> None:
        """Point the frame at arguments or results, which are numbered from ``first``."""
        for index, buffer in enumerate(buffers, first):
            if (number := self._external.get((role, index))) is not None:
                self._addresses[number] = buffer.data.ptr

    def send_frame(self) -> None:
        self.frame.set(self._words)

    def check_indices(self) -> None:
        """Wait for the GPU, and raise the error of a look-up that left its table."""
        seen = self.frame.get().view(self._plan.frame_type)[0]
        if seen["bad_table"]:
            self.send_frame()
            raise index_error(seen["bad_index"], seen["bad_table"])

    def has_halted(self, flag: Place, row: Row) -> bool:
        """Wait for the GPU, and tell whether a step has set the flag of every example."""
        offset = self._plan.memory.offset(flag, row, writing=True) * self._dtype.itemsize
        start = self._starts[flag.buffer] + offset
        flags = self._memory[start : start + self.count * self._dtype.itemsize]
        return bool(flags.get().view(self._dtype).all())
