"""A program's machine code, which every network with the same graph shares."""

import ctypes
import functools

import numpy as np

from tectum.compiler import Program, Role, schedule
from tectum_backend_cpu._codegen.program import Rendering
from tectum_backend_cpu._jit import MachineCode
from tectum_backend_cpu._runtime.library import library
from tectum_backend_cpu._target import Target

_Part = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 3)  # releases the GIL


class Code:
    def __init__(self, program: Program, target: Target) -> None:
        bits = 8 * program.dtype.itemsize
        plan = schedule(program)
        self.rendering = Rendering(plan, target, bits)
        self.dtype, self.counted_axes = program.dtype, program.counted_axes
        runtime, frame = library(target, bits), self.rendering.frame
        self.pool = runtime.pool
        self._loaded = MachineCode(self.rendering.source, target)
        self.parts = [_Part(self._loaded.address(f"part{i}")) for i in range(len(program.parts))]
        self._tables = {
            buffer: np.ascontiguousarray(buffer.key, self.dtype)
            for buffer in plan.lifetimes
            if buffer.role is Role.TABLE
        }
        self.addresses = runtime.addresses | {b: id(t) for b, t in self._tables.items()}
        """The words of a frame that are the same in every call."""
        self.order, self.starts, self.lengths = (frame[k] for k in ("order", "starts", "lengths"))
        arguments = (frame[Role.ARGUMENT, i] for i in range(len(program.inputs)))
        results = (frame[Role.RESULT, i] for i in range(len(program.outputs)))
        self.slots = [
            [*(next(arguments) for _ in part.inputs), *(next(results) for _ in part.outputs)]
            for part in program.parts
        ]
        """For each part, where in the frame the addresses of its buffers go."""
        self.seed, self.repeat, self.thin, self.bad_table, self.bad_index = (
            frame[key] for key in ("seed", "repeat", "thin", "bad table", "bad index")
        )
        self.rereads = plan.rereads


code_for = functools.lru_cache(maxsize=128)(Code)
