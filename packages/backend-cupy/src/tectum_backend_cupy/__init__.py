"""Compiles tectum's graphs to fused CUDA kernels, and runs them with CuPy."""

from tectum_backend_cupy._backend import CupyBackend

__all__ = ["CupyBackend"]
