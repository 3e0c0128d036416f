"""A network's program as one node of PyTorch's graph."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import tectum
from tectum import Backend, Value
from tectum.compiler import SEQUENCE, Call, Kernel, Op, Program
from tectum_backend_torch._arrangements import Arrangement
from tectum_backend_torch._backend import TorchBackend


class TensorKernel:
    """A program, compiled for the tensors of one device."""

    def __init__(self, program: Program, preferred: Backend, device: torch.device) -> None:
        backend = _backend_for(device, preferred)
        self.kernel = Kernel(program, backend)
        self.takes_numpy = isinstance(_buffer_of(backend), np.ndarray)
        interprets = isinstance(backend, TorchBackend)
        self._may_autocast = interprets and torch.amp.is_autocast_available(device.type)
        self._has_noise = any(node.op is Op.UNIFORM for node in program.nodes)
        self._device = device

    def __call__(self, tensors: Sequence[Tensor], arrangement: Arrangement) -> tuple[Tensor, ...]:
        """A second part must give the gradient of just those tensors that require one."""
        seed = int(torch.randint(2**32, (), device="cpu")) if self._has_noise else 0
        job = _Job(self, arrangement, seed)
        # Also without gradients, so that torch refuses forward mode and drops no tangent.
        return _Differentiated.apply(job, *tensors)  # type: ignore[no-untyped-call]

    def full_precision(self) -> contextlib.AbstractContextManager[Any]:
        if self._may_autocast:
            return torch.autocast(self._device.type, enabled=False)
        return contextlib.nullcontext()


def _buffer_of(backend: Backend) -> Any:
    return backend.empty((0,), np.dtype("float32"))


def _backend_for(device: torch.device, preferred: Backend) -> Backend:
    """The network's own backend, if its buffers are where the tensors are."""
    if device.type not in ("cpu", "cuda") or isinstance(preferred, TorchBackend):
        return TorchBackend(str(device))
    locate = getattr(_buffer_of(preferred), "__dlpack_device__", None)
    if locate and locate() == torch.empty(0, device=device).__dlpack_device__():
        return preferred
    return tectum.backends.build("cpu") if device.type == "cpu" else TorchBackend(str(device))


class _Job(NamedTuple):
    """One call, less its tensors."""

    compiled: TensorKernel
    arrangement: Arrangement
    seed: int

    def start(self, tensors: Sequence[Tensor]) -> Call:
        kernel, layout = self.compiled.kernel, self.arrangement.layout
        buffers = self._arguments(0, tensors)
        if not self.compiled.takes_numpy:
            # Taking a tensor waits for torch's stream, which may still be reading earlier results.
            # That has to come before the backend allocates, and so reuses their memory.
            buffers = [kernel.backend.asarray(one, kernel.program.dtype) for one in buffers]
        with self.compiled.full_precision():
            return kernel.start(buffers, layout, seed=self.seed)

    def pull_back(self, call: Call, upstream: Sequence[Tensor]) -> tuple[Tensor, ...]:
        with self.compiled.full_precision():
            return self.results(1, call.run(1, self._arguments(1, upstream)))

    def _arguments(self, part: int, tensors: Sequence[Tensor]) -> list[Any]:
        def buffer(tensor: Tensor, value: Value) -> Any:
            data = tensor.numpy(force=True) if self.compiled.takes_numpy else tensor.detach()
            return self.arrangement.to_table(data) if value.axis is SEQUENCE else data

        return list(map(buffer, tensors, self.compiled.kernel.program.parts[part].inputs))

    def results(self, part: int, buffers: Sequence[Any]) -> tuple[Tensor, ...]:
        kernel, takes_numpy = self.compiled.kernel, self.compiled.takes_numpy

        def tensor(buffer: Any, value: Value) -> Tensor:
            data = buffer if takes_numpy or isinstance(buffer, Tensor) else from_dlpack(buffer)
            data = self.arrangement.from_table(data) if value.axis is SEQUENCE else data
            if takes_numpy:
                return torch.from_numpy(np.asarray(data, order="C"))
            return data.contiguous().detach()  # torch forbids changes to a view that was made here

        return tuple(map(tensor, buffers, kernel.program.parts[part].outputs))


class _Differentiated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, job: _Job, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.job, ctx.call, ctx.addresses = job, job.start(tensors), _addresses(tensors)
        # The call goes on reading these tensors' memory. Saving them makes torch watch for changes.
        ctx.save_for_backward(*tensors)
        # DLPack orders the streams of the current device. On the CPU this does nothing.
        with torch.cuda.device_of(tensors[0]):  # type: ignore[no-untyped-call]
            return job.results(0, ctx.call.outputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError(
                "A tectum module has no double backward, so create_graph=True cannot pass through "
                "it. For a gradient of a gradient, nest ops.grad in tectum.compile."
            )
        tensors = ctx.saved_tensors
        # ctx lives as long as the loss does, which is too long to hold the call's working memory.
        call, ctx.call = ctx.call, None
        # So a retained graph runs forwards again, as does one whose tensors a hook has replaced.
        if call is None or _addresses(tensors) != ctx.addresses:
            call = ctx.job.start(tensors)
        gradients = iter(ctx.job.pull_back(call, upstream))
        return tuple(next(gradients) if needed else None for needed in ctx.needs_input_grad)


def _addresses(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor.data_ptr() for tensor in tensors]
