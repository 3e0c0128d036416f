"""The orders in which torch keeps the steps of a batch, and how each becomes tectum's table.

Each is a permutation, so the same two methods carry gradients. They take arrays or tensors.
"""

from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from tectum import Array, DataError, Layout


class Arrangement:
    """Steps that lie example by example, as they do in the table."""

    def __init__(self, layout: Layout, leading: tuple[int, ...], *, has_steps: bool = True) -> None:
        self.layout, self.has_steps = layout, has_steps
        self.leading = leading
        """The shape of a tensor before its columns."""

    def to_table(self, data: Any) -> Any:
        return data

    def from_table(self, table: Any) -> Any:
        return table.reshape(*self.leading, table.shape[-1])

    def unwrap(self, given: Any, name: str) -> Tensor:
        """The tensor in what the caller gave."""
        return require_tensor(given, name)

    def wrap(self, tensor: Tensor) -> Any:
        """A result with steps, in the form that the caller gave."""
        return tensor


def batch_first(x: Tensor) -> Arrangement:
    """Rows, sequences or grids."""
    leading = tuple(x.shape[:-1])
    return Arrangement(Layout.regular(leading[0], leading[1:]), leading, has_steps=x.ndim > 2)


def unbatched(x: Tensor) -> Arrangement:
    steps = (x.shape[0],)
    return Arrangement(Layout.regular(1, steps), steps)


class TimeFirst(Arrangement):
    def __init__(self, x: Tensor) -> None:
        steps, count, _ = x.shape
        super().__init__(Layout.regular(count, (steps,)), (steps, count))

    def to_table(self, data: Any) -> Any:
        return data.swapaxes(0, 1)

    def from_table(self, table: Any) -> Any:
        return table.reshape(*self.leading[::-1], table.shape[-1]).swapaxes(0, 1)


class Packed(Arrangement):
    """Step by step, longest sequence first. The table undoes the sorting, as states must."""

    def __init__(self, x: PackedSequence) -> None:
        self._packing = x[1:]
        self._sizes, self._ranks = sizes, ranks = _sizes_and_ranks(x)
        layout = Layout(np.searchsorted(-sizes, -ranks))
        super().__init__(layout, (layout.total,))
        steps = np.arange(layout.total) - layout.starts.repeat(layout.lengths)
        self._gather = (sizes.cumsum() - sizes)[steps] + ranks.repeat(layout.lengths)
        self._scatter = np.empty_like(self._gather)
        self._scatter[self._gather] = np.arange(layout.total)

    def to_table(self, data: Any) -> Any:
        return data[self._gather]

    def from_table(self, table: Any) -> Any:
        return table[self._scatter]

    def unwrap(self, given: Any, name: str) -> Tensor:
        if not isinstance(given, PackedSequence) or not all(
            map(np.array_equal, _sizes_and_ranks(given), (self._sizes, self._ranks))
        ):
            raise DataError(f"{name} must be a PackedSequence with the input's lengths and order.")
        return given.data

    def wrap(self, tensor: Tensor) -> PackedSequence:
        return PackedSequence(tensor, *self._packing)


def _sizes_and_ranks(x: PackedSequence) -> tuple[Array, Array]:
    """How many sequences reach each step, and the place of each sequence within a step."""
    sizes, ranks = x.batch_sizes.numpy(), x.unsorted_indices
    return sizes, np.arange(sizes[0]) if ranks is None else ranks.numpy(force=True)


def require_tensor(given: Any, name: str) -> Tensor:
    if not isinstance(given, Tensor):
        raise DataError(f"{name} must be a tensor, not {type(given).__name__}.")
    return given
