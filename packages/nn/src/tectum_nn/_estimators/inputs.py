"""How the columns of ``X`` become a network's scaled inputs and its side inputs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from tectum import Array, SpecError
from tectum_nn._estimators.scaling import Scaling
from tectum_nn._table import Table


class Inputs(NamedTuple):
    side: dict[str, list[int]]
    """The columns of each side input. The network's own inputs are all the others."""
    scaling: Scaling

    @classmethod
    def unscaled(cls, side: Any, names: Sequence[str], width: int) -> Self:
        """``side`` gives each side input a column or a list of them, by position or by name."""
        if not isinstance(side, Mapping):
            raise SpecError(f"side maps names to columns of X, as in {{'time': 0}}, not {side!r}.")
        columns = {
            name: [_position(one, names, width) for one in _listed(given)]
            for name, given in side.items()
        }
        left = width - len({column for some in columns.values() for column in some})
        if not left:
            raise SpecError("side takes every column of X, which leaves the network no inputs.")
        return cls(columns, Scaling.none(left))

    @property
    def width(self) -> int:
        return len(self.scaling.offset)

    def standardised(self, x: Table, weights: Array | None) -> Self:
        return self._replace(scaling=Scaling.standard(self._own_columns(x), weights))

    def apply(self, x: Table, dtype: Any) -> tuple[Table, dict[str, Table]]:
        side = {name: x.holding(x.values[:, columns]) for name, columns in self.side.items()}
        return x.holding(self.scaling.apply(self._own_columns(x), dtype)), side

    def _own_columns(self, x: Table) -> Array:
        aside = [column for columns in self.side.values() for column in columns]
        return np.delete(x.values, aside, axis=1) if aside else x.values


def _listed(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _position(column: Any, names: Sequence[str], width: int) -> int:
    if column in names:
        return names.index(column)
    if column not in range(-width, width):
        known = f"one of {', '.join(names)}, or " if names else ""
        raise SpecError(f"side names the column {column!r}. Give {known}0 to {width - 1}.")
    return int(column) % width
