"""The class that a user subclasses, in plain Python, to define a model of their own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from tectum import Array, SpecError
from tectum_ssvm._regulariser import Constraints


class Structure(ABC):
    """How inputs x and outputs y, both of any type, are scored: by w·Ψ(x, y).

    Make it a dataclass if it has settings, so that they can be saved. ``check_structure`` tests
    that its methods agree with each other.
    """

    exact = True
    """Set this to False if ``argmax`` can miss the maximum. No gap is then certified."""

    size: int
    """The length of Ψ, and of w."""

    @abstractmethod
    def joint_feature(self, x: Any, y: Any) -> Any:
        """Ψ(x, y): a flat array, a sparse vector or a dict from indices to values."""

    @abstractmethod
    def loss(self, truth: Any, y: Any) -> float:
        """The task loss Δ of answering y: 0 for the truth, and never below 0."""

    @abstractmethod
    def argmax(self, w: Array, x: Any, truth: Any = None) -> Any:
        """The y with the highest w·Ψ(x, y), plus Δ(truth, y) if a truth is given."""

    def slack_argmax(self, w: Array, x: Any, truth: Any) -> Any:
        """For slack rescaling: the y that maximises Δ(truth, y) (1 + w·Ψ(x, y) - w·Ψ(x, truth))."""
        raise SpecError(
            f"rescaling='slack' needs {type(self).__name__} to define slack_argmax(w, x, truth)."
        )

    def regularisation(self) -> Any:
        """The matrix R of the penalty w·Rw / 2, dense or sparse, or its diagonal."""
        return None

    def constraints(self) -> Constraints | None:
        return None

    def presolve(self, X: Sequence[Any], y: Sequence[Any]) -> Array | None:
        """The weights to start from, in place of zeros."""
        return None


class LatentStructure(Structure):
    """A structure whose outputs are pairs ``(label, hidden)``, of which the data give the label.

    ``joint_feature`` takes such a pair and ``argmax`` returns one. A ``truth`` is a label alone, so
    ``loss`` takes a label and a pair. ``slack_argmax`` alone is given the truth as a pair.
    """

    @abstractmethod
    def complete(self, w: Array, x: Any, label: Any) -> Any:
        """The hidden value with the highest w·Ψ(x, (label, hidden))."""

    @abstractmethod
    def guess(self, x: Any, label: Any) -> Any:
        """A first hidden value. At w = 0 they all tie, and training would never break the tie."""
