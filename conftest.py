"""Fixtures for the tests of every package."""

import functools
import json

import pytest

import tectum
from tectum.__main__ import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. Gives its output, or its message if it should fail."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with pytest.raises(SystemExit) as ending:
            main(command.split())
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return err if status else json.loads(out) if "--json" in command else out

    return run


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
