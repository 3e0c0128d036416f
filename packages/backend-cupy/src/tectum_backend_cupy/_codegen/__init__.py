"""Writes the CUDA source of a schedule's kernels."""
