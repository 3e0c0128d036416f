"""Compiles tectum's graphs to SIMD machine code through LLVM, and runs it on all cores."""

from tectum_backend_cpu._backend import CpuBackend

__all__ = ["CpuBackend"]
