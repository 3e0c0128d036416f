"""Gaussian-process regression."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from scipy import linalg, optimize
from sklearn import exceptions
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler

from tectum import Array, ConvergenceWarning, DataError, Dataset, Scores, require_memory
from tectum.settings import Positive, Size, one_of, require
from tectum_classic._estimator import Estimator, as_data_error, blocks, sample

_SMOOTHNESS = {"rbf": None, "matern52": 2.5, "matern32": 1.5}
_MOST_INPUTS_FOR_ARD = 16
# For standardised data. The variances' ratio keeps the kernel matrix positive in float64.
_LENGTHS, _SIGNAL_VARIANCES, _NOISE_VARIANCES = (1e-3, 1e4), (1e-4, 1e3), (1e-6, 10.0)
_MOST_STEPS = 500


class GaussianProcess(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """Exact Gaussian-process regression with predictive deviations (Rasmussen and Williams 2006).

    ``length`` is in the inputs' units, and the standard deviations ``signal`` and ``noise`` in the
    target's. Those left out are set by scikit-learn, to maximise the marginal likelihood of at
    most ``search_rows`` rows. With ``ard`` each input gets a length of its own; by default, if
    there are at most 16. The prior's mean is the mean target.

    >>> x = np.linspace(0, 600, 30)[:, None]
    >>> model = GaussianProcess().fit(x, 50 * np.sin(x[:, 0] / 100))
    >>> mean, deviation = model.predict([[157], [2000]], return_std=True)
    >>> round(mean[0]), (deviation > 1).tolist()
    (50, [False, True])
    """

    _RULES: ClassVar = {
        "kernel": one_of(*_SMOOTHNESS),
        "length": Positive | None,
        "signal": Positive | None,
        "noise": Positive | None,
        "ard": one_of(None, True, False),
        "search_rows": Size | None,
    }
    _FACTS = (
        "kernel_", "length_", "signal_", "noise_ratio_", "mean_", "inputs_", "weights_",
        "log_likelihood_",
    )  # fmt: skip
    _TAKES_SPARSE = False

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        length: float | None = None,
        signal: float | None = None,
        noise: float | None = None,
        ard: bool | None = None,
        search_rows: int | None = 1000,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.length = length
        self.signal = signal
        self.noise = noise
        self.ard = ard
        self.search_rows = search_rows
        self.random_state = random_state

    @property
    def noise_(self) -> Array:
        """The standard deviation of each target's noise."""
        return self.signal_ * self.noise_ratio_

    def _training_rows(self, data: Dataset) -> Any:
        if data.y is not None and np.asarray(data.y[0]).dtype.kind == "U":
            raise DataError(
                "GaussianProcess predicts quantities, and this target is text. Name another "
                "with --target, or choose the model kernel_svm."
            )
        return super()._training_rows(data)

    def _fit(self, X: Any, y: Any) -> None:
        X, y = self._checked(X, y, reset=True, multi_output=True, y_numeric=True)
        with as_data_error():
            y = np.asarray(y, float)
        job, advice = f"A Gaussian process on {len(X):,} rows", "Train on a sample of them."
        require_memory(8 * len(X) ** 2, job, advice)
        self.kernel_, self.inputs_, self.mean_ = self.kernel, X.copy(), np.array(y.mean(axis=0))
        centred = (y - self.mean_).reshape(len(y), -1)
        self._set_hyperparameters(X, centred)
        factor = self._factor()
        self.weights_ = linalg.cho_solve((factor, True), centred, check_finite=False)
        misfits = (centred * self.weights_).sum(axis=0) / self.signal_**2
        volumes = np.log(factor.diagonal()).sum() + len(X) * np.log(self.signal_)
        self.log_likelihood_ = -float(
            (misfits / 2 + volumes + len(X) * np.log(2 * np.pi) / 2).sum()
        )

    def _set_hyperparameters(self, X: Array, y: Array) -> None:
        """Work in units of the data's spread, so that one start and one set of bounds suit all."""
        width, x_unit = X.shape[1], StandardScaler().fit(X).scale_
        y_unit = StandardScaler().fit(y).scale_
        if self.signal or self.noise:
            y_unit[:] = y_unit.max()  # a given deviation holds for every target
        is_ard = width <= _MOST_INPUTS_FOR_ARD if self.ard is None else self.ard

        def variance(given: float | None, start: float, bounds: Any) -> tuple[float, Any]:
            return (start, bounds) if given is None else ((given / y_unit[0]) ** 2, "fixed")

        signal = ConstantKernel(*variance(self.signal, 1.0, _SIGNAL_VARIANCES))
        noise = WhiteKernel(*variance(self.noise, 0.1, _NOISE_VARIANCES))
        if self.length:
            shapes = [_shape(self.kernel, self.length / x_unit, "fixed")]
        else:
            # From too long a length, the optimiser takes every quick variation for noise.
            starts = np.sqrt(width) * 2.0 ** np.arange(1, -8, -1)
            shapes = [_shape(self.kernel, [n] * width if is_ard else n, _LENGTHS) for n in starts]
        kernels = [signal * shape + noise for shape in shapes]
        best = kernels[0]
        if best.n_dims:
            rows = sample(len(X), self.search_rows, np.random.default_rng(self.seed_))
            job, advice = f"Tuning on {len(rows):,} rows", "Lower search_rows."
            size = 8 * len(rows) ** 2 * (4 * best.n_dims + y.shape[1] + 6)
            require_memory(size, job, advice)
            best = _most_likely(kernels, X[rows] / x_unit, y[rows] / y_unit)
        self.length_ = best.k1.k2.length_scale * x_unit
        self.signal_ = np.sqrt(best.k1.k1.constant_value) * y_unit
        self.noise_ratio_ = float(np.sqrt(best.k2.noise_level / best.k1.k1.constant_value))

    def _correlations(self, X: Array) -> Iterator[Array]:
        """With the training inputs, for a block of rows at a time."""
        shape = _shape(self.kernel_, self.length_, "fixed")
        return (shape(block, self.inputs_) for block in blocks(X, len(self.inputs_)))

    def _factor(self) -> Array:
        """Cholesky's, of the noisy correlations. Files leave it out, as it grows with rows²."""
        if not hasattr(self, "_cache"):
            count = len(self.inputs_)
            matrix, start = np.empty((count, count)), 0
            for block in self._correlations(self.inputs_):
                matrix[start : start + len(block)] = block
                start += len(block)
            matrix.flat[:: count + 1] += self.noise_ratio_**2
            try:  # transposed, it has the order in which LAPACK works in place
                self._cache = linalg.cholesky(matrix.T, True, overwrite_a=True, check_finite=False)
            except linalg.LinAlgError as error:
                raise DataError(
                    "Some rows are too alike to be told apart with so little noise. Raise noise, "
                    "or leave it out to have it fitted."
                ) from error
        return self._cache

    def _explained(self, correlations: Array) -> Array:
        factor = self._factor()
        return linalg.solve_triangular(factor, correlations.T, lower=True, check_finite=False)

    def _by_target(self, values: Array) -> Array:
        return values[..., 0] if len(self.signal_) == 1 else values

    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False, *, noise: bool = True
    ) -> Any:
        """The mean, and if asked for its deviations or covariance, each with targets last.

        These are of a new observation, or without ``noise`` of the underlying function.
        """
        X = self._checked(X)
        require(not (return_std and return_cov), "return_cov", True, "False with return_std")
        floor = self.noise_ratio_**2 if noise else 0.0
        means, variances = [], []
        for block in self._correlations(X):
            means.append(self.mean_ + block @ self.weights_)
            if return_std:
                variances.append(1 - np.square(self._explained(block)).sum(axis=0))
        mean = self._by_target(np.concatenate(means))
        if return_std:
            shares = np.sqrt(np.concatenate(variances).clip(min=0) + floor)
            return mean, self._by_target(shares[:, None] * self.signal_)
        if return_cov:
            size = 8 * len(X) * (2 * len(self.inputs_) + (2 + len(self.signal_)) * len(X))
            require_memory(size, f"The covariance of {len(X):,} rows", "Give fewer rows.")
            explained = self._explained(np.concatenate(list(self._correlations(X))))
            shares = _shape(self.kernel_, self.length_, "fixed")(X) - explained.T @ explained
            shares.flat[:: len(X) + 1] += floor
            return mean, self._by_target(shares[..., None] * self.signal_**2)
        return mean

    def infer(self, data: Dataset) -> Array:
        return self.predict(self._rows(data))

    def infer_deviation(self, data: Dataset) -> dict[str, Array]:
        """The standard deviation of a new observation about the prediction."""
        deviations = self.predict(self._rows(data), return_std=True)[1]
        if deviations.ndim == 1:
            return {"deviation": deviations}
        names = self.schema_.get("target_columns", ())
        names = names if len(names) == len(self.signal_) else range(len(self.signal_))
        return {f"deviation_{name}": deviations[:, index] for index, name in enumerate(names)}

    def evaluate(self, data: Dataset) -> Scores:
        return self._scores(data, self.infer(data))

    def baseline(self, data: Dataset) -> Scores:
        """The error for always giving the mean training target."""
        return self._scores(data, np.broadcast_to(self.mean_, (len(data), len(self.signal_))))

    def _scores(self, data: Dataset, means: Array) -> Scores:
        truth = np.reshape(data.y, (len(data), -1))
        if truth.size != means.size or truth.dtype.kind not in "biuf":
            raise DataError(f"This model predicts {len(self.signal_)} number(s) for each row.")
        errors = np.square(truth - means.reshape(truth.shape)).mean(axis=1)
        return {"mse": float(np.average(errors, weights=data.weights))}

    def describe(self) -> dict[str, Any]:
        return {
            "kernel": self.kernel_,
            "length": self.length_,
            "signal": self.signal_,
            "noise": self.noise_,
            "log_likelihood": self.log_likelihood_,
            "training_examples": len(self.inputs_),
            "backend": "scikit-learn",
        }


