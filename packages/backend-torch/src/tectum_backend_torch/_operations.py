"""The array operations that the interpreter needs, in PyTorch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tectum import Array
from tectum.compiler import Op, Operations

_POINTWISE: Mapping[Op, Callable[..., Tensor]] = {
    Op.COPY: lambda x: x,
    Op.ADD: torch.add,
    Op.SUB: torch.sub,
    Op.MUL: torch.mul,
    Op.DIV: torch.div,
    Op.NEG: torch.neg,
    Op.MAX: torch.maximum,
    Op.MIN: torch.minimum,
    Op.LESS: torch.lt,
    Op.LESS_EQUAL: torch.le,
    Op.EQUAL: torch.eq,
    Op.WHERE: lambda condition, yes, no: torch.where(condition != 0, yes, no),
    Op.ABS: torch.abs,
    Op.FLOOR: torch.floor,
    Op.SQRT: torch.sqrt,
    Op.EXP: torch.exp,
    Op.LOG: torch.log,
    Op.SIN: torch.sin,
    Op.COS: torch.cos,
    Op.TANH: torch.tanh,
    Op.SIGMOID: torch.sigmoid,
    # torch's own softplus returns x above 20, which is wrong in the ninth digit.
    Op.SOFTPLUS: lambda x: torch.logaddexp(x, x.new_zeros(())),
}


class TorchOperations(Operations):
    pointwise = _POINTWISE

    def __init__(self, dtype: np.dtype[Any], device: str) -> None:
        super().__init__(dtype)
        self._options = {"dtype": getattr(torch, dtype.name), "device": device}

    def floats(self, data: Any) -> Tensor:
        if not isinstance(data, Tensor):
            # A copy, because torch takes no array that is read-only or has a negative stride.
            data = torch.from_numpy(np.array(data, self.dtype, order="C"))
        return data.to(**self._options)

    def to_numpy(self, array: Tensor) -> Array:
        return array.numpy(force=True)

    def zeros(self, shape: tuple[int, ...]) -> Tensor:
        return torch.zeros(shape, **self._options)

    def broadcast(self, array: Tensor, shape: tuple[int, ...]) -> Tensor:
        return array.expand(shape)

    def concat(self, arrays: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(arrays), -1)

    def max(self, array: Tensor) -> Tensor:
        return array.amax(-1)

    def add_rows(self, target: Tensor, index: Array, rows: Tensor) -> None:
        target.index_add_(0, torch.tensor(index, device=target.device), rows)
