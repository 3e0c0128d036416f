"""Runs a compiled program. Workspaces are reused with their graphs, and go with their network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tectum.compiler import Batch, Program, Role
from tectum_backend_cupy._gpu import Gpu
from tectum_backend_cupy._plan import Plan
from tectum_backend_cupy._queue import Queue
from tectum_backend_cupy._workspace import Workspace

_SPARE_RUNNERS = 2


class CupyExecutable:
    def __init__(self, program: Program, gpu: Gpu) -> None:
        self.plan, self.gpu = Plan(program), gpu
        self.rereads, self.source = self.plan.rereads, self.plan.source
        with gpu.selected():
            kernel_named = gpu.compile(self.source)
            self.kernels = {launch.name: kernel_named(launch.name) for launch in self.plan.launches}
        self.tables = {
            buffer: gpu.upload(np.ascontiguousarray(buffer.key, program.dtype))
            for buffer in self.plan.memory.numbers
            if buffer.role is Role.TABLE
        }
        self.spare: list[_Runner] = []

    def open(self, batch: Batch) -> CupySession:
        with self.gpu.selected():
            try:
                runner = self.spare.pop()
            except IndexError:
                runner = _Runner(self)
            if runner.stream.ptr != self.gpu.stream.ptr:
                runner = _Runner(self)
            if not runner.workspace.prepare(batch):
                runner.queue.forget()
        return CupySession(self, runner)


class _Runner:
    def __init__(self, executable: CupyExecutable) -> None:
        plan, gpu = executable.plan, executable.gpu
        self.workspace = Workspace(plan, gpu, executable.tables)
        self.queue = Queue(plan, gpu, executable.kernels, self.workspace)
        self.stream = gpu.stream
        """The one on which all its memory is allocated."""


class CupySession:
    def __init__(self, executable: CupyExecutable, runner: _Runner) -> None:
        self._executable, self._runner = executable, runner
        self._buffers: dict[int, Sequence[Any]] = {}

    def run(self, part: int, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._buffers[part] = *inputs, *outputs  # later parts read them too
        earlier = self._executable.plan.program.parts[:part]
        self._runner.workspace.bind(Role.ARGUMENT, sum(len(p.inputs) for p in earlier), inputs)
        self._runner.workspace.bind(Role.RESULT, sum(len(p.outputs) for p in earlier), outputs)
        self._part = part
        self._call(sends_frame=True)

    def repeat(self) -> None:
        self._call(sends_frame=False)

    def _call(self, *, sends_frame: bool) -> None:
        executable, runner = self._executable, self._runner
        with executable.gpu.on_behalf_of(runner.stream):
            if sends_frame:
                runner.workspace.send_frame()
            runner.queue.run(self._part)
            if executable.plan.looks_up:
                runner.workspace.check_indices()

    def __del__(self) -> None:
        if len(self._executable.spare) < _SPARE_RUNNERS:
            self._executable.spare.append(self._runner)
