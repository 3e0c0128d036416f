"""An estimator's data as the user gave them: how targets go with inputs, and the split."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from tectum import Array, DataError, Sequences
from tectum_nn._table import Table, as_list, example_shape


class Labelled(NamedTuple):
    x: Table
    y: Table
    weights: Table | None

    def take(self, examples: Array) -> Self:
        if len(examples) == len(self.x):
            return self
        weights = None if self.weights is None else self.weights.take(examples)
        return type(self)(self.x.take(examples), self.y.take(examples), weights)

    def weights_of(self, table: Table) -> Array | None:
        """The weight of each row of the inputs or of the targets."""
        if self.weights is None:
            return None
        weights = self.weights.values[:, 0]
        return np.repeat(weights, table.lengths) if self.weights.layout is None else weights

    def split(
        self,
        choose: Callable[..., tuple[Array, Array]],
        seed: int,
        groups: Array | None,
        *,
        by_class: bool,
    ) -> tuple[Self, Self | None]:
        """The training and validation examples. Those without any weight are in neither."""
        usable = np.arange(len(self.x))
        if self.weights is not None:
            usable = usable[self.weights.sums() > 0]
        classes = self.y.values[usable, 0] if by_class and self.y.layout is None else None
        kept, held = choose(len(usable), seed, classes, None if groups is None else groups[usable])
        return self.take(usable[kept]), self.take(usable[held]) if len(held) else None


def has_step_targets(x: Table, y: Any, *, labels: bool) -> bool:
    """Whether ``y`` has a time axis. Where its shape can be read both ways, the user must say."""
    shape = example_shape(y)
    if x.layout is None or not shape:
        return False
    if isinstance(y, Sequences) or len(shape) > 1:
        return True
    items = as_list(y)
    sizes = np.array([np.size(item) for item in items]) if items else np.full(len(x), shape[0])
    if sizes.min() != sizes.max():
        return True
    if np.any(x.lengths != shape[0]) or shape[0] == 1:
        return False
    rows = np.asarray(items or y)
    is_one_hot = ((rows == 0) | (rows == 1)).all() and (rows.sum(axis=1) == 1).all()
    if labels and not is_one_hot:
        return True
    other = "one-hot classes, pass y.argmax(1)" if labels else "several targets, per_step=False"
    raise DataError(
        f"y has {shape[0]} columns, and each sequence has {shape[0]} steps. If they are a target "
        f"for each step, set per_step=True; if they are {other}."
    )
