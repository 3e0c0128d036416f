"""The entry in ``tectum.backends``. torch is imported only when it is needed, as it is slow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tectum import Array, Backend, BackendError, DataError
from tectum.compiler import Interpreter, Operations, Program


@dataclass(frozen=True)
class TorchBackend(Backend):
    """Interprets the graph with PyTorch, one operation at a time, on any device that torch has."""

    name = "torch"
    priority = -1

    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.device == "cpu":
            return
        import torch

        try:
            found = torch.empty(0, device=self.device).device
        except (AssertionError, ImportError, RuntimeError) as error:  # each device has its own way
            reason = str(error).partition("\n")[0]
            raise BackendError(f"torch cannot use the device {self.device!r}: {reason}") from error
        object.__setattr__(self, "device", str(found))

    def _operations(self, dtype: np.dtype[Any]) -> Operations:
        from tectum_backend_torch._operations import TorchOperations

        return TorchOperations(dtype, self.device)

    def compile(self, program: Program) -> Interpreter:
        return Interpreter(program, self._operations(program.dtype))

    def asarray(self, data: Any, dtype: np.dtype[Any], name: str = "An argument") -> Any:
        import torch

        if not isinstance(data, torch.Tensor):
            return self._operations(dtype).floats(super().asarray(data, dtype, name))
        if data.is_complex():
            raise DataError(f"{name} must hold real numbers, and has dtype {data.dtype}.")
        plain = data.detach() if data.requires_grad else data
        return self._operations(dtype).floats(plain).contiguous()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return self._operations(dtype).zeros(shape)

    def to_numpy(self, buffer: Any) -> Array:
        return buffer.numpy(force=True)

    def check_output(self, buffer: Any, dtype: np.dtype[Any], others: Sequence[Any]) -> None:
        import torch

        if not (
            isinstance(buffer, torch.Tensor)
            and (buffer.dtype, str(buffer.device)) == (getattr(torch, dtype.name), self.device)
            and buffer.is_contiguous()
            and not buffer.requires_grad
        ):
            raise DataError(
                f"out= takes contiguous {dtype} tensors on {self.device} that need no gradient."
            )
        if any(_overlap(buffer, other) for other in others):
            raise DataError("The tensors of out= may not overlap the arguments, or each other.")


def _overlap(*tensors: Any) -> bool:
    return max(t.data_ptr() for t in tensors) < min(t.data_ptr() + t.nbytes for t in tensors)
