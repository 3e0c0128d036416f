"""A module that is called as ``torch.nn.LSTM`` is."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from tectum import DataError, Network, SpecError
from tectum_backend_torch import _arrangements as arrangements
from tectum_backend_torch._base import BaseModule, never_traced
from tectum_backend_torch._states import StateGroups


class RecurrentModule(BaseModule):
    """What ``to_recurrent_module`` returns."""

    def __init__(self, network: Network, *, batch_first: bool = False) -> None:
        super().__init__(network)
        if not network.state_size or network.pools or network.grid_dimensions:
            raise SpecError(
                "nn.LSTM's call needs a network that has a state, reads sequences and gives an "
                "output at every step. Use to_module for this one."
            )
        self.batch_first = batch_first
        self._states = StateGroups(network)

    @never_traced
    def forward(
        self,
        input: Tensor | PackedSequence,
        hx: Tensor | tuple[Tensor, ...] | None = None,
        *,
        side: Mapping[str, Tensor | PackedSequence] | None = None,
    ) -> tuple[Any, Any]:
        """The output and the final state. ``side`` holds side inputs in the form of ``input``."""
        arrangement = self._arrange(input)
        is_batched = isinstance(input, PackedSequence) or input.ndim == 3
        state = None
        if hx is not None:
            state = self._states.join(hx, (arrangement.layout.count,) if is_batched else ())
            state = state if is_batched else state.unsqueeze(0)
        output, final = self._run(input, arrangement, side, state, return_state=True)
        return output, self._states.split(final if is_batched else final.squeeze(0))

    def _arrange(self, x: Any) -> arrangements.Arrangement:
        if isinstance(x, PackedSequence):
            return arrangements.Packed(x)
        axes = arrangements.require_tensor(x, "The input").ndim
        if axes == 3:
            return arrangements.batch_first(x) if self.batch_first else arrangements.TimeFirst(x)
        if axes == 2:
            return arrangements.unbatched(x)
        leading = "batch, time" if self.batch_first else "time, batch"
        raise DataError(
            f"The input must have shape ({leading}, {self.input_size}) or "
            f"(time, {self.input_size}), not {tuple(x.shape)}."
        )

    def flatten_parameters(self) -> None:
        """For code that was written for nn.LSTM. These weights are always flat."""

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, batch_first={self.batch_first}"


def to_recurrent_module(network: Network, *, batch_first: bool = False) -> RecurrentModule:
    """A stand-in for ``torch.nn.LSTM`` or ``GRU``, with a copy of the network's weights.

    As in torch, time is the first axis unless ``batch_first``, and a state has the shape
    ``(layers * directions, batch, units)`` either way.

    >>> import torch
    >>> lstm = to_recurrent_module(Network(3, ["bidirectional(lstm(8, peepholes=True))"]))
    >>> output, (h, c) = lstm(torch.ones(10, 4, 3))
    >>> output.shape, h.shape
    (torch.Size([10, 4, 16]), torch.Size([2, 4, 8]))
    """
    return RecurrentModule(network, batch_first=batch_first)
