"""Black-box optimisers: each is a trainer, and all share one ask/tell interface.

SciPy and cmaes are imported when a method first needs them.
"""

from tectum_evolve._cmaes import CMAES
from tectum_evolve._coevolution import Coevolution
from tectum_evolve._fem import FEM
from tectum_evolve._genetic import ES, GA, NSGA2
from tectum_evolve._gradients import ARS, PGPE, SPSA, FiniteDifferences
from tectum_evolve._local import HillClimb, Memetic, RandomSearch
from tectum_evolve._minimize import minimize
from tectum_evolve._nes import NES, SNES, XNES
from tectum_evolve._search import FitnessWarning, Optimiser, Search, State
from tectum_evolve._simplex import NelderMead
from tectum_evolve._swarm import PSO

__all__ = [
    "ARS", "CMAES", "ES", "FEM", "GA", "NES", "NSGA2", "PGPE", "PSO", "SNES", "SPSA", "XNES",
    "Coevolution", "FiniteDifferences", "FitnessWarning", "HillClimb", "Memetic", "NelderMead",
    "Optimiser", "RandomSearch", "Search", "State", "minimize",
]  # fmt: skip
