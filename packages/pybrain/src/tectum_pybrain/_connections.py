"""What each class of PyBrain connection adds to its target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tectum import Scope, SpecError, Value, init, ops

Span = tuple[int, int]


def _full_not_self(x: Value, w: Value) -> Value:
    return x @ (ops.reshape(w, x.width) * (1 - np.eye(x.width))).T


class _Kind(NamedTuple):
    apply: Callable[..., Value]
    """From the source's slice and any weights, which are flat as in PyBrain."""
    weights: Callable[[int, int], int]
    """From the widths that are read and written."""
    keeps_width: bool


CONNECTIONS = {
    "FullConnection": _Kind(
        lambda x, w: x @ ops.reshape(w, w.width // x.width).T, lambda n, m: n * m, False
    ),
    "FullNotSelfConnection": _Kind(_full_not_self, lambda n, m: n * m, True),
    "IdentityConnection": _Kind(lambda x: x, lambda n, m: 0, True),
    "LinearConnection": _Kind(lambda x, w: x * w, lambda n, m: m, True),
    "SubsamplingConnection": _Kind(lambda x, w: ops.mean(x) * w, lambda n, m: m, False),
}


class Connection(NamedTuple):
    """Connections with one ``name`` share their weights."""

    name: str
    kind: str
    source: str
    target: str
    reads: Span
    """The columns of the source's output."""
    writes: Span
    """The columns of the target's input."""
    recurrent: bool = False

    @property
    def widths(self) -> tuple[int, int]:
        return self.reads[1] - self.reads[0], self.writes[1] - self.writes[0]

    @property
    def weights(self) -> int:
        return CONNECTIONS[self.kind].weights(*self.widths)

    def check(self, outdim: int, indim: int) -> None:
        """Raise unless this fits a source and a target of these widths."""
        if self.kind not in CONNECTIONS:
            raise SpecError(f"{self.kind!r} is none of the connections {', '.join(CONNECTIONS)}")
        ends = (self.reads, outdim, self.source), (self.writes, indim, self.target)
        for (start, stop), width, module in ends:
            if not 0 <= start < stop <= width:
                raise SpecError(
                    f"the connection {self.name!r} uses the slice {start}:{stop} of {module!r}, "
                    f"which has {width} columns there"
                )
        reads, writes = self.widths
        if CONNECTIONS[self.kind].keeps_width and reads != writes:
            raise SpecError(
                f"the {self.kind} {self.name!r} cannot turn {reads} columns into {writes}"
            )

    def carry(self, scope: Scope, output: Value) -> Value:
        x, apply = output[slice(*self.reads)], CONNECTIONS[self.kind].apply
        if not self.weights:
            return apply(x)
        return apply(x, scope.parameter(f"{self.name}.weight", self.weights, init.normal()))
