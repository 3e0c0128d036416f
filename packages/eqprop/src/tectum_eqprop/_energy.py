"""The contract of an energy, and how it asks for its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tectum import SpecError, Value
from tectum.init import Initializer, glorot
from tectum.settings import (
    Checked,
    Size,
    check,
)

Layers = tuple[Value, ...]


class Declaration(NamedTuple):
    shape: tuple[int, ...]
    init: Initializer
    layer: int
    """Whose learning rate it takes, counted from 1."""


@dataclass(frozen=True)
class Parameters:
    """Where an energy gets its parameters. Asking for one declares it."""

    _widths: Sequence[int]
    _fetch: Callable[[str, Declaration], Value]

    def weights(self, lower: int, upper: int, init: Initializer = glorot) -> Value:
        """The matrix that joins two layers: ``W2`` from 1 to 2, and ``W0_2`` from 0 to 2."""
        if not 0 <= lower <= upper < len(self._widths):
            last = len(self._widths) - 1
            raise SpecError(f"Cannot join layer {lower} to {upper}: the layers are 0 to {last}.")
        name = f"W{upper}" if upper == lower + 1 else f"W{lower}_{upper}"
        return self.parameter(name, (self._widths[lower], self._widths[upper]), init, layer=upper)

    def bias(self, layer: int, init: Initializer = 0.0) -> Value:
        """A layer's biases: ``b2`` for layer 2."""
        return self.parameter(f"b{layer}", self._widths[layer], init, layer=layer)

    def parameter(
        self,
        name: str,
        shape: int | tuple[int, ...],
        init: Initializer | None = None,
        *,
        layer: int = 1,
    ) -> Value:
        """Any other vector (zero at first) or matrix (Glorot), trained at the rate of ``layer``."""
        shape = shape if isinstance(shape, tuple) else (shape,)
        default = glorot if len(shape) == 2 else 0.0
        return self._fetch(name, Declaration(shape, default if init is None else init, layer))


@dataclass(frozen=True)
class Energy(Checked, ABC):
    """An energy is its formula. Subclass it as a frozen dataclass, and write ``value``.

    Layer 0 is the clamped input. Then come the ``hidden`` layers and, unless the network has a
    read-out, the output. The dynamics and the weight updates are derived.
    """

    hidden: Any = (64,)
    """The width of each hidden layer, or one width."""

    def __post_init__(self) -> None:
        super().__post_init__()
        widths = tuple(self.hidden) if isinstance(self.hidden, list | tuple) else (self.hidden,)
        for width in widths:
            check(Size, hidden=width)
        object.__setattr__(self, "hidden", tuple(map(int, widths)))

    @abstractmethod
    def value(self, p: Parameters, s: Layers) -> Value:
        """The energy of each example, of width 1, when its layers are ``s``."""

    def clamp(self, x: Value) -> Value:
        """Layer 0, for the input ``x``."""
        return x

    def confine(self, layer: int, s: Value) -> Value:
        """The nearest state that a layer may take. It is applied after every move."""
        return s

    def project(self, name: str, parameter: Value) -> Value:
        """The nearest value that a parameter may take, at first and after every update."""
        return parameter

    def groups(self, layers: int) -> list[Sequence[int]]:
        """The order of even/odd updates. No two layers of a group may be joined."""
        return [range(1, layers, 2), range(2, layers, 2)]
