"""The checked way into compiled code. Backends trust whatever comes through here."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tectum._backend import Backend, Batch
from tectum._errors import DataError
from tectum._graph.program import Program
from tectum._graph.value import BATCH, SEQUENCE, SHARED, Value
from tectum._layout import Layout, as_indices

Seed = int | Sequence[int]
Shapes = list[tuple[int, ...]]


class Kernel:
    """A program compiled by a backend."""

    def __init__(self, program: Program, backend: Backend) -> None:
        self.program, self.backend = program, backend
        self.executable = backend.compile(program)
        self.shapes = functools.lru_cache(maxsize=4)(functools.partial(_shapes, program))
        self._writes_steps = any(value.axis is SEQUENCE for value in program.outputs)
        self._positions = {value: index for index, value in enumerate(program.inputs)}

    def start(
        self,
        inputs: Sequence[Any],
        layout: Layout,
        *,
        rows: ArrayLike | None = None,
        seed: Seed = 0,
        out: Sequence[Any] | None = None,
    ) -> "Call":
        """Run the first part. Its results are the call's ``outputs``."""
        program = self.program
        if program.grid_dimensions not in (0, len(layout.grid)):
            raise DataError(
                f"This needs grids of one shape, with {program.grid_dimensions} axes between the "
                "batch and the columns."
            )
        if self._writes_steps and not layout.is_end_to_end:
            _refuse_overlap(layout)
        counts = tuple([self._count(axis.steps, inputs) for axis in program.counted_axes])
        call = Call(self, Batch(layout, _check_rows(rows, layout.count), _noise_seed(seed), counts))
        call.outputs = call.run(0, inputs, out)
        return call

    def _count(self, steps: int | Value | None, inputs: Sequence[Any]) -> int:
        count: Any = steps
        if isinstance(steps, Value):
            count = self.backend.to_numpy(inputs[self._positions[steps]]).item()
        if not (1 <= count <= 2**24 and count == int(count)):
            raise DataError(f"A scan takes a whole number of steps from 1 to 2**24, not {count}.")
        return int(count)


class Call:
    """A kernel at work on one batch."""

    outputs: list[Any]

    def __init__(self, kernel: Kernel, batch: Batch) -> None:
        self._backend, self._dtype = kernel.backend, kernel.program.dtype
        self._in_place = kernel.program.in_place
        self._executable, self._batch = kernel.executable, batch
        self._shapes = kernel.shapes(batch.layout.count, batch.layout.total, batch.counts)
        self._has_gaps = batch.rows is not None or not batch.layout.is_end_to_end
        self.session = kernel.executable.open(batch)

    def run(self, part: int, inputs: Sequence[Any], out: Sequence[Any] | None = None) -> list[Any]:
        """Run a part. The arguments of earlier parts must not have changed in the meantime."""
        backend, dtype, (arguments, results) = self._backend, self._dtype, self._shapes[part]
        buffers = [backend.asarray(buffer, dtype) for buffer in inputs]
        _check_sizes(buffers, arguments)
        if out is None:
            outputs = [backend.empty(shape, dtype) for shape in results]
            for buffer in outputs if self._has_gaps else ():
                backend.write(buffer, 0)
        else:
            outputs = list(out)
            for index, buffer in enumerate(outputs):
                own = self._in_place.get(index)
                others = [one for place, one in enumerate(buffers) if place != own]
                backend.check_output(buffer, dtype, others + outputs[:index])
            _check_sizes(outputs, results)
        self.session.run(part, buffers, outputs)
        self._buffers = buffers, outputs
        return outputs

    def again(self, rows: ArrayLike | None, seed: Seed) -> None:
        """Run a program of one part on the same buffers, which need no second check."""
        layout, _, _, counts = self._batch
        batch = Batch(layout, _check_rows(rows, layout.count), _noise_seed(seed), counts)
        self._executable.open(batch).run(0, *self._buffers)


def _shapes(
    program: Program, count: int, total: int, counts: tuple[int, ...]
) -> list[tuple[Shapes, ...]]:
    """Of each part's arguments and results, for a batch of so many examples and steps."""
    places = {BATCH: count, SEQUENCE: total}
    places |= {axis: count * n for axis, n in zip(program.counted_axes, counts, strict=True)}

    def shape(value: Value) -> tuple[int, ...]:
        axis, width, rows = value.shape
        if axis is SHARED:
            return (rows, width) if rows > 1 else (width,)
        return places[axis], rows * width

    return [tuple([shape(value) for value in side] for side in part) for part in program.parts]


def _check_sizes(buffers: Sequence[Any], shapes: Shapes) -> None:
    if [buffer.shape for buffer in buffers] == shapes:
        return
    if len(buffers) != len(shapes):
        raise DataError(f"Expected {len(shapes)} arrays, and got {len(buffers)}.")
    for buffer, shape in zip(buffers, shapes, strict=True):
        if math.prod(buffer.shape) != math.prod(shape):
            raise DataError(f"Expected an array of shape {shape}, not {buffer.shape}.")


def _check_rows(rows: ArrayLike | None, count: int) -> Any:
    if rows is None:
        return None
    indices = as_indices(rows, "rows")
    if indices.size and indices.view(np.uint64).max() >= count:
        raise DataError(f"rows must number examples from 0 to {count - 1}.")
    return indices


def _refuse_overlap(layout: Layout) -> None:
    order = np.argsort(layout.starts)
    if np.any(np.diff(layout.starts[order]) < layout.lengths[order][:-1]):
        raise DataError("Windows that overlap cannot each have a result at every step.")


def _noise_seed(seed: Seed) -> int:
    bits = 0
    for number in seed if isinstance(seed, tuple | list) else (seed,):
        if not isinstance(number, int | np.integer):
            raise DataError(f"seed must be a whole number or a tuple of them, not {seed!r}.")
        bits = (bits + int(number)) * 0x9E3779B97F4A7C15 % 2**64
        bits ^= bits >> 32
    return bits % 2**32
