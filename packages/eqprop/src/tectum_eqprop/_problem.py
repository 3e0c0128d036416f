"""An energy network and labelled data, as a problem for ``tectum.fit``."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tectum import Array, Scores, require_memory
from tectum_eqprop._equations import are_classes
from tectum_eqprop._network import EnergyNetwork


class EnergyProblem:
    """Lower the cost at the free equilibrium.

    ``train`` and ``validation`` are pairs ``(x, y)``, where ``y`` is a vector of whole-numbered
    classes, or has a row of targets for each example. With ``persistent``, an example's free phase
    starts where its last one ended, in validation too. Those particles are saved with a run.
    """

    kinds = ("energy",)

    def __init__(
        self,
        network: EnergyNetwork,
        train: tuple[Any, Any],
        *,
        validation: tuple[Any, Any] | None = None,
        persistent: bool = False,
    ) -> None:
        self.network, self.persistent = network, persistent
        self.x, y = network.read_inputs(train[0]), np.asarray(train[1])
        self.targets = network.equations.encode(y, len(self.x))
        self.has_classes = are_classes(y)
        self._chance = 1 - np.bincount(y).max() / len(y) if self.has_classes else y.var(0).sum()
        self._validation, self._held = validation, 0
        if validation is not None:
            self._held = len(network.read_inputs(validation[0]))
            network.equations.encode(validation[1], self._held)
        self.start_validation(None)

    @property
    def parameters(self) -> Array:
        return self.network.parameters

    def particles_from(self, saved: Sequence[Array] | None, count: int) -> list[Array]:
        """Each example's state: the saved one, else zeros, and nothing if phases start cold."""
        if not (self.persistent and count):
            return []
        widths = self.network.equations.free_widths
        size = 4 * count * sum(widths) * self.network.dtype.itemsize  # with the loop's copies
        require_memory(size, f"Keeping the states of {count:,} examples", "Set persistent=False.")
        return list(saved or (np.zeros((count, width), self.network.dtype) for width in widths))

    def start_validation(self, saved: Sequence[Array] | None) -> list[Array]:
        """Set the validation examples' particles, which ``validate`` then moves in place."""
        self._particles = self.particles_from(saved, self._held)
        return self._particles

    def is_at_chance(self, scores: Scores) -> bool:
        """Whether the commonest class, or the mean target, does about as well."""
        return bool(0 < 0.9 * self._chance <= scores["error" if self.has_classes else "loss"])

    def scores(self, sums: Array, count: int, *more: str) -> dict[str, float]:
        """Name the means of the measures. The cost is called "loss", as ``tectum.fit`` wants."""
        names = "loss", "error", "energy", "free_residual", *more
        scores = dict(zip(names, (sums / count).tolist(), strict=True))
        if not self.has_classes:
            del scores["error"]
        return scores

    def validate(self) -> Scores:
        if self._validation is None:
            return {}
        (x, y), sums, seen = self._validation, np.zeros(4), 0
        for phase in self.network.phases(x, self._particles or None, target=y):
            sums += np.array([phase.cost, phase.error, phase.energy, phase.residual]).sum(1)
            for particles, layer in zip(self._particles, phase.layers, strict=False):
                particles[seen : seen + len(layer)] = layer
            seen += len(phase.output)
        return self.scores(sums, seen)
