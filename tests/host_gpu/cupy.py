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
limits = SimpleNamespace(free_bytes=2**33, dlpack_type=2)
_GUARD = 256
_selection = threading.local()


def _current_device():
    return getattr(_selection, "number", 0)


@contextlib.contextmanager
def _select(device):
    outer, _selection.number = _current_device(), device
    try:
        yield
    finally:
        _selection.number = outer


class OutOfMemoryError(MemoryError):
    pass


class ndarray:  # noqa: N801
    """Unlike NumPy's, it is converted only by ``get``."""

    def __init__(self, array, device=None):
        self._array, self.device = array, device or SimpleNamespace(id=_current_device())
        self.data = SimpleNamespace(ptr=array.ctypes.data)
        self.flags = SimpleNamespace(c_contiguous=array.flags.c_contiguous)
        for name in "shape", "ndim", "size", "nbytes", "dtype":
            setattr(self, name, getattr(array, name))

    def _touch(self):
        """CuPy queues work on the current device, where it races with that on the array's own."""
        assert self.device.id == _current_device(), "the array is not on the current device"
        assert get_current_stream().recorded is None, "a graph would not hold this work"

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __dlpack_device__(self):
        return limits.dlpack_type, self.device.id

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __len__(self):
        return len(self._array)

    def __bool__(self):
        return bool(self.get())

    def __getitem__(self, index):
        part = np.asarray(self._array[index])
        if not np.may_share_memory(part, self._array):
            self._touch()
        return ndarray(part, self.device)

    def __setitem__(self, index, value):
        if not (isinstance(value, ndarray) or np.isscalar(value)):
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        self._touch()
        self._array[index] = getattr(value, "_array", value)

    def reshape(self, *shape):
        return ndarray(self._array.reshape(*shape), self.device)

    def copy(self):
        self._touch()
        return ndarray(self._array.copy())

    def get(self):
        self._touch()
        calls["to host"] += 1
        return self._array.copy()

    def set(self, array):
        self._touch()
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
    if array.__dlpack_device__()[1] != _current_device():  # as PyTorch does
        raise BufferError("Can't export tensors on a different CUDA device index.")
    return ndarray(np.from_dlpack(array))


class Stream:
    """Work is done at once, unless it is being captured."""

    _thread = threading.local()
    by_pointer = {}  # noqa: RUF012

    def __init__(self, non_blocking=False):
        self.ptr, self.recorded, self._can_capture = id(self), None, non_blocking
        self.by_pointer[self.ptr], self.awaited = self, []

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

    def record(self):
        """An event, which knows how much work had been asked for."""
        return self, calls.total()

    def wait_event(self, event):
        self.awaited.append(event)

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
    Device=_select,
    Stream=Stream,
    get_current_stream=get_current_stream,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(memsetAsync=_memset),
)
