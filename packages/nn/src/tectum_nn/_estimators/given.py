"""What an estimator's ``fit`` or ``learn`` was given."""

from typing import Any, NamedTuple

import numpy as np

from tectum import Array, DataError, Dataset


class Given(NamedTuple):
    """What an estimator's ``fit`` or ``learn`` was given."""

    X: Any
    y: Any = None
    weights: Any = None
    groups: Any = None
    source: Dataset | None = None
    """The data that the rest are taken from, if they came through ``learn``."""

    def group_numbers(self, count: int) -> Array | None:
        """The group of each of ``count`` examples, numbered in the order of their names."""
        if self.groups is None:
            return None
        groups = np.asarray(self.groups)
        if groups.shape != (count,):
            raise DataError(
                f"groups must have shape ({count},), a value for each example, not {groups.shape}."
            )
        names = groups if groups.dtype.kind in "biu" else groups.astype(str)
        if groups.dtype.kind in "fO" and (lost := np.isin(names, ["nan", "None", "<NA>"])).any():
            raise DataError(f"groups has no value for example {lost.argmax()}.")
        return np.unique(names, return_inverse=True)[1]
