"""Turns max-marginals into probabilities, by one temperature that is fitted on held-out data."""

import numpy as np
from scipy import optimize, special

from tectum import Array


def probabilities(marginals: Array, temperature: float) -> Array:
    return special.softmax(marginals / temperature, axis=1)


def fit_temperature(marginals: Array, is_right: Array) -> float:
    """The temperature at which the best label's probability best foretells whether it is right."""
    # Platt's targets stop short of 0 and 1, so data without an error do not bring certainty.
    right, wrong = is_right.sum(), (~is_right).sum()
    targets = np.where(is_right, (right + 1) / (right + 2), 1 / (wrong + 2))

    def log_loss(log_temperature: float) -> float:
        confidence = probabilities(marginals, np.exp(log_temperature)).max(axis=1)
        doubt = np.maximum(1 - confidence, 1e-15)
        return -float(np.mean(targets * np.log(confidence) + (1 - targets) * np.log(doubt)))

    return float(np.exp(optimize.minimize_scalar(log_loss, bounds=(-8, 8), method="bounded").x))
