"""Calls compiled code. Workspaces are reused, and go when their network does."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from tectum import Array
from tectum.compiler import Batch, index_error
from tectum_backend_cpu._code import Code
from tectum_backend_cpu._workspace import Workspace

_SPARE_WORKSPACES = 4


class CpuExecutable:
    def __init__(self, code: Code, threads: int) -> None:
        self._code, self._threads = code, threads
        self.rereads = code.rereads
        self._spare: list[Workspace] = []

    @property
    def source(self) -> str:
        """The LLVM IR."""
        return self._code.rendering.source

    def open(self, batch: Batch) -> CpuSession:
        try:
            workspace = self._spare.pop()
        except IndexError:
            workspace = Workspace(self._code, self._threads)
        workspace.prepare(batch)
        return CpuSession(self._code, workspace, self._spare)


class CpuSession:
    def __init__(self, code: Code, workspace: Workspace, spare: list[Workspace]) -> None:
        self._code, self._workspace, self._spare = code, workspace, spare
        self._buffers: dict[int, Sequence[Array]] = {}

    def run(self, part: int, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        code, words = self._code, self._workspace.words
        buffers = self._buffers[part] = (*inputs, *outputs)  # later parts read them too
        for slot, buffer in zip(code.slots[part], buffers):  # noqa: B905
            words[slot] = id(buffer)
        self._function, words[code.repeat] = code.parts[part], 0
        self._call()

    def repeat(self) -> None:
        code, words = self._code, self._workspace.words
        words[code.thin] = 0  # packing pays after all, as it is done only this once
        self._call()
        words[code.repeat] = 1

    def _call(self) -> None:
        code, workspace = self._code, self._workspace
        if workspace.workers:
            code.pool.wake(workspace.workers)
        self._function(workspace.address, 0, 1)
        if rows := workspace.words[code.bad_table]:
            workspace.words[code.bad_table] = 0
            (index,) = struct.unpack_from("d", workspace.words, 8 * code.bad_index)
            raise index_error(index, rows)

    def __del__(self) -> None:
        if len(self._spare) < _SPARE_WORKSPACES:
            self._spare.append(self._workspace)
