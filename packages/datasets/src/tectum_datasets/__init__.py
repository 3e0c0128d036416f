"""File readers and built-in data sets for tectum."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tectum_datasets._builtin import adding, digits, joint_recall, reber, separate_recall, xor
    from tectum_datasets._idx import read_idx
    from tectum_datasets._npz import read_npz
    from tectum_datasets._table import read_table

__all__ = [
    "adding", "digits", "joint_recall", "read_idx", "read_npz", "read_table", "reber",
    "separate_recall", "xor",
]  # fmt: skip

_READERS = {"read_idx": "_idx", "read_npz": "_npz", "read_table": "_table"}


def __getattr__(name: str) -> Any:
    # Every command imports this package for its hooks, and few of them need pyarrow.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_READERS.get(name, '_builtin')}"), name)
