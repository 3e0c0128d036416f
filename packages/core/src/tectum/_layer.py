"""The contracts of a layer and of a loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tectum._errors import TraceError
from tectum._graph.value import Array, Value

if TYPE_CHECKING:
    from tectum._scope import Scope


class Layer:
    """A layer is its equations. Subclass it as a frozen dataclass, and write ``step``.

    >>> from dataclasses import dataclass
    >>> import numpy as np, tectum
    >>> @dataclass(frozen=True)
    ... class Leaky(tectum.Layer):
    ...     keep: float
    ...     def step(self, scope, x):
    ...         h = scope.state("h", x.width)
    ...         return scope.update(h, self.keep * h + x)
    >>> tectum.Network(1, [Leaky(0.5)], backend="numpy")(np.ones((1, 3, 1))).ravel().tolist()
    [1.0, 1.5, 1.75]
    """

    def step(self, scope: Scope, x: Value) -> Value:
        """The output at one step. A layer that asks for no state is feed-forward."""
        raise TraceError(
            f"{type(self).__name__} must define step(scope, x) or sequence(scope, xs)."
        )

    def sequence(self, scope: Scope, xs: Value) -> Value:
        """The output for whole sequences. A layer that overrides this cannot be streamed."""
        return self.step(scope, xs)


class Loss(ABC):
    """A loss written in ``ops``. Its parameters are trained and saved with the network."""

    def target_width(self, outputs: int) -> int:
        """The width of a target for a network output of this width; 1 for a class's index."""
        return outputs

    @abstractmethod
    def value(self, scope: Scope, output: Value, target: Value) -> Value:
        """The loss of each example or step, of width 1."""

    def decode(self, scope: Scope, output: Value) -> Value:
        """The prediction that an output stands for, such as probabilities for logits."""
        return output


class HostLoss(ABC):
    """A loss that needs a search, and so gives its value and gradient itself, in NumPy.

    An example's output is a ``(steps, width)`` array, and its target ``(steps, target width)``.
    """

    def target_width(self, outputs: int) -> int:
        return 1

    def parameter_shapes(self, outputs: int) -> Mapping[str, tuple[int, ...]]:
        """The loss's own parameters, which start at zero and are saved with the network."""
        return {}

    @abstractmethod
    def value_and_gradient(
        self, parameters: Mapping[str, Array], output: Array, target: Array
    ) -> tuple[float, Array, Mapping[str, Array]]:
        """One example's loss, and its gradient in the output and in each parameter."""

    @abstractmethod
    def decode(self, parameters: Mapping[str, Array], outputs: Sequence[Array]) -> list[Array]:
        """The best target for each output."""
