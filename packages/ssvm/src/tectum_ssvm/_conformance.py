"""For ``tectum check``: this package's examples, a structured problem, and a surrogate's checks."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import tectum
from tectum import Array, Dataset, Scores
from tectum.testing import Example, finite_differences
from tectum_ssvm._machine import StructuredSVM
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._python_oracle import python_oracle
from tectum_ssvm._structure import Structure
from tectum_ssvm._structures.multiclass import MulticlassSVM
from tectum_ssvm._structures.multilabel import MultiLabelSVM
from tectum_ssvm._structures.tabular import Tabular
from tectum_ssvm._surrogates import Surrogate

_CLASSES = np.random.default_rng(0).integers(3, size=24)
_X = np.eye(3)[_CLASSES] + np.random.default_rng(1).uniform(0, 0.9, (24, 3))
_TIGHT = "C=1, tol=1e-6"
"""So that a run lasts for long enough to be broken off."""
_INEXACT = dict.fromkeys(
    (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")),
    "Equal objectives give weights that are equal within the gap, not to 1e-7.",
)


@dataclass(frozen=True)
class _Classes(Structure):
    size = 9

    def joint_feature(self, x: Array, y: int) -> Array:
        return np.outer(np.arange(3) == y, x).ravel()

    def loss(self, truth: int, y: int) -> float:
        return float(truth != y)

    def argmax(self, w: Array, x: Array, truth: int | None = None) -> int:
        margins = 0 if truth is None else np.arange(3) != truth
        return int(np.argmax(w.reshape(3, 3) @ x + margins))


class _Validated(StructuredProblem):
    """It is scored by its mistakes, which a perceptron lowers as well as an SVM does."""

    def __init__(self, *, is_latent: bool = False) -> None:
        oracle = python_oracle(_Classes(), list(_X), list(_CLASSES), slack=False)
        # With nothing hidden, choosing the hidden values leaves the examples as they are.
        super().__init__(
            replace(oracle, impute=lambda _: oracle) if is_latent else oracle, C=1, tol=0
        )

    def validate(self) -> Scores:
        guesses = [_Classes().argmax(self.parameters, x) for x in _X]
        return {"loss": float(np.mean(guesses != _CLASSES))}


class _Tabular(StructuredProblem):
    def __init__(self, model: Tabular, y: Array) -> None:
        super().__init__(model._oracle(_X, y, reset=True), C=1, tol=0)

    def validate(self) -> Scores:
        return {"loss": self.survey(self.parameters).objective}


@tectum.hookimpl
def tectum_problems() -> dict[str, Callable[[], tectum.Problem]]:
    return {"structured": _Validated}


@tectum.hookimpl
def tectum_examples() -> dict[str, Example | str]:
    chains, labels = list(_X.reshape(6, 4, 3)), list(_CLASSES.reshape(6, 4))
    graphs = [(nodes, [(0, 1), (1, 2), (0, 2), (2, 3)]) for nodes in chains]
    words = [[f"w{label}{step % 2}" for step, label in enumerate(row)] for row in labels]
    grids = Dataset([*_X.reshape(6, 2, 2, 3)], [*_CLASSES.reshape(6, 2, 2)])

    def tagged(x: Any) -> Dataset:
        return Dataset(x, labels, "classification", per_step=True)

    return {
        "trainers.cccp": Example(
            "cccp(inner_epochs=2)", problem=functools.partial(_Validated, is_latent=True)
        ),
        "trainers.crammer_singer": Example(
            "crammer_singer", problem=lambda: _Tabular(MulticlassSVM(), _CLASSES)
        ),
        "trainers.labelwise": Example(
            "labelwise", problem=lambda: _Tabular(MultiLabelSVM(edges="independent"), _X > 0.6)
        ),
        "models.chain_svm": Example(f"chain_svm({_TIGHT})", data=tagged(chains)),
        "models.graph_svm": Example(f"graph_svm({_TIGHT})", data=tagged(graphs)),
        "models.grid_svm": Example(f"grid_svm({_TIGHT})", data=grids),
        "models.tagger": Example(f"tagger({_TIGHT})", data=tagged(words)),
        "models.multiclass_svm": Example(f"multiclass_svm({_TIGHT}, epochs=15)", excused=_INEXACT),
        "models.multilabel_svm": Example(
            f"multilabel_svm({_TIGHT}, epochs=15)", data=Dataset(_X, _X > 0.6), excused=_INEXACT
        ),
        "models.latent_multiclass_svm": Example(
            "latent_multiclass_svm(trainer=cccp(inner_epochs=10), epochs=3)", excused=_INEXACT
        ),
        "models.structured_svm": Example(
            StructuredSVM(_Classes(), 1, tol=1e-6),
            data=Dataset(list(_X), _CLASSES.tolist()),
            classes=[_Classes],
        ),
    }


@tectum.hookimpl
def tectum_checks(component: object) -> dict[str, Callable[[], None]] | None:
    if not isinstance(component, Surrogate):
        return None
    z = np.arange(1, 40) * np.pi / 30  # no round number, where a kink is likely to be

    def is_slope(derivative: Callable[[Array], Array], function: Callable[[Array], Array]) -> None:
        expected = finite_differences(lambda: float(function(z).sum()), z)
        complaint = f"{derivative.__name__} differs from finite differences."
        np.testing.assert_allclose(derivative(z), expected, 1e-5, 1e-7, err_msg=complaint)

    def shape() -> None:
        claims = {
            "non-decreasing": component.gradient(z),
            "convex": component.second_derivative(z) * component.convex,
            "positive": component.value(z) * component.positive,
        }
        for claim, values in claims.items():
            np.testing.assert_array_less(-values, 1e-12, f"It claims to be {claim}, and is not.")

    return {
        "gradient": lambda: is_slope(component.gradient, component.value),
        "second derivative": lambda: is_slope(component.second_derivative, component.gradient),
        "shape": shape,
    }