def _shape(name: str, length: Any, bounds: Any) -> Any:
    smoothness = _SMOOTHNESS[name]
    return RBF(length, bounds) if smoothness is None else Matern(length, bounds, smoothness)


def _most_likely(starts: list[Any], X: Array, y: Array) -> Any:
    """The kernel that is reached by climbing the marginal likelihood from the best start."""

    def likelihood(kernel: Any) -> float:
        regressor = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y)
        return regressor.log_marginal_likelihood_value_

    with warnings.catch_warnings():
        # A length at its bound is an input that does not matter, which is no failure.
        warnings.filterwarnings("ignore", "The optimal value", exceptions.ConvergenceWarning)
        start = max(starts, key=likelihood)
        return GaussianProcessRegressor(start, optimizer=_climb).fit(X, y).kernel_


def _climb(loss: Callable[..., Any], start: Array, bounds: Array) -> tuple[Array, float]:
    # L-BFGS-B's first step is the whole gradient, which would leap to a corner of the bounds.
    unit = max(float(np.abs(loss(start)[1]).max()), 1.0)

    def scaled(theta: Array) -> tuple[float, Array]:
        value, gradient = loss(theta)
        return value / unit, gradient / unit

    options = {"maxiter": _MOST_STEPS, "ftol": 1e-6}
    found = optimize.minimize(scaled, start, jac=True, bounds=bounds, options=options)
    if found.nit >= _MOST_STEPS:
        message = f"The marginal likelihood was still rising after {_MOST_STEPS} steps."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return found.x, found.fun * unit
