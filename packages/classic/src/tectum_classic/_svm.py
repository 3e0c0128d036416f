"""The kernel support vector machine."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from tectum import Array, DataError, Dataset, Scores, require_memory
from tectum.settings import Flag, Positive, Rule, Size, check, number, one_of, whole
from tectum_classic._estimator import Estimator, as_data_error, blocks
from tectum_classic._svm_search import deal, search
from tectum_classic._svm_solver import Kernel, Solution, fit_sharpness, standings, worst_margins

_KERNEL_BYTES = 2**30
"""The most that the final fit keeps of the kernel matrix."""
_LOG2_C = range(-3, 14, 2)
_LOG2_GAMMA = range(-8, 5, 2)
"""Relative to one over the inputs' total variance, at which a typical kernel value is exp(-2)."""


_EXPONENT = number("between -100 and 100", lambda n: abs(n) < 100)
_EXPONENTS = Rule(
    "None or a list of exponents, such as [-1, 1, 3]",
    lambda ns: ns is None or (np.ndim(ns) == 1 and len(ns) > 0 and all(map(_EXPONENT.accepts, ns))),
)


class KernelSVM(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A kernel SVM that finds its own C and gamma by cross-validation, and gives probabilities.

    ``C`` and ``gamma`` are searched unless they are given, over the powers of two in ``log2_c``
    and ``log2_gamma``, on ``folds`` folds of about ``search_rows`` rows. ``kernel`` is "rbf",
    "linear" or "poly", which is ``(gamma x·z + 1) ** degree``. With ``scale``, dense inputs are
    standardised first. The solver is scikit-learn's ``SVC``, that is LIBSVM (Chang and Lin 2011).

    >>> x = np.linspace(-3000, 3000, 60)[:, None]
    >>> model = KernelSVM().fit(x, np.where(abs(x[:, 0]) < 1000, "near", "far"))
    >>> model.predict([[0], [2500]]).tolist()
    ['near', 'far']
    """

    _RULES: ClassVar = {
        "C": Positive | None,
        "gamma": Positive | None,
        "kernel": one_of("rbf", "linear", "poly"),
        "degree": Size,
        "log2_c": _EXPONENTS,
        "log2_gamma": _EXPONENTS,
        "folds": whole("a whole number above 1", 2),
        "search_rows": Size | None,
        "scale": Flag,
        "class_weight": Rule(
            "None, 'balanced' or a dict of weights by class",
            lambda weight: isinstance(weight, Mapping) or weight in (None, "balanced"),
        ),
    }
    _FACTS = (
        "classes_", "class_counts_", "mean_", "scale_", "kernel_", "C_", "support_",
        "support_vectors_", "solution_", "sharpness_", "search_",
    )  # fmt: skip

    mean_: Any
    scale_: Any
    search_: dict[str, Any]

    def __init__(
        self,
        C: float | None = None,  # noqa: N803
        gamma: float | None = None,
        *,
        kernel: str = "rbf",
        degree: int = 3,
        log2_c: Sequence[float] | None = None,
        log2_gamma: Sequence[float] | None = None,
        folds: int = 5,
        search_rows: int | None = 2000,
        scale: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.kernel = kernel
        self.degree = degree
        self.log2_c = log2_c
        self.log2_gamma = log2_gamma
        self.folds = folds
        self.search_rows = search_rows
        self.scale = scale
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def gamma_(self) -> float:
        """It applies to the standardised inputs."""
        return self.kernel_.gamma

    def _training_rows(self, data: Dataset) -> Any:
        if data.task == "regression":
            raise DataError(
                "KernelSVM predicts classes, and this target is read as a quantity. Give "
                "--task classification, or choose the model gaussian_process."
            )
        return super()._training_rows(data)

    def _fit(self, X: Any, y: Any) -> None:
        X, y = self._checked(X, y, reset=True)
        labels, weights = self._learn_classes(y)
        scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(X)
        is_scaled = self.scale and not sparse.issparse(X)
        self.mean_, self.scale_ = (scaler.mean_, scaler.scale_) if is_scaled else (None, None)
        X = self._scaled(X)
        self._search(X, labels, weights, (scaler.var_ / (self.scale_**2 if is_scaled else 1)).sum())
        self._solve(X, labels, weights)

    def _learn_classes(self, y: Array) -> tuple[Array, Array]:
        """The place of each label in ``classes_``, and each class's weight."""
        with as_data_error():
            check_classification_targets(y)
            self.classes_, labels = np.unique(y, return_inverse=True)
            weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if len(self.classes_) < 2:
            raise DataError(f"y has one class, {self.classes_[0]}, and an SVM needs two or more.")
        check(Positive, class_weight=float(weights.min()))
        self.class_counts_ = np.bincount(labels)
        return labels, weights

    def _search(self, X: Any, labels: Array, weights: Array, variance: float) -> None:
        usual = np.array(_LOG2_GAMMA) - np.round(np.log2(variance or 1))
        penalties = _candidates(self.C, self.log2_c, _LOG2_C)
        gammas = _candidates(self.gamma, self.log2_gamma, usual)
        if self.kernel == "linear":
            gammas = np.ones(1)
        kernels = [Kernel(self.kernel, gamma, self.degree) for gamma in gammas.tolist()]
        rows, folds = deal(labels, self.folds, self.search_rows, self.seed_)
        # The kernel matrix and a fold's copy of it, then the duels and margins of each row.
        size = 8 * len(rows) * (2 * len(rows) + len(weights) * (len(weights) + len(penalties)))
        job = f"A search on {len(rows):,} rows of {len(weights):,} classes"
        require_memory(size, job, "Lower search_rows.")
        found = search(X[rows], labels[rows], folds, weights, penalties, kernels, self.n_jobs)
        self.C_, self.kernel_ = float(penalties[found.best[0]]), kernels[found.best[1]]
        held = labels[rows[found.held]]
        self.sharpness_ = fit_sharpness(found.margins, held, weights[held])
        self.search_ = {
            "log2_c": np.log2(penalties),
            "log2_gamma": np.log2(gammas),
            "accuracy": found.accuracies,
            "rows": len(rows),
        }

    def _solve(self, X: Any, labels: Array, weights: Array) -> None:
        svc, kernel = SVC(C=self.C_, class_weight=dict(enumerate(weights))), self.kernel_
        count = len(labels)
        if 8 * count**2 <= _KERNEL_BYTES:
            require_memory(8 * count**2, f"The kernel matrix of {count:,} rows", "Give fewer rows.")
            # BLAS fills the whole matrix sooner than LIBSVM computes the part that it needs.
            svc.set_params(kernel="precomputed").fit(kernel(X, X), labels)
        else:
            megabytes = _KERNEL_BYTES / 2**20
            svc.set_params(kernel=kernel.name, cache_size=megabytes, **kernel.settings())
            svc.fit(_with_short_indices(X) if sparse.issparse(X) else X, labels)
        self.support_, self.support_vectors_ = svc.support_, X[svc.support_]
        self.solution_ = Solution.of(svc)

    def _scaled(self, X: Any) -> Any:
        if self.mean_ is None:
            return X
        return ((X.toarray() if sparse.issparse(X) else X) - self.mean_) / self.scale_

    def _from_duels(self, X: Any, summary: Callable[[Array], Array]) -> Array:
        X = self._checked(X)
        kernel, solution = self.kernel_, self.solution_
        return np.concatenate(
            [
                summary(solution.duels(kernel(self._scaled(block), self.support_vectors_)))
                for block in blocks(X, len(self.support_) + len(self.classes_) ** 2)
            ]
        )

    def predict(self, X: Any) -> Array:
        """The class that wins the most duels. Their margins break a tie."""
        winners = self._from_duels(X, standings).argmax(axis=1)
        return self.classes_[winners]

    def decision_function(self, X: Any) -> Array:
        """As ``SVC``'s: ``(examples,)``, positive for the second of two classes, else standings."""
        return self._from_duels(X, lambda d: d[:, 1, 0] if d.shape[1] == 2 else standings(d))

    def pairwise_decisions(self, X: Any) -> Array:
        """``(examples, classes, classes)``: the margin by which class i beats class j."""
        return self._from_duels(X, lambda duels: duels)

    def predict_proba(self, X: Any) -> Array:
        """A softmax of each class's worst margin, times a factor fitted on held-out folds."""
        return special.softmax(self._from_duels(X, worst_margins) * self.sharpness_, axis=1)

    def infer(self, data: Dataset) -> Array:
        return self.predict(self._rows(data))

    def infer_probabilities(self, data: Dataset) -> dict[str, Array]:
        """The probability of each class."""
        return self._by_class("probability", self.predict_proba(self._rows(data)))

    def infer_decision(self, data: Dataset) -> dict[str, Array]:
        """The decision value, or with more than two classes one for each."""
        values = self.decision_function(self._rows(data))
        return {"decision": values} if values.ndim == 1 else self._by_class("decision", values)

    def _by_class(self, stem: str, values: Array) -> dict[str, Array]:
        return {f"{stem}_{label}": values[:, index] for index, label in enumerate(self.classes_)}

    def evaluate(self, data: Dataset) -> Scores:
        return _scores(data, self.infer(data))

    def baseline(self, data: Dataset) -> Scores:
        """The scores for always giving the commonest training label."""
        return _scores(data, self.classes_[np.full(len(data), self.class_counts_.argmax())])

    def describe(self) -> dict[str, Any]:
        kernel, accuracies = self.kernel_, self.search_["accuracy"]
        return {
            "kernel": kernel.name,
            "C": self.C_,
            "gamma": None if kernel.name == "linear" else kernel.gamma,
            "degree": kernel.degree if kernel.name == "poly" else None,
            "classes": self.classes_,
            "support_vectors": len(self.support_),
            "settings_tried": int(np.isfinite(accuracies).sum()),
            "cross_validated_accuracy": float(np.nanmax(accuracies)),
            "backend": "scikit-learn",
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = super().restore(saved)
        model.kernel_, model.solution_ = Kernel(*model.kernel_), Solution(*model.solution_)
        return model


def _candidates(fixed: float | None, exponents: Any, usual: Any) -> Array:
    if fixed is not None:
        return np.array([fixed], float)
    return np.exp2(np.unique(usual if exponents is None else exponents).astype(float))


def _with_short_indices(X: Any) -> Any:
    """LIBSVM takes only 32-bit indices."""
    return sparse.csr_array(
        (X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape
    )


def _scores(data: Dataset, guesses: Array) -> Scores:
    with as_data_error():
        f1 = f1_score(data.y, guesses, average="macro", sample_weight=data.weights)
    accuracy = np.average(guesses == np.ravel(data.y), weights=data.weights)
    return {"accuracy": float(accuracy), "macro_f1": float(f1)}
