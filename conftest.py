"""Fixtures for the tests of every package."""

import functools

import pytest

import tectum


@pytest.fixture(params=sorted(tectum.backends))
def backend(request):
    """The name of each installed backend in turn."""
    return request.getfixturevalue("gpu") if request.param == "cupy" else request.param


@pytest.fixture
def gpu(request):
    """The name of the CUDA backend, which works on a GPU if there is one, and else on the host."""
    try:
        tectum.backends.build("cupy")
    except tectum.BackendError:
        request.getfixturevalue("host_gpu")
    return "cupy"


@pytest.fixture
def host_gpu(monkeypatch):
    """Swap CuPy and cuBLAS for stand-ins that run the same kernels on the host."""
    pytest.importorskip("cupy")
    from tectum_backend_cupy import _backend, _gpu
    from tests.host_gpu import cublas, cupy

    monkeypatch.setattr(_backend, "require_gpu", lambda number: None)
    monkeypatch.setattr(_gpu, "cupy", cupy)
    monkeypatch.setattr(_gpu, "cublas", cublas)
    monkeypatch.setattr(_gpu, "gpu", functools.cache(_gpu.Gpu))  # no handle outlives the swap
    cupy.calls.clear()
    return cupy
