"""File readers and built-in data sets for tectum."""

from typing import TYPE_CHECKING

from tectum import lazy_exports

if TYPE_CHECKING:
    from tectum_datasets._archive import read_ucr
    from tectum_datasets._builtin import adding, digits, joint_recall, reber, separate_recall, xor
    from tectum_datasets._idx import read_idx
    from tectum_datasets._npz import read_npz
    from tectum_datasets._table import read_table

__all__ = [
    "adding", "digits", "joint_recall", "read_idx", "read_npz", "read_table", "read_ucr",
    "reber", "separate_recall", "xor",
]  # fmt: skip

_READERS = {"read_idx": "_idx", "read_npz": "_npz", "read_table": "_table", "read_ucr": "_archive"}

# Every command imports this package for its hooks, and few of them need pyarrow.
__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "_builtin") | _READERS)
