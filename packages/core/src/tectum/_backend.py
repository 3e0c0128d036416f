"""What a backend has to offer, and how one is chosen."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from tectum._arrays import as_floats
from tectum._errors import BackendError, DataError, PluginError
from tectum._graph.program import Program
from tectum._graph.value import Array
from tectum._layout import Layout
from tectum._memory import require_memory
from tectum._plugins.registries import backends
from tectum._plugins.spec import Spec


class Batch(NamedTuple):
    """What is known of a call only at run time. Core has checked all of it."""

    layout: Layout
    rows: Array | None
    """The examples to work on, or None for all. Results for the others are left as they are."""
    seed: int
    """32 bits for the noise."""
    counts: tuple[int, ...]
    """The steps of each of ``Program.counted_axes``."""

    @property
    def examples(self) -> Array:
        return np.arange(self.layout.count, dtype=np.int64) if self.rows is None else self.rows

    def longest_first(self) -> Array:
        """The examples in an order in which those that reach any step are the first so many."""
        examples = self.examples
        if self.layout.grid:
            return examples
        return examples[np.argsort(-self.layout.lengths[examples], kind="stable")]


class Session(Protocol):
    """A program at work on one batch. It owns all that one part keeps for the next."""

    def run(self, part: int, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """Fill the part's output buffers. A part after the first may be run more than once."""

    def repeat(self) -> None:
        """Run the same part on the same buffers, of which only those with a batch axis changed."""


class Executable(Protocol):
    """A program as a backend has compiled it."""

    @property
    def rereads(self) -> Collection[int]:
        """The arguments, by index, that parts after the first still read."""

    def open(self, batch: Batch) -> Session:
        """Start a session. Several may be open at once, in any threads."""


class Backend(ABC):
    """Compiles programs, and owns the buffers that they work on.

    The constructor raises ``BackendError`` if the backend cannot work on this machine. The buffer
    methods are those of a backend that works on NumPy arrays; one with a device overrides them.
    Buffers have ``shape``, ``reshape`` and slices, and are changed only through ``write``.
    """

    name: ClassVar[str]
    priority: ClassVar[float] = 0
    """``auto`` takes the highest that works, and never a negative one."""

    @abstractmethod
    def compile(self, program: Program) -> Executable: ...

    def asarray(self, data: Any, dtype: np.dtype[Any], name: str = "An argument") -> Any:
        """A contiguous buffer with this data, which may share its memory."""
        return as_floats(data, dtype, name)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        require_memory(math.prod(shape) * dtype.itemsize, "A result", "Use a smaller batch.")
        return np.empty(shape, dtype)

    def write(self, buffer: Any, values: Any) -> None:
        """Fill a buffer, or a slice of one, with a number or from another buffer."""
        buffer[...] = values

    def to_numpy(self, buffer: Any) -> Array:
        """The buffer's data on the host, which may share its memory."""
        return np.asarray(buffer)

    def check_output(self, buffer: Any, dtype: np.dtype[Any], others: Sequence[Any]) -> None:
        """Refuse a caller's buffer unless results can be written straight into it."""
        if not (isinstance(buffer, np.ndarray) and buffer.dtype == dtype and buffer.flags.carray):
            raise DataError(f"out= takes writable, contiguous {dtype} arrays.")
        if any(np.may_share_memory(buffer, other) for other in others):
            raise DataError("The arrays of out= may not overlap the arguments, or each other.")


def choose_backend(backend: "Backend | Spec | str") -> Backend:
    """Build the backend that was asked for. Only ``auto`` falls back."""
    if backend != "auto":
        return backends.build(backend)
    working = []
    for name in backends:
        try:
            if getattr(backends[name], "priority", 0) >= 0:
                working.append(backends.build(name))
        except (PluginError, BackendError):
            continue  # `tectum plugins` gives the reason
    return max(working, key=lambda candidate: candidate.priority)


def index_error(index: float, rows: int) -> DataError:
    """What a backend raises when a look-up leaves its table."""
    return DataError(
        f"Cannot look up row {index:g} of a table of {rows}: "
        f"an index must be a whole number from 0 to {rows - 1}."
    )
