"""The entry in ``tectum.backends``. CuPy is imported only when the device is first used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from tectum import Backend, DataError
from tectum.settings import Checked, Flag, whole
from tectum_backend_cupy._requirements import require_gpu

if TYPE_CHECKING:
    import numpy as np

    from tectum import Array
    from tectum.compiler import Executable, Program
    from tectum_backend_cupy._gpu import Gpu


@dataclass(frozen=True, kw_only=True)
class CupyBackend(Checked, Backend):
    """Compiles to fused CUDA kernels. It has not yet run on a GPU, so ``auto`` never takes it.

    ``tf32=True`` lets cuBLAS round the factors of float32 products to ten bits.
    """

    name = "cupy"
    priority = -1

    device: Annotated[int, whole("a whole number of at least 0", 0)] = 0
    tf32: Flag = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_gpu(self.device)

    @property
    def _gpu(self) -> Gpu:
        from tectum_backend_cupy._gpu import gpu

        return gpu(self.device, self.tf32)

    def compile(self, program: Program) -> Executable:
        from tectum_backend_cupy._executable import CupyExecutable

        return CupyExecutable(program, self._gpu)

    def asarray(self, data: Any, dtype: np.dtype[Any], name: str = "An argument") -> Any:
        from tectum.compiler import is_on_device

        if self._gpu.holds(data) or is_on_device(data):
            return self._gpu.adopt(data, dtype, name)
        return self._gpu.upload(super().asarray(data, dtype, name))

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return self._gpu.empty(shape, dtype)

    def write(self, buffer: Any, values: Any) -> None:
        with self._gpu.selected():
            buffer[...] = values

    def to_numpy(self, buffer: Any) -> Array:
        with self._gpu.selected():
            return buffer.get()

    def check_output(self, buffer: Any, dtype: np.dtype[Any], others: Sequence[Any]) -> None:
        if not (self._gpu.holds(buffer) and buffer.dtype == dtype and buffer.flags.c_contiguous):
            raise DataError(f"out= takes contiguous {dtype} CuPy arrays on GPU {self.device}.")
        if any(_overlap(buffer, other) for other in others):
            raise DataError("The arrays of out= may not overlap the arguments, or each other.")


def _overlap(*arrays: Any) -> bool:
    return max(a.data.ptr for a in arrays) < min(a.data.ptr + a.nbytes for a in arrays)
