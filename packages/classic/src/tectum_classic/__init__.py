"""Kernel SVMs, Gaussian processes, restricted Boltzmann machines and hashed neighbour search."""

from typing import TYPE_CHECKING

from tectum import lazy_exports

if TYPE_CHECKING:
    from tectum_classic._contrastive import ContrastiveDivergence as ContrastiveDivergence
    from tectum_classic._euclidean import EuclideanLSH as EuclideanLSH
    from tectum_classic._gaussian_process import GaussianProcess as GaussianProcess
    from tectum_classic._minhash import MinHash as MinHash
    from tectum_classic._rbm import BernoulliRBM as BernoulliRBM
    from tectum_classic._rbm import GaussianRBM as GaussianRBM
    from tectum_classic._svm import KernelSVM as KernelSVM

# scikit-learn takes a second to import, which the command line should not always pay.
_HOMES = {
    "BernoulliRBM": "_rbm",
    "ContrastiveDivergence": "_contrastive",
    "EuclideanLSH": "_euclidean",
    "GaussianProcess": "_gaussian_process",
    "GaussianRBM": "_rbm",
    "KernelSVM": "_svm",
    "MinHash": "_minhash",
}

__all__ = list(_HOMES)

__getattr__ = lazy_exports(__name__, _HOMES)
