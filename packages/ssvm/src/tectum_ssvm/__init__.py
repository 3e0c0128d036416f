"""Structured-output support vector machines."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tectum_ssvm._checker import check_structure as check_structure
    from tectum_ssvm._estimator import StructuredEstimator as StructuredEstimator
    from tectum_ssvm._machine import StructuredSVM as StructuredSVM
    from tectum_ssvm._oracle import Oracle as Oracle
    from tectum_ssvm._problem import StructuredProblem as StructuredProblem
    from tectum_ssvm._regulariser import Constraints as Constraints
    from tectum_ssvm._solvers.bcfw import BCFW as BCFW
    from tectum_ssvm._solvers.bundle import BMRM as BMRM
    from tectum_ssvm._solvers.bundle import OneSlack as OneSlack
    from tectum_ssvm._solvers.cccp import CCCP as CCCP
    from tectum_ssvm._solvers.n_slack import NSlack as NSlack
    from tectum_ssvm._solvers.online import Perceptron as Perceptron
    from tectum_ssvm._solvers.online import Subgradient as Subgradient
    from tectum_ssvm._structure import LatentStructure as LatentStructure
    from tectum_ssvm._structure import Structure as Structure
    from tectum_ssvm._surrogates import Surrogate as Surrogate

# numba and scikit-learn take a second to import, which the command line should not always pay.
_HOMES = {
    "BCFW": "_solvers.bcfw",
    "BMRM": "_solvers.bundle",
    "CCCP": "_solvers.cccp",
    "Constraints": "_regulariser",
    "LatentStructure": "_structure",
    "NSlack": "_solvers.n_slack",
    "OneSlack": "_solvers.bundle",
    "Oracle": "_oracle",
    "Perceptron": "_solvers.online",
    "Structure": "_structure",
    "StructuredEstimator": "_estimator",
    "StructuredProblem": "_problem",
    "StructuredSVM": "_machine",
    "Subgradient": "_solvers.online",
    "Surrogate": "_surrogates",
    "check_structure": "_checker",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
