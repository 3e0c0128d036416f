"""Black-box optimisers: each is a trainer, and all share one ask/tell interface."""

from tectum_evolve._cmaes import CMAES
from tectum_evolve._gradients import ARS, PGPE, SPSA, FiniteDifferences
from tectum_evolve._search import FitnessWarning, Optimiser, Search, State

__all__ = [
    "ARS", "CMAES", "PGPE", "SPSA", "FiniteDifferences", "FitnessWarning", "Optimiser", "Search",
    "State",
]  # fmt: skip
