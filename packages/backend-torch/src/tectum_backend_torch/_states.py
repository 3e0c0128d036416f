"""Between a network's one flat state and the tensors that torch's recurrent layers pass around."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tectum import DataError, Network


class StateGroups:
    """States of one name and width share a ``(layers, batch, width)`` tensor.

    For a stack of LSTMs or GRUs, one-way or not, that makes torch's own ``(h, c)`` or ``h``.
    """

    def __init__(self, network: Network) -> None:
        states = network.name_states(np.empty(network.state_size))
        self._widths = [len(view) for view in states.values()]
        self._groups: dict[tuple[str, int], list[int]] = {}
        for index, (path, view) in enumerate(states.items()):
            name = path.rpartition(".")[2].partition("#")[0]  # "#2" marks a layer's second use
            self._groups.setdefault((name, len(view)), []).append(index)

    def split(self, flat: Tensor) -> Tensor | tuple[Tensor, ...]:
        """From ``(batch, state_size)``, or ``(state_size,)`` without a batch axis."""
        states = flat.split_with_sizes(self._widths, -1)
        tensors = [torch.stack([states[i] for i in group]) for group in self._groups.values()]
        return tuple(tensors) if tensors[1:] else tensors[0]

    def join(self, given: Any, batch: tuple[int, ...]) -> Tensor:
        """To ``(*batch, state_size)``."""
        tensors = list(given) if isinstance(given, tuple | list) else [given]
        expected = [(len(group), *batch, width) for (_, width), group in self._groups.items()]
        found = [tuple(t.shape) if isinstance(t, Tensor) else type(t).__name__ for t in tensors]
        if found != expected:
            wanted = (
                f"{name} {shape}" for (name, _), shape in zip(self._groups, expected, strict=True)
            )
            raise DataError(
                f"The state must be {' and '.join(wanted)}, not {' and '.join(map(str, found))}."
            )
        states: dict[int, Tensor] = {}
        for group, tensor in zip(self._groups.values(), tensors, strict=True):
            states.update(zip(group, tensor.unbind(), strict=True))
        return torch.cat([states[index] for index in sorted(states)], -1)
