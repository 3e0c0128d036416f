"""A module that is called as its network is."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from tectum import DataError, Network
from tectum_backend_torch._arrangements import Arrangement, Packed, batch_first, require_tensor
from tectum_backend_torch._base import BaseModule, never_traced


class NetworkModule(BaseModule):
    """What ``to_module`` returns."""

    @never_traced
    def forward(
        self,
        x: Tensor | PackedSequence,
        *,
        side: Mapping[str, Tensor | PackedSequence] | None = None,
        state: Tensor | None = None,
        return_state: bool = False,
    ) -> Any:
        """The output, or with ``return_state`` the output and each sequence's final state.

        ``x`` is ``(batch, time, inputs)``, ``(batch, inputs)``, a batch of grids or packed.
        ``side`` holds side inputs in the form of ``x``. A state is ``(batch, state_size)``.
        """
        state = None if state is None else require_tensor(state, "The state")
        results = self._run(x, self._arrange(x), side, state, return_state)
        return results if return_state else results[0]

    def _arrange(self, x: Any) -> Arrangement:
        if isinstance(x, PackedSequence):
            return Packed(x)
        network, axes = self._network, require_tensor(x, "The input").ndim
        if axes < 2 or (axes > 3 and network.state_size and not network.grid_dimensions):
            raise DataError(
                f"The input must have shape (batch, time, {network.inputs}) or "
                f"(batch, {network.inputs}), not {tuple(x.shape)}."
            )
        return batch_first(x)


def to_module(network: Network) -> NetworkModule:
    """A ``torch.nn.Module`` with a copy of the network's weights. The batch axis comes first.

    >>> import torch
    >>> module = to_module(Network(3, ["lstm(8, peepholes=True)", "last", "dense(2)"]))
    >>> module(torch.ones(4, 10, 3)).shape
    torch.Size([4, 2])
    """
    return NetworkModule(network)
