"""``minimize`` on functions that cost next to nothing, so that the optimiser's own time shows."""

import cma
import numpy as np
from scipy import optimize

from benchmarks.timing import Contenders
from tectum_evolve import minimize


def cmaes(size, evaluations) -> Contenders:
    scales, start = np.arange(1, size + 1), np.ones(size)
    quiet = {"maxfevals": evaluations, "verbose": -9, "verb_log": 0}

    def ellipsoid(x):
        return float(x @ (x * scales))

    return {
        "tectum": lambda: minimize(ellipsoid, start, "cmaes(0.5)", max_evaluations=evaluations),
        "pycma": lambda: cma.fmin2(ellipsoid, start, 0.5, quiet),
    }


def nelder_mead(size, evaluations) -> Contenders:
    start, endless = np.zeros(size), {"maxfev": evaluations, "xatol": 0, "fatol": 0}
    return {
        "tectum": lambda: minimize(
            optimize.rosen, start, "nelder_mead", max_evaluations=evaluations
        ),
        "SciPy": lambda: optimize.minimize(
            optimize.rosen, start, method="Nelder-Mead", options=endless
        ),
    }
