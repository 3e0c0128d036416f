import dataclasses

import numpy as np
import pytest
import scipy.optimize

import tectum
import tectum_evolve
from tectum_evolve import FitnessWarning, Search, minimize

OPTIMUM = np.array([1.0, -0.5, 0.25])
START = np.zeros(3)

# Each spec, with the loss that it must reach on the bowl from 2.2 within 4000 evaluations.
SOLVES = {
    "ars": 1e-4,
    "ars(top=4)": 1e-3,
    "cmaes": 1e-10,
    "cmaes(restarts=2)": 1e-10,
    "es": 1e-8,
    "es(elitist=True)": 1e-8,
    "es(0.1, adapt=False)": 1e-2,
    "fem": 1e-6,
    "fem(centres=3)": 1e-4,
    "finite_differences": 1e-10,
    "ga": 1e-3,
    "ga(tournament=3, crossover='uniform')": 1e-3,
    "hill_climb": 1e-2,
    "hill_climb(temperature=1, cooling=0.99)": 1e-2,
    "memetic": 1e-2,
    "memetic(population=5, steps=10)": 1e-2,
    "memetic(0.3, outer='weights', steps=2)": 2e-2,
    "memetic(0.3, outer='weights', steps=2, population=5)": 2e-2,
    "nelder_mead": 1e-10,
    "nes": 1e-10,
    "nes(population=30, refresh=0.1)": 1e-10,
    "nes(gradient='sampled')": 1e-8,
    "nes(gradient='plain')": 1e-2,
    "nsga2": 1e-3,
    "pgpe": 1e-8,
    "pso": 1e-8,
    "pso(neighbours='ring')": 1e-6,
    "random_search": 0.1,
    "random_search(keep=0.8)": 0.1,
    "snes": 1e-10,
    "spsa": 1e-8,
    "xnes": 1e-10,
}
every_spec = pytest.mark.parametrize("spec", SOLVES)


def bowl(x):
    return (x - OPTIMUM) ** 2 @ [1, 3, 6]


def rosenbrock(x):
    return scipy.optimize.rosen(x.T)


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=-1)


def drive(search, generations, f=bowl):
    for _ in range(generations):
        search.tell(f(search.ask()))
    return search


def test_every_registered_optimiser_is_in_the_table():
    offers = tectum.trainers.providers()
    ours = {name for name in offers if offers[name][0].distribution == "tectum-evolve"}
    assert ours == {spec.partition("(")[0] for spec in SOLVES}


@every_spec
def test_optimiser_finds_the_bottom_of_a_bowl(spec):
    result = minimize(bowl, START, spec, target=SOLVES[spec], max_evaluations=4000, vectorized=True)
    assert result.success, result.fun
    np.testing.assert_allclose(bowl(result.x), np.ravel(result.fun), rtol=1e-9)


@every_spec
@pytest.mark.parametrize("noisy", [False, True])
def test_saved_search_goes_on_exactly(spec, noisy, tmp_path):
    unbroken = drive(Search(spec, START, seed=3, bounds=(-1, 2), noisy=noisy), 12)
    search = drive(Search(spec, START, seed=3, bounds=(-1, 2), noisy=noisy), 4)
    search.save(tmp_path / "search")
    search = drive(Search.load(tmp_path / "search"), 4)
    search.ask()
    search.save(tmp_path / "search")
    resumed = drive(Search.load(tmp_path / "search"), 4)
    np.testing.assert_equal(resumed.export(), unbroken.export())


@every_spec
def test_failures_are_counted_and_never_the_best(spec):
    failed = []

    def fragile(x):
        if np.sin(1e4 * x.sum()) < 0.5:
            return bowl(x)
        failed.append(x)
        return [np.nan, -np.inf, None][len(failed) % 4]  # the fourth raises

    with pytest.warns(FitnessWarning):
        result = minimize(fragile, START, spec, max_evaluations=300)
    assert result.failures == len(failed) > 0
    assert np.sin(1e4 * result.x.sum()) < 0.5
    assert np.all(result.fun < bowl(START))


@every_spec
def test_a_generation_of_failures_leaves_a_search_usable(spec):
    search = drive(Search(spec, START), 2)
    with pytest.warns(FitnessWarning):
        drive(search, 2, lambda x: np.full(len(x), np.nan))
    assert np.isfinite(drive(search, 2).ask()).all()
    assert search.loss == pytest.approx(bowl(search.x))


