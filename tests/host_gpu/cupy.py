"""The part of CuPy that the backend uses, with CuPy's refusals and a count of what it was asked."""

import contextlib
import ctypes
import functools
import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np

from . import kernels

calls = Counter()
"""Of kernels, products, graphs and copies to the host. Work that a graph replays is not counted."""
limits = SimpleNamespace(free_bytes=2**33, dlpack_device=(2, 0))
_GUARD = 256


class OutOfMemoryError(MemoryError):
    pass


class ndarray:  # noqa: N801
    """Unlike NumPy's, it is converted only by ``get``."""

    device = SimpleNamespace(id=0)

    def __init__(self, array):
        self._array = array
        self.data = SimpleNamespace(ptr=array.ctypes.data)
        for name in "shape", "ndim", "size", "nbytes", "dtype", "flags":
            setattr(self, name, getattr(array, name))

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __dlpack_device__(self):
        return limits.dlpack_device

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __len__(self):
        return len(self._array)

    def __bool__(self):
        return bool(self.get())

    def __getitem__(self, index):
        return ndarray(np.asarray(self._array[index]))

    def __setitem__(self, index, value):
        if not (isinstance(value, ndarray) or np.isscalar(value)):
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        self._array[index] = getattr(value, "_array", value)

    def reshape(self, *shape):
        return ndarray(self._array.reshape(*shape))

    def copy(self):
        return ndarray(self._array.copy())

    def get(self):
        assert get_current_stream().recorded is None, "a capture cannot wait for the GPU"
        calls["to host"] += 1
        return self._array.copy()

    def set(self, array):
        assert get_current_stream().recorded is None
        assert (array.shape, array.dtype) == (self.shape, self.dtype)
        self._array[...] = array


def empty(shape, dtype):
    """Full of NaN, and with NaN on both sides, so that reading what was never written shows."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size > limits.free_bytes:
        raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
    block = np.full(size + 3 * _GUARD, 0xFF, np.uint8)
    start = _GUARD + -block.ctypes.data % _GUARD
    return ndarray(block[start : start + size].view(dtype).reshape(shape))


def asarray(a, dtype=None, order=None):
    if isinstance(a, ndarray):
        return ndarray(np.asarray(a._array, dtype, order))
    copy = empty(a.shape, dtype or a.dtype)
    copy._array[...] = a
    return copy


def from_dlpack(array):
    return ndarray(np.from_dlpack(array))


class Stream:
    """Work is done at once, unless it is being captured."""

    _thread = threading.local()
    by_pointer = {}  # noqa: RUF012

    def __init__(self, non_blocking=False):
        self.ptr, self.recorded, self._can_capture = id(self), None, non_blocking
        self.by_pointer[self.ptr] = self

    def __enter__(self):
        self._outer, self._thread.current = get_current_stream(), self
        return self

    def __exit__(self, *error):
        self._thread.current = self._outer

    def do(self, kind, work):
        if self.recorded is None:
            calls[kind] += 1
            work()
        else:
            self.recorded.append(work)

    def synchronize(self):
        calls["synchronize"] += 1

    def begin_capture(self):
        assert self._can_capture
        self.recorded = []

    def end_capture(self):
        recorded, self.recorded = self.recorded, None

        def launch():
            get_current_stream().do("graph", lambda: [work() for work in recorded])

        return SimpleNamespace(launch=launch)


_DEFAULT_STREAM = Stream()


def get_current_stream():
    return getattr(Stream._thread, "current", _DEFAULT_STREAM)


class RawModule:
    def __init__(self, code, options):
        self._code = code

    def get_function(self, name):
        kernel = getattr(kernels.build(self._code), name)

        def call(grid, block, args):
            words = [arg.data.ptr if isinstance(arg, ndarray) else arg.item() for arg in args]
            work = functools.partial(kernels.launch, kernel, *grid, *block, words)
            get_current_stream().do("kernel", work)

        return call


def _memset(ptr, value, size, stream):
    Stream.by_pointer[stream].do("memset", lambda: ctypes.memset(ptr, value, size))


cuda = SimpleNamespace(
    Device=lambda device: contextlib.nullcontext(),
    Stream=Stream,
    get_current_stream=get_current_stream,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(memsetAsync=_memset),
)
