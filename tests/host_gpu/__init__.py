"""Stands in for CuPy and cuBLAS, so that the whole backend runs on the host."""