@every_spec
def test_one_parameter_is_enough(spec):
    result = minimize(lambda x: (x[0] - 0.4) ** 2, 0, spec, max_evaluations=600, target=0.01)
    assert result.success


@pytest.mark.parametrize(
    "spec", ["cmaes", "xnes", "nes", "nelder_mead", "fem(population=50)", "nes(gradient='sampled')"]
)
def test_full_matrix_methods_follow_rosenbrocks_valley(spec):
    result = minimize(rosenbrock, START, spec, vectorized=True, max_evaluations=30000)
    assert result.success
    np.testing.assert_allclose(result.x, 1, atol=1e-4)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("f", [rosenbrock, rastrigin, lambda x: np.abs(x - 3).round(1).max()])
def test_nelder_mead_visits_the_points_that_scipy_does(f, adaptive):
    ours, theirs = [], []
    minimize(lambda x: ours.append(x) or f(x), START, f"nelder_mead(adaptive={adaptive})")
    scipy.optimize.minimize(
        lambda x: theirs.append(x) or f(x),
        START,
        method="Nelder-Mead",
        tol=1e-8,
        options={"initial_simplex": np.vstack([START, np.eye(3) / 2]), "adaptive": adaptive},
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("population", [7, 40])
def test_cmaes_adapts_as_the_cmaes_library_does(population):
    theirs = pytest.importorskip("cmaes").CMA(np.zeros(3), 0.01, population_size=population)
    ours = Search(f"cmaes(0.01, population={population})", np.zeros(3))
    for _ in range(30):
        losses = list(map(rosenbrock, candidates := ours.ask()))
        ours.tell(losses)
        theirs.tell(list(zip(candidates, losses, strict=True)))
    state = ours.state["method"]
    np.testing.assert_allclose(state["x"], theirs.mean, rtol=1e-6)
    np.testing.assert_allclose(0.01 * state["step"], theirs._sigma, rtol=1e-5)
    np.testing.assert_allclose(state["covariance"], theirs._C, rtol=1e-4)


def test_cmaes_learns_an_ellipsoid_of_many_parameters_with_axes_that_it_seldom_renews():
    scales = np.logspace(0, 3, 60)
    result = minimize(lambda x: x**2 @ scales, np.ones(60), target=1e-9, vectorized=True)
    assert result.success
    assert result.nfev < 60_000


def test_restarts_find_the_minimum_that_one_run_misses():
    settings = {"target": 1e-6, "max_evaluations": 50000, "vectorized": True}
    assert not minimize(rastrigin, [3, 3, 3], "cmaes(2)", **settings).success
    assert minimize(rastrigin, [3, 3, 3], "cmaes(2, restarts=9)", **settings).success


def test_cmaes_reaches_a_minimum_a_million_sigmas_away():
    result = minimize(lambda x: bowl(x - 1e6), START, vectorized=True)
    np.testing.assert_allclose(result.x - 1e6, OPTIMUM, atol=1e-4)


@pytest.mark.parametrize("spec", ["cmaes", "xnes", "snes", "fem"])
def test_a_slope_without_a_bottom_is_no_success(spec):
    result = minimize(lambda x: x[:, 0], START, spec, vectorized=True, max_evaluations=20000)
    assert not result.success
    assert "kept growing" in result.message


@pytest.mark.parametrize(("noisy", "population"), [(False, 14), (True, 7)])
def test_cmaes_restarts_soon_on_an_exact_plateau(noisy, population):
    search = Search("cmaes(restarts=1)", START, noisy=noisy)
    assert len(drive(search, 10, lambda x: np.ones(len(x))).ask()) == population


def test_min_sigma_keeps_cmaes_exploring():
    assert drive(Search("cmaes(min_sigma=0.1)", START), 100).ask().std(axis=0).min() > 0.03


def test_annealing_leaves_a_pit_that_holds_a_climber():
    def pit(x):
        return min(x[0] ** 2, (x[0] - 2) ** 2 - 1)

    assert minimize(pit, 0, "hill_climb").fun == 0
    assert minimize(pit, 0, "hill_climb(temperature=1, cooling=0.999)").fun < -0.99


@pytest.mark.parametrize("spec", ["memetic(steps=10)", "memetic(outer='weights', steps=5)"])
def test_memetic_search_switches_off_useless_weights(spec):
    def priced(x):
        return (x[0] - 2) ** 2 + np.count_nonzero(x[1:])

    x = minimize(priced, np.ones(5), spec, max_evaluations=1500).x
    assert x[0] == pytest.approx(2, abs=0.1)
    assert not x[1:].any()


def test_importance_mixing_saves_evaluations():
    plain, mixed = (
        minimize(bowl, START, f"nes(population=50, lr=0.1, sigma_lr=0.1, refresh={r})", target=1e-3)
        for r in (1, 0.05)
    )
    assert mixed.success
    assert mixed.nfev < plain.nfev / 2


def test_sampled_fisher_matrix_tends_to_the_exact_one():
    exact, sampled = (
        drive(Search(f"nes(gradient={kind!r}, population=50000)", START), 1).state["method"]
        for kind in ("exact", "sampled")
    )
    np.testing.assert_allclose(sampled["x"], exact["x"], atol=0.01)
    np.testing.assert_allclose(sampled["factor"], exact["factor"], atol=0.01)


def test_ars_begins_again_once_it_has_stopped_gaining():
    search, distances = Search("ars(0.1, lr=0.1, restart_after=20)", [0.0], noisy=True), []
    for _ in range(150):
        search.tell(abs(search.ask()[:, 0] - 2))
        distances.append(abs(search.x[0] - 2))
    first_restart = distances.index(2.0)
    assert first_restart > 20
    assert max(distances[first_restart - 20 : first_restart]) < 0.3
    assert min(distances[first_restart:]) < 0.3


def test_ars_takes_the_papers_step():
    search = Search("ars(0.1, lr=0.5, directions=3, top=2)", START, noisy=True)
    delta = search.ask()[:3] / 0.1
    search.tell([-4, 0, -1, -2, 0, -7])
    step = 0.5 / (2 * np.std([4, 2, 1, 7])) * ((4 - 2) * delta[0] + (1 - 7) * delta[2])
    np.testing.assert_allclose(search.x, step)


def test_nsga2_spreads_over_schaffers_front():
    result = minimize(lambda x: (x[0] ** 2, (x[0] - 2) ** 2), [5], "nsga2", max_evaluations=3000)
    x = result.x[:, 0]
    np.testing.assert_allclose(result.fun, np.column_stack([x**2, (x - 2) ** 2]))
    np.testing.assert_allclose(x[[0, -1]], [0, 2], atol=0.02)
    assert np.diff(x).max() < 0.1


def test_nsga2_follows_the_constraint_that_cuts_debs_front():
    def deb(x):
        return x[0], (1 + x[1]) / x[0], 6 - x[1] - 9 * x[0], 1 + x[1] - 9 * x[0]

    bounds = [(0.1, 1), (0, 5)]
    result = minimize(deb, [0.2, 1], "nsga2(constraints=2)", bounds=bounds, max_evaluations=8000)
    first, second = result.fun.T
    excess = second / (np.maximum(7 - 9 * first, 1) / first)
    assert excess.min() >= 1 - 1e-12
    assert np.median(excess) < 1.03
    assert first.min() < 0.45 < 0.98 < first.max()


@pytest.mark.filterwarnings("ignore::tectum_evolve.FitnessWarning")
def test_nsga2_outlives_generations_in_which_every_evaluation_fails():
    search = Search("nsga2(population=8, constraints=1)", [0.0])
    for fails in True, False, True:
        x = search.ask()
        search.tell([None] * len(x) if fails else np.hstack([x, -x, 0 * x]))
    x, objectives = search.front()
    assert objectives.tolist() == np.hstack([x, -x]).tolist()
    assert len(x) == 8


def test_nsga2_says_when_nothing_is_feasible():
    result = minimize(lambda x: (x[0], 1), [0], "nsga2(constraints=1)", max_evaluations=200)
    assert not result.success
    assert "No feasible point" in result.message


@pytest.mark.parametrize(
    "spec", ["cmaes(-1)", "ars(directions=2, top=3)", "es(parents=99)", "nes(gradient='fast')"]
)
def test_bad_optimiser_settings_are_refused(spec):
    with pytest.raises(tectum.SpecError, match="must be"):
        Search(spec, START)


def test_a_full_matrix_is_refused_for_many_parameters():
    with pytest.raises(tectum.SpecError, match="Use snes"):
        Search("cmaes", np.zeros(100_000))


def test_an_optimiser_of_ones_own_saves_and_resumes(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Climb(tectum_evolve.HillClimb):
        pass

    drive(Search(Climb(0.3), START), 5).save(tmp_path / "own")
    resumed = drive(Search.load(tmp_path / "own", trainers=[Climb]), 5)
    assert resumed.loss == drive(Search("hill_climb(0.3)", START), 10).loss
