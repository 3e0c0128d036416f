"""For ``tectum check``: small examples of the models, and a problem for the trainer."""

from collections.abc import Callable

import numpy as np

import tectum
from tectum.testing import Example
from tectum_classic._machine import Machine

_PATTERNS = np.tile(np.array([[1, 1, 0, 0], [0, 0, 1, 1]], np.float32), (500, 1))
_SETS = np.random.default_rng(0).integers(2, size=(60, 12))


class _ValidatedMachine(Machine):
    def validate(self) -> dict[str, float]:
        return {"loss": self.reconstruction_error(self.data)}


@tectum.hookimpl
def tectum_examples() -> dict[str, Example | str]:
    return {
        "models.bernoulli_rbm": "bernoulli_rbm(4, epochs=3)",
        "models.gaussian_process": "gaussian_process(ard=False, search_rows=40)",
        "models.gaussian_rbm": "gaussian_rbm(4, epochs=3)",
        "models.kernel_svm": "kernel_svm(log2_c=[0, 4], log2_gamma=[-2], folds=2)",
        "models.minhash": Example("minhash", data=tectum.Dataset(_SETS)),
    }


@tectum.hookimpl
def tectum_problems() -> dict[str, Callable[[], tectum.Problem]]:
    def pose() -> Machine:
        parameters = np.random.default_rng(0).normal(0, 0.3, 4 * 3 + 3 + 4).astype(np.float32)
        return _ValidatedMachine(parameters, 4, _PATTERNS)

    return {"contrastive": pose}
