"""Builds CUDA source with the C++ compiler, and runs its kernels on fibres."""

import ctypes
import functools
import hashlib
import subprocess
import tempfile
import threading
from pathlib import Path

HERE = Path(__file__).parent
_FLAGS = "-std=c++20", "-shared", "-fPIC", "-ffp-contract=off", "-U_FORTIFY_SOURCE", "-w"
_one_launch_at_a_time = threading.Lock()


def _build(source, *flags, mode=ctypes.RTLD_LOCAL):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, hashlib.sha256(source.encode()).hexdigest())
        command = ["c++", *_FLAGS, *flags, "-I", HERE, "-x", "c++", "-", "-o", library]
        built = subprocess.run(command, input=source, text=True, capture_output=True)
        assert built.returncode == 0, built.stderr
        return ctypes.CDLL(str(library), mode)


@functools.cache
def _threads():
    library = _build((HERE / "threads.cpp").read_text(), "-O2", mode=ctypes.RTLD_GLOBAL)
    library.launch.restype = ctypes.c_bool
    return library


@functools.cache
def build(source):
    _threads()
    # Without this flag, the shared memory of a template would be one object in all modules.
    return _build('#include "cuda.h"\n' + source, "-fno-gnu-unique", "-Wl,-Bsymbolic")


def launch(kernel, blocks, threads, words):
    assert 0 < blocks < 2**31
    assert 0 < threads <= 1024
    with _one_launch_at_a_time:
        is_sound = _threads().launch(kernel, blocks, threads, (ctypes.c_int64 * 5)(*words))
    assert is_sound, "threads were left at a barrier, or shuffled with a lane outside their mask"
