"""Every call of CuPy and cuBLAS. Work is queued on CuPy's current stream."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cupy
import numpy as np
from nvmath.bindings import cublas

from tectum import Array, BackendError, DataError
from tectum_backend_cupy._codegen.prelude import COMPILER_OPTIONS

SCRATCH_BYTES = 32 * 2**20
"""What NVIDIA advises for cuBLAS on Hopper. With none given, cuBLAS allocates in every graph."""


class Matrix(NamedTuple):
    """Numbers on the device, row after row."""

    address: int
    rows: int
    columns: int
    pitch: int
    is_transposed: bool = False
    """Whether a product takes its transpose."""


class Gpu:
    def __init__(self, number: int, tf32: bool) -> None:
        self._number = number
        self._math = cublas.Math.TF32_TENSOR_OP_MATH if tf32 else cublas.Math.DEFAULT_MATH
        self._handle_lock = threading.Lock()

    @contextlib.contextmanager
    def selected(self) -> Iterator[None]:
        """CuPy queues work on the current device, whichever device the arrays are on."""
        try:
            with cupy.cuda.Device(self._number):
                yield
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise BackendError(
                f"GPU {self._number} is out of memory. Use a smaller batch size, as in "
                f"adam(batch_size=8), or shorter sequences. CuPy says: {error}"
            ) from None

    def holds(self, data: Any) -> bool:
        return isinstance(data, cupy.ndarray) and data.device.id == self._number

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        with self.selected():
            return cupy.empty(shape, dtype)

    def upload(self, array: Array) -> Any:
        with self.selected():
            return cupy.asarray(array)

    def adopt(self, data: Any, dtype: np.dtype[Any], name: str) -> Any:
        """Another library's array, in its own memory if it is contiguous and of this dtype."""
        if self.holds(data) and data.dtype == dtype and data.flags.c_contiguous:
            return data
        if (number := data.__dlpack_device__()[1]) != self._number:
            raise DataError(
                f"{name} is on GPU {number}, and the backend on GPU {self._number}. "
                f"Move it, or use cupy(device={number})."
            )
        with self.selected():
            try:  # DLPack makes the current stream wait for the one that is writing the array.
                array = data if self.holds(data) else cupy.from_dlpack(data)
            except BufferError as error:
                raise DataError(f"{name} cannot be shared with CuPy: {error}") from error
            if array.dtype.kind not in "biuf":
                raise DataError(f"{name} must hold real numbers, and has dtype {array.dtype}.")
            return cupy.asarray(array, dtype, order="C")

    def compile(self, source: str) -> Callable[[str], Any]:
        """A function from a kernel's name to the kernel. CuPy keeps the binary on disk."""
        return cupy.RawModule(code=source, options=COMPILER_OPTIONS).get_function

    @property
    def stream(self) -> Any:
        return cupy.cuda.get_current_stream()

    def clear(self, address: int, size: int) -> None:
        cupy.cuda.runtime.memsetAsync(address, 0, size, self.stream.ptr)

    @contextlib.contextmanager
    def on_behalf_of(self, home: Any) -> Iterator[None]:
        """Order the current stream's work within another's, whose memory it uses.

        CuPy's pool hands out a freed block at once, for more work on the stream that allocated it.
        """
        with self.selected():
            if (current := self.stream).ptr == home.ptr:
                yield
                return
            current.wait_event(home.record())
            try:
                yield
            finally:
                home.wait_event(current.record())

    @functools.cached_property
    def _handle(self) -> int:
        """All threads take turns with one, as it holds device memory and is never freed."""
        handle = cublas.create()
        cublas.set_math_mode(handle, self._math)
        return handle

    def record(self, queue_work: Callable[[], None]) -> Callable[[], None]:
        """A function that replays, as one CUDA graph, the work that this one would queue.

        The work must have run before, since a capture forbids much of what cuBLAS does to start.
        """
        with cupy.cuda.Stream(non_blocking=True) as stream:  # the default one cannot be captured
            stream.begin_capture()
            try:
                queue_work()
            finally:
                graph = stream.end_capture()
        return graph.launch

    @contextlib.contextmanager
    def multiplier(self, dtype: np.dtype[Any], scratch: int) -> Iterator[Callable[..., None]]:
        """A function that queues ``out = left @ right``, or with ``adds``, ``out += ...``."""
        factors = np.array([0, 1], dtype)
        gemm = cublas.sgemm if dtype == np.float32 else cublas.dgemm

        def multiply(out: Matrix, left: Matrix, right: Matrix, *, adds: bool) -> None:
            zero = factors.ctypes.data
            one, depth = zero + dtype.itemsize, left.rows if left.is_transposed else left.columns
            # cuBLAS reads columns first, so it sees transposes: out.T = right.T @ left.T.
            gemm(
                self._handle, _operation(right), _operation(left), out.columns, out.rows, depth,
                one, right.address, right.pitch, left.address, left.pitch,
                one if adds else zero, out.address, out.pitch,
            )  # fmt: skip

        with self._handle_lock:
            cublas.set_stream(self._handle, self.stream.ptr)  # which also resets the workspace
            cublas.set_workspace(self._handle, scratch, SCRATCH_BYTES)
            yield multiply


def _operation(matrix: Matrix) -> int:
    return cublas.Operation.T if matrix.is_transposed else cublas.Operation.N


gpu = functools.cache(Gpu)
