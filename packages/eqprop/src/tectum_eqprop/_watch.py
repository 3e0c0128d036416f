"""Warnings for a run that goes wrong without diverging."""

import warnings

from tectum import ConvergenceWarning, Scores
from tectum_eqprop._problem import EnergyProblem

_STILL = 1e-6
"""A matrix that changes by less than this share in an update has stopped moving."""
_UNSETTLED_EPOCHS = 3
"""Persistent particles start cold, and are given a few epochs to settle."""


class Watch:
    """Reads each epoch's scores, and tells of each trouble once."""

    def __init__(self, problem: EnergyProblem) -> None:
        self._problem, self._unsettled = problem, 0
        self._told: set[str] = set()

    def see(self, scores: Scores, epoch: int) -> None:
        complaint = self._problem.network.relaxation.complaint(scores["free_residual"])
        self._unsettled = self._unsettled + 1 if complaint else 0
        if self._unsettled == _UNSETTLED_EPOCHS:
            self._tell("unsettled", f"Epoch {epoch}: {complaint}")
        still = [
            name.removeprefix("change_")
            for name, change in scores.items()
            if name.startswith("change_") and change < _STILL
        ]
        if still and self._problem.is_at_chance(scores):
            self._tell(
                "stuck",
                f"Epoch {epoch}: The weights {', '.join(still)} have stopped moving while the "
                "error is at chance. Either the rates are too low, the nudged phase is too short "
                "to reach every layer, or the units are stuck at their bounds, as after too high "
                "a rate.",
            )

    def _tell(self, trouble: str, message: str) -> None:
        if trouble not in self._told:
            self._told.add(trouble)
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
