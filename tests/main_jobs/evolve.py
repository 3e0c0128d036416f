"""CMA-ES finds a minimum."""

import numpy as np

from tectum_evolve import minimize

found = minimize(lambda x: ((x - [1, 2]) ** 2).sum(), [0, 0], "cmaes", target=1e-10)
np.testing.assert_allclose(found.x, [1, 2], atol=1e-4)
