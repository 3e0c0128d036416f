import subprocess
import sys

import joblib
import numpy as np
import pytest
from scipy.optimize import Bounds

import tectum
from tectum_evolve import FitnessWarning, Search, minimize


def sphere(x):
    return ((x - 1) ** 2).sum(axis=-1)


class Bowl:
    kinds = ("black box",)

    def __init__(self, noise=0):
        self.parameters, self.noise, self.noisy = np.zeros(4, "float32"), noise, bool(noise)
        self.seen = []

    def losses(self, population, seed):
        luck = np.random.default_rng(seed).normal(0, self.noise, len(population))
        self.seen += zip(sphere(population) + luck, population, strict=True)
        return sphere(population) + luck

    def validate(self):
        return {}


@pytest.mark.parametrize("spec", ["cmaes", "ars", "ga", "nelder_mead", "nsga2", "pso"])
def test_evolved_fit_resumes_exactly(spec):
    whole = tectum.fit(Bowl(), spec, epochs=10, seed=2)
    half = tectum.fit(Bowl(), spec, epochs=5, seed=2)
    resumed = tectum.fit(Bowl(), spec, epochs=10, resume=half)
    np.testing.assert_equal(resumed.state, whole.state)
    np.testing.assert_equal(resumed.parameters, whole.parameters)


def test_an_exact_problem_keeps_its_best_sample_and_counts_evaluations():
    problem = Bowl()
    record = tectum.fit(problem, "cmaes", epochs=8).history[-1]
    loss, best = min(problem.seen, key=lambda pair: pair[0])
    assert (record["loss"], record["evaluations"]) == (loss, len(problem.seen))
    np.testing.assert_array_equal(problem.parameters, best)


def test_a_noisy_problem_keeps_the_mean_and_not_the_luckiest_sample():
    problem = Bowl(noise=2)
    tectum.fit(problem, "ars(0.5, lr=0.05, directions=32)", epochs=150)
    _, luckiest = min(problem.seen, key=lambda pair: pair[0])
    assert sphere(problem.parameters) < 0.05 < sphere(luckiest)


def test_a_solved_problem_ends_its_run_for_good():
    problem = Bowl(noise=0.01)
    problem.solution = lambda candidate, loss: candidate if loss < 0.5 else None
    run = tectum.fit(problem, "cmaes", epochs=100)
    assert run.stopped == "converged"
    assert [record["best_loss"] < 0.5 for record in run.history].count(True) == 1
    np.testing.assert_array_equal(problem.parameters, min(problem.seen, key=lambda p: p[0])[1])
    assert tectum.fit(problem, "cmaes", epochs=100, resume=run).epoch == run.epoch


def test_cmaes_trains_a_saved_estimator(tmp_path):
    nn = pytest.importorskip("tectum_nn")
    x = np.linspace(-1, 1, 40)[:, None]
    model = nn.NetworkRegressor(layers=[], trainer="cmaes", epochs=60, backend="numpy")
    tectum.save(model.fit(x, 3 * x[:, 0] + 1), tmp_path / "model")
    np.testing.assert_allclose(tectum.load(tmp_path / "model").predict([[0.5]]), 2.5, atol=0.01)


def test_workers_and_vectorising_do_not_change_the_result():
    alone = minimize(sphere, [0, 0], max_evaluations=30)
    with joblib.parallel_config("threading"):
        shared = minimize(sphere, [0, 0], max_evaluations=30, n_jobs=2)
    at_once = minimize(sphere, [0, 0], max_evaluations=30, vectorized=True)
    assert alone.x.tolist() == shared.x.tolist() == at_once.x.tolist()
    assert minimize(sphere, [0, 0], max_evaluations=30, seed=1).fun != alone.fun


def test_minimize_keeps_its_budget_and_goes_on_from_a_search():
    calls = []
    part = minimize(lambda x: calls.append(x) or sphere(x), [0, 0], max_evaluations=50)
    assert (part.nfev, len(calls), part.success) == (48, 48, False)
    whole = minimize(sphere, [0, 0], max_evaluations=120)
    assert minimize(sphere, part.search, max_evaluations=120).fun == whole.fun


def test_a_callback_stops_minimize():
    assert minimize(sphere, [0, 0], callback=lambda search: search.generation == 3).nit == 3


@pytest.mark.parametrize("spec", ["cmaes", "pso", "nelder_mead"])
@pytest.mark.parametrize(
    "bounds", [[(-1, 0.5), (None, 3), (2, 2)], Bounds([-1, -np.inf, 2], [0.5, 3, 2])]
)
def test_no_candidate_leaves_the_bounds(spec, bounds):
    seen = []
    result = minimize(lambda x: seen.append(x) or sphere(x), [0, 0, 2], spec, bounds=bounds)
    assert (np.min(seen, axis=0) >= [-1, -np.inf, 2]).all()
    assert (np.max(seen, axis=0) <= [0.5, 3, 2]).all()
    np.testing.assert_allclose(result.x, [0.5, 1, 2], atol=1e-3)


def test_only_the_rows_that_break_a_vectorised_call_fail():
    def fragile(x):
        if (x[:, 0] < 0).any():
            raise OverflowError("too far left")
        return sphere(x)

    with pytest.warns(FitnessWarning, match="too far left"):
        result = minimize(fragile, [0, 0], vectorized=True, target=1e-8)
    assert result.success
    assert 0 < result.failures < 20


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("f", [lambda x: x.misspelt, lambda x: sphere(x) * np.nan])
def test_a_function_that_never_works_is_a_quick_error(f, vectorized):
    with pytest.warns(FitnessWarning), pytest.raises(tectum.DataError, match=r"None of 1\d\d ev"):
        minimize(f, [0, 0], "hill_climb", vectorized=vectorized)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"x0": [[0, 0]]}, "flat array"),
        ({"x0": [np.nan]}, "finite"),
        ({"bounds": (1, 2)}, "outside its bounds"),
        ({"bounds": [(0, 1)] * 3}, "2 of them"),
        ({"max_evaluations": 2}, "less than a generation"),
        ({"seed": -1}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"f": lambda x: x}, "need nsga2"),
        ({"trainer": object()}, "no black-box optimiser"),
        ({"x0": Search("es", [0]), "seed": 1}, "its own trainer"),
    ],
)
def test_minimize_names_the_mistake(settings, message):
    with pytest.raises(tectum.TectumError, match=message):
        minimize(**{"f": sphere, "x0": [0, 0]} | settings)


def test_tell_needs_an_ask():
    with pytest.raises(tectum.DataError, match="ask before"):
        Search("es", [0]).tell([1])


def test_importing_evolve_loads_nothing_heavy():
    code = "import sys, tectum_evolve; print({'scipy', 'joblib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
