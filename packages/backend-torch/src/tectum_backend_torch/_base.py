"""What both kinds of module share: the weights, the checks, and a kernel for each kind of call."""

import copy
import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from tectum import DataError, Network, SpecError
from tectum_backend_torch._arrangements import Arrangement
from tectum_backend_torch._autograd import TensorKernel

_PRECISIONS = {torch.float32: "float32", torch.float64: "float64"}
P = ParamSpec("P")
R = TypeVar("R")


def never_traced(forward: Callable[P, R]) -> Callable[P, R]:
    """Keep torch's tracers out. Decorating with ``torch.compiler.disable`` is a slow import."""

    @functools.wraps(forward)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            raise NotImplementedError("A tectum module cannot be traced. Save its to_network().")
        if torch.compiler.is_compiling():
            return torch.compiler.disable(forward)(*args, **kwargs)  # type: ignore[no-untyped-call]
        return forward(*args, **kwargs)

    return call


class BaseModule(torch.nn.Module):
    """A network whose parameters, copied once, are the one flat ``weight``."""

    def __init__(self, network: Network) -> None:
        if not isinstance(network, Network):
            raise SpecError(
                f"Expected a tectum.Network, not {type(network).__name__}. A fitted estimator "
                "keeps one in network_, and from_module makes one of torch's recurrent layers."
            )
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor(network.parameters))
        self.input_size, self.output_size = network.inputs, network.outputs
        self._network = copy.copy(network)
        self._kernels: dict[Hashable, TensorKernel] = {}

    def name_parameters(self, flat: Tensor | None = None) -> dict[str, Tensor]:
        """Named views of ``weight``, or of a tensor that is laid out like it."""
        named: Any = self._network.name_parameters  # it only slices, which tensors can do too
        return named(self.weight if flat is None else flat)

    def to_network(self) -> Network:
        """A new network with a copy of the current weights, in the current precision."""
        network = self._network.astype(_PRECISIONS.get(self.weight.dtype, "float32"))
        network.parameters = self.weight.detach().cpu().double().numpy()
        return network

    def _run(
        self,
        x: Any,
        arrangement: Arrangement,
        side: Mapping[str, Any] | None,
        state: Tensor | None,
        return_state: bool,
    ) -> tuple[Any, ...]:
        """The output in the form of ``x``, and perhaps the flat final state."""
        named = self._arguments(x, arrangement, side or {}, state)
        tensors = list(named.values())
        wrt = [name for name in named if named[name].requires_grad and torch.is_grad_enabled()]
        kernel = self._kernel(
            tensors[0],
            sequences=arrangement.has_steps,
            training=self.training,
            takes_state=state is not None,
            return_state=return_state,
            wrt=tuple(wrt),
        )
        y, *final = kernel(tensors, arrangement)
        return y if self._network.pools else arrangement.wrap(y), *final

    def _kernel(self, weight: Tensor, **options: Any) -> TensorKernel:
        key = weight.dtype, weight.device, *options.values()
        if key not in self._kernels:
            if weight.dtype not in _PRECISIONS:
                raise DataError(
                    f"A tectum module works in float32 or float64, not {weight.dtype}. "
                    "Call .float() on it; torch.autocast can still lower the layers around it."
                )
            program = self._network.program(dtype=_PRECISIONS[weight.dtype], **options)
            self._kernels[key] = TensorKernel(program, self._network.backend, weight.device)
        return self._kernels[key]

    def _arguments(
        self, x: Any, arrangement: Arrangement, side: Mapping[str, Any], state: Tensor | None
    ) -> dict[str, Tensor]:
        """The checked tensors of a call, in the order of the program."""
        network, weight, leading = self._network, self.weight, arrangement.leading
        if side.keys() != network.side_inputs.keys():
            raise DataError(f"side= must hold {list(network.side_inputs)}, and has {list(side)}.")
        x = arrangement.unwrap(x, "The input")
        if x.dtype != weight.dtype and not (network.takes_indices or _is_autocast(x.device)):
            raise DataError(
                f"The input has dtype {x.dtype} and the module {weight.dtype}. Convert either."
            )
        named: dict[str, Tensor] = {"parameters": weight}
        named["x"] = _conform(x, "The input", (*leading, network.inputs), weight)
        for name, width in network.side_inputs.items():
            tensor = arrangement.unwrap(side[name], name)
            if width == 1 and tensor.shape == leading:
                tensor = tensor.unsqueeze(-1)
            named[name] = _conform(tensor, name, (*leading, width), weight)
        if state is not None:
            shape = arrangement.layout.count, network.state_size
            named["state"] = _conform(state, "The state", shape, weight)
        return named

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_kernels": {}}  # type: ignore[no-untyped-call]

    def extra_repr(self) -> str:
        return f"{self.input_size}, {list(self._network.layers)}"


def _conform(tensor: Tensor, name: str, shape: tuple[int, ...], weight: Tensor) -> Tensor:
    if tensor.shape != shape:
        raise DataError(f"{name} must have shape {shape}, not {tuple(tensor.shape)}.")
    if tensor.device != weight.device:
        raise DataError(f"{name} is on {tensor.device}, and the module on {weight.device}.")
    if tensor.is_complex():
        raise DataError(f"{name} must hold real numbers, and has dtype {tensor.dtype}.")
    return tensor if tensor.dtype == weight.dtype else tensor.to(weight.dtype)


def _is_autocast(device: torch.device) -> bool:
    return torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
