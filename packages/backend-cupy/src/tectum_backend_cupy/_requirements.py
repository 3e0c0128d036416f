"""Finds out what is missing without importing CuPy, which is slow."""

import ctypes
import importlib.util
import sys

from tectum import BackendError

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_NOT_INITIALIZED, _NO_DEVICE = 3, 100  # of CUresult


def require_gpu(number: int) -> None:
    """Raise one error that names all that stands between this process and the device."""
    if problems := [
        problem for problem in (_device_problem(number), _library_problem()) if problem
    ]:
        raise BackendError(f"The cupy backend cannot run here. {' '.join(problems)}")


def _device_problem(number: int) -> str | None:
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return "There is no NVIDIA driver: install one, on a machine with an NVIDIA GPU."
    count = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status == _NO_DEVICE:
        return "The NVIDIA driver finds no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES."
    if status == _NOT_INITIALIZED:
        return "CUDA cannot start in a process forked from one that used it: spawn the workers."
    if status:
        return f"The NVIDIA driver fails to start, with CUDA error {status}: check nvidia-smi."
    if number >= count.value:
        return f"There is no GPU {number}: they are numbered from 0 to {count.value - 1}."
    return None


def _library_problem() -> str | None:
    if importlib.util.find_spec("cupy") and importlib.util.find_spec("nvmath"):
        return None
    return (
        'CuPy or nvmath is not installed: pip install "cupy-cuda13x[ctk]" nvmath-python, '
        "with cuda12x if nvidia-smi shows CUDA 12."
    )
