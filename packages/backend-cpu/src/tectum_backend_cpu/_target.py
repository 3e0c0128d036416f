"""The processor that code is generated for."""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

import llvmlite.binding as llvm

from tectum import BackendError
from tectum_backend_cpu._ir import I32, I64, Function

# Older members of the x86-64 family, so that a new machine can run the code that they would.
_X86_LEVELS = {256: "x86-64-v3", 128: "x86-64-v2"}


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    vector_bits: int

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def registers(self) -> int:
        return 16 if self.is_x86 and self.vector_bits < 512 else 32


@functools.cache
def host(vector_bits: int | None = None) -> Target:
    """This machine, with its widest vectors or with narrower ones."""
    features = llvm.get_host_cpu_features()
    widest = 512 if features.get("avx512vl") else 256 if features.get("avx2") else 128
    target = Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten(), widest)
    if vector_bits in (None, widest):
        return target
    if vector_bits not in _X86_LEVELS or vector_bits > widest:
        widths = " or ".join(str(bits) for bits in (128, 256, 512) if bits <= widest)
        raise BackendError(f"This CPU has vectors of {widths} bits, not {vector_bits}.")
    return Target(target.triple, _X86_LEVELS[vector_bits], "", vector_bits)


@contextlib.contextmanager
def flushing_denormals(function: Function, target: Target) -> Iterator[None]:
    """Treat denormals as zero within a block. Vanishing gradients would be many times slower."""
    if target.is_x86:
        saved, changed = function.array(I32, 1), function.array(I32, 1)
        function.perform("llvm.x86.sse.stmxcsr", saved)
        changed[0] = saved[0] | 0x8040  # flush to zero, and denormals are zero
        function.perform("llvm.x86.sse.ldmxcsr", changed)
        yield
        function.perform("llvm.x86.sse.ldmxcsr", saved)
    elif target.is_arm:
        control = function.call("llvm.aarch64.get.fpcr", I64)
        function.perform("llvm.aarch64.set.fpcr", control | 1 << 24)
        yield
        function.perform("llvm.aarch64.set.fpcr", control)
    else:
        yield
