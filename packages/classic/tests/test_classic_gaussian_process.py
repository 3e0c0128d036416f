import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

import tectum
from tectum_classic import GaussianProcess


def test_the_posterior_is_the_closed_form():
    rng = np.random.default_rng(0)
    x, new, y = rng.normal(size=(30, 2)) * [1, 3], rng.normal(size=(7, 2)), rng.normal(9, 2, 30)
    model = GaussianProcess(length=0.8, signal=2, noise=0.1).fit(x, y)

    def prior(a, b):
        return 4 * np.exp(-np.square(a[:, None] - b).sum(axis=2) / (2 * 0.8**2))

    noisy = prior(x, x) + 0.01 * np.eye(30)
    gain = prior(new, x) @ np.linalg.inv(noisy)
    expected = prior(new, new) - gain @ prior(x, new)
    mean, covariance = model.predict(new, return_cov=True, noise=False)
    np.testing.assert_allclose(mean, y.mean() + gain @ (y - y.mean()))
    np.testing.assert_allclose(covariance, expected, atol=1e-9)
    deviation = model.predict(new, return_std=True)[1]
    np.testing.assert_allclose(deviation**2, expected.diagonal() + 0.01)
    likelihood = stats.multivariate_normal(cov=noisy).logpdf(y - y.mean())
    assert model.log_likelihood_ == pytest.approx(likelihood)


def test_a_saved_process_predicts_two_targets_as_scikit_learn_does(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (90, 2))
    y = (np.sin(x @ [[2, 1], [0.5, -1]]) + rng.normal(0, 0.1, (90, 2))) * [1, 500] + 40
    GaussianProcess("matern32").fit(x[:70], y[:70]).save(tmp_path / "gp")
    kernel = 1.0 * Matern([1, 1], nu=1.5) + WhiteKernel(0.1)
    theirs = GaussianProcessRegressor(kernel, normalize_y=True).fit(x[:70], y[:70])
    found = tectum.load(tmp_path / "gp").predict(x[70:], return_std=True)
    np.testing.assert_allclose(found, theirs.predict(x[70:], return_std=True), rtol=5e-3)


def test_defaults_find_the_noise_and_the_idle_input_of_an_unscaled_table():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(900, 2)) * [1e4, 1e-3] + [1e6, 0]
    y = 300 * np.sin(x[:, 0] / 250) + rng.normal(5000, 20, 900)
    model = GaussianProcess(search_rows=150).fit(x[:400], y[:400])
    mean, deviation = model.predict(x[400:], return_std=True)
    assert model.noise_ == pytest.approx(20, rel=0.2)
    assert model.length_[1] > 10 * np.ptp(x[:, 1])
    assert 0.9 < np.mean(abs(mean - y[400:]) < 1.96 * deviation) < 0.99


def test_constant_columns_and_targets_are_no_trouble():
    x = np.column_stack([np.arange(12) // 2, np.ones(12)])
    assert GaussianProcess().fit(x, np.full(12, 3.0)).predict([[2.5, 1]]) == pytest.approx(3)


def test_a_process_that_cannot_fit_says_what_it_needs():
    x = np.arange(1_000_000.0)[:, None]
    with pytest.raises(tectum.MemoryLimitError, match=r"1,000,000 rows .*needs 7\.3 TiB"):
        GaussianProcess().fit(x, x[:, 0])


def test_repeated_rows_without_noise_are_explained():
    with pytest.raises(tectum.DataError, match="Raise noise"):
        GaussianProcess(length=1, signal=1, noise=1e-12).fit([[0], [0], [1]], [0, 1, 2])
