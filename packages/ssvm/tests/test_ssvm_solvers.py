"""Every solver against a general-purpose optimiser that is given all the outputs at once."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.optimize

import tectum
from tectum import ConvergenceWarning, SpecError
from tectum_ssvm import (
    Constraints,
    LatentStructure,
    Structure,
    StructuredSVM,
    Surrogate,
    check_structure,
)

OUTPUTS = list(itertools.product(range(2), repeat=3))
RANDOM = np.random.default_rng(0)
X = list(RANDOM.normal(size=(6, 3, 2)))
Y = [tuple(int(value > 0) for value in x[:, 0] + RANDOM.normal(size=3)) for x in X]
MIXING = RANDOM.normal(size=(8, 8))
LIMITS = {
    "bounds": {"lower": np.r_[np.full(4, -np.inf), np.full(4, 0.1)], "upper": 0.3},
    "inequalities": {"inequalities": (MIXING[:2], [-0.5, 0.1])},
    "equalities": {"equalities": (MIXING[2:4], [0.3, 0.0])},
}
MATRICES = {"diagonal": np.arange(1.0, 9), "full": MIXING @ MIXING.T / 4 + np.eye(8)}
FORMULAS = {
    "hinge": lambda z: z,
    "squared_hinge": lambda z: z**2,
    "smoothed_hinge(0.7)": lambda z: np.where(z < 0.7, z**2 / 1.4, z - 0.35),
    "logistic": lambda z: np.log1p(np.exp(z)),
}
DUAL = "bcfw", "n_slack", "n_slack(block=4)", "one_slack", "bmrm"
ALL = "bcfw(passes=1)", "n_slack", "one_slack", "subgradient", "perceptron"


@dataclass(frozen=True)
class Triple(Structure):
    """Three binary labels in a chain, searched by trying all eight."""

    limits: str = ""
    matrix: str = ""
    exact: bool = True
    size = 8

    def joint_feature(self, x, y):
        unary, pairs = np.zeros((2, 2)), np.zeros((2, 2))
        np.add.at(unary, list(y), x)
        np.add.at(pairs, (y[:-1], y[1:]), 1)
        return np.r_[unary.ravel(), pairs.ravel()]

    def loss(self, truth, y):
        return sum(a != b for a, b in zip(truth, y, strict=True))

    def argmax(self, w, x, truth=None):
        losses = [self.loss(truth, y) for y in OUTPUTS] if truth else 0
        merits = table(x.tobytes()) @ w + losses
        return OUTPUTS[merits.argmax() if self.exact else 2 * merits[::2].argmax()]

    def slack_argmax(self, w, x, truth):
        merits = 1 + table(x.tobytes()) @ w - self.joint_feature(x, truth) @ w
        return OUTPUTS[np.argmax(merits * [self.loss(truth, y) for y in OUTPUTS])]

    def constraints(self):
        return Constraints(**LIMITS[self.limits]) if self.limits else None

    def regularisation(self):
        return MATRICES.get(self.matrix)


@functools.cache
def table(x):
    return np.array([Triple().joint_feature(np.frombuffer(x).reshape(3, 2), y) for y in OUTPUTS])


class Program:
    """The primal over w and one slack for each example, with a constraint for every output."""

    def __init__(self, structure, loss="hinge", rescaling="margin", costs=0.5, centre=0.0):
        self.losses = np.array([[structure.loss(truth, y) for y in OUTPUTS] for truth in Y])
        tables = np.array([table(x.tobytes()) for x in X])
        self.slopes = tables[range(6), [OUTPUTS.index(y) for y in Y], None] - tables
        if rescaling == "slack":
            self.slopes *= self.losses[..., None]
        matrix = MATRICES.get(structure.matrix, np.ones(8))
        self.matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
        self.formula, self.costs, self.centre = FORMULAS[loss], costs, centre
        self.limits = structure.constraints() or Constraints()

    def cost(self, w, slacks):
        step = w - self.centre
        return step @ self.matrix @ step / 2 + (self.costs * self.formula(slacks)).sum()

    def objective(self, w):
        return self.cost(w, (self.losses - self.slopes @ w).max(axis=1))

    def room(self, w):
        """Nowhere below zero if w meets the constraints."""
        below, limits = self.limits.inequalities or (np.zeros((0, 8)), [])
        room = np.r_[w - self.limits.lower, self.limits.upper - w, limits - below @ w]
        return room[np.isfinite(room)]

    def miss(self, w):
        fixed, targets = self.limits.equalities or (np.zeros((0, 8)), [])
        return fixed @ w - targets

    def optimum(self):
        def room(v):
            return np.r_[
                (v[8:, None] - self.losses + self.slopes @ v[:8]).ravel(), self.room(v[:8])
            ]

        result = scipy.optimize.minimize(
            lambda v: self.cost(v[:8], v[8:]),
            np.r_[np.zeros(8), np.full(6, 3.0)],
            method="SLSQP",
            constraints=[
                {"type": "ineq", "fun": room},
                {"type": "eq", "fun": lambda v: self.miss(v[:8])},
            ],
            options={"ftol": 1e-10, "maxiter": 500},
        )
        assert result.success
        return result.fun

    def assert_solved_by(self, model):
        optimum = self.optimum()
        assert model.objective_ == pytest.approx(self.objective(model.weights_), rel=1e-9)
        assert model.gap_ <= model.tol
        assert model.objective_ * (1 - model.gap_) - 1e-6 <= optimum <= model.objective_ + 1e-6
        assert self.room(model.weights_).min(initial=0) > -1e-6
        assert abs(self.miss(model.weights_)).max(initial=0) < 1e-6


def machine(structure=None, **settings):
    return StructuredSVM(structure or Triple(), **{"C": 0.5, "tol": 1e-4} | settings)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("trainer", DUAL)
def test_dual_solvers_bracket_the_optimum(trainer, rescaling):
    weights = np.array([1, 0, 2, 0.5, 1, 3])
    model = machine(trainer=trainer, rescaling=rescaling).fit(X, Y, weights)
    Program(Triple(), rescaling=rescaling, costs=0.5 * weights).assert_solved_by(model)


@pytest.mark.parametrize(
    ("trainer", "loss"),
    [*itertools.product(["bcfw", "n_slack", "bmrm"], list(FORMULAS)[1:3]), (None, "logistic")],
)
def test_smooth_losses_are_minimised(trainer, loss):
    Program(Triple(), loss).assert_solved_by(machine(trainer=trainer, loss=loss).fit(X, Y))


@pytest.mark.parametrize(
    ("trainer", "loss"),
    [
        (None, "hinge"),
        ("n_slack", "hinge"),
        ("n_slack(block=6)", "squared_hinge"),
        ("n_slack", "smoothed_hinge(0.7)"),
        (None, "logistic"),
    ],
)
@pytest.mark.parametrize(
    "structure",
    [*map(Triple, LIMITS), Triple(matrix="diagonal"), Triple("", "full"), Triple("bounds", "full")],
    ids=str,
)
def test_constraints_and_regularisation_matrices_are_honoured(structure, trainer, loss):
    model = machine(structure, trainer=trainer, loss=loss, tol=1e-3).fit(X, Y)
    Program(structure, loss).assert_solved_by(model)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("loss", FORMULAS)
def test_subgradient_descent_comes_near_the_optimum(loss, rescaling):
    model = machine(trainer="subgradient", loss=loss, rescaling=rescaling, tol=0, epochs=500)
    program = Program(Triple(), loss, rescaling)
    assert model.fit(X, Y).objective_ == pytest.approx(program.objective(model.weights_))
    assert model.objective_ == pytest.approx(program.optimum(), rel=0.03)
    assert math.isnan(model.gap_)


def test_perceptron_gives_the_mean_of_its_weights():
    structure, w, seen = Triple(), np.zeros(8), []
    for epoch in range(4):
        for i in np.random.default_rng((0, epoch)).permutation(6):
            guess = structure.argmax(w, X[i])
            w = w + structure.joint_feature(X[i], Y[i]) - structure.joint_feature(X[i], guess)
            seen.append(w)
    model = machine(trainer="perceptron", epochs=4).fit(X, Y)
    np.testing.assert_allclose(model.weights_, np.mean(seen, axis=0), atol=1e-12)


@pytest.mark.parametrize("trainer", DUAL)
def test_partial_fit_is_penalised_about_the_earlier_weights(trainer):
    model = machine(trainer=trainer).fit(X[:2], [(1, 1, 1), (0, 1, 0)])
    Program(Triple(), centre=model.weights_).assert_solved_by(model.partial_fit(X, Y))


@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
@pytest.mark.parametrize("trainer", ALL)
def test_a_saved_structured_run_resumes_exactly(trainer, tmp_path):
    whole = machine(trainer=trainer, tol=0, epochs=5).fit(X, Y)
    machine(trainer=trainer, tol=0, epochs=2).fit(X, Y).save(tmp_path / "model")
    resumed = tectum.load(tmp_path / "model", models=[Triple]).set_params(epochs=5)
    np.testing.assert_array_equal(resumed.fit(X, Y, resume=True).weights_, whole.weights_)
    np.testing.assert_equal((resumed.run_.epoch, resumed.gap_), (5, whole.gap_))


@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
@pytest.mark.parametrize("trainer", [*DUAL, "subgradient"])
def test_a_warm_start_never_ends_above_where_it_began(trainer):
    model = machine().fit(X, Y)
    earlier = model.objective_
    model.set_params(trainer=trainer, warm_start=True, epochs=1).fit(X, Y)
    assert model.run_.epoch == 1
    assert model.objective_ <= earlier + 1e-12


@pytest.mark.parametrize("trainer", DUAL)
def test_data_that_need_no_weights_have_a_gap_of_zero(trainer):
    class Indifferent(Triple):
        def loss(self, truth, y):
            return 0

    model = machine(Indifferent(), trainer=trainer).fit(X, Y)
    assert (model.objective_, model.gap_, model.weights_.any()) == (0, 0, False)


@pytest.mark.parametrize("trainer", DUAL)
def test_running_out_of_epochs_warns(trainer):
    with pytest.warns(ConvergenceWarning, match="after 1 epochs .* gap .* Raise epochs"):
        machine(trainer=trainer, epochs=1).fit(X, Y)


@pytest.mark.parametrize("trainer", DUAL)
def test_inexact_inference_certifies_no_gap(trainer):
    model = machine(Triple(exact=False), trainer=trainer, tol=0.01).fit(X, Y)
    last = model.run_.history[-1]
    assert math.isnan(model.gap_)
    assert last["dual"] - 1e-9 <= last["objective"] <= last["dual"] / 0.99


class Capped(Surrogate):
    smooth = convex = False
    value = gradient = second_derivative = staticmethod(np.tanh)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trainer": "bcfw", "loss": "logistic"}, "the loss logistic. .*: bmrm, perceptron, subg"),
        ({"trainer": "one_slack", "loss": "squared_hinge"}, "can: bcfw, bmrm, n_slack,"),
        ({"trainer": "bcfw", "structure": Triple("bounds")}, "can: bmrm, n_slack, one_slack.$"),
        ({"trainer": "subgradient", "structure": Triple("", "full")}, "a regularisation matrix"),
        ({"trainer": "cccp"}, "no latent variable"),
        ({"loss": Capped()}, "the loss Capped. Trainers that can: none"),
        ({"trainer": "bcfw(passes=0)"}, "passes must be"),
    ],
)
def test_a_solver_that_cannot_take_a_problem_names_those_that_can(settings, message):
    with pytest.raises(SpecError, match=message):
        machine(**settings).fit(X, Y)


def test_contradictory_constraints_are_refused():
    class Torn(Triple):
        def constraints(self):
            return Constraints(lower=0, inequalities=(np.ones((1, 8)), [-1]))

    with pytest.raises(SpecError, match="No weights meet"):
        machine(Torn()).fit(X, Y)


@dataclass(frozen=True)
class Spot(LatentStructure):
    """A class shows in one of an input's rows, and nobody says in which."""

    size = 8

    def joint_feature(self, x, y):
        label, row = y
        return np.outer(np.eye(2)[label], x[row]).ravel()

    def loss(self, truth, y):
        return truth != y[0]

    def argmax(self, w, x, truth=None):
        merits = w.reshape(2, 4) @ x.T + (0 if truth is None else np.c_[[truth, 1 - truth]])
        return divmod(int(merits.argmax()), len(x))

    def complete(self, w, x, label):
        return int((x @ w.reshape(2, 4)[label]).argmax())

    def guess(self, x, label):
        return 0


@functools.cache
def spots():
    random = np.random.default_rng(1)
    inputs, labels = random.normal(0, 0.4, (40, 3, 4)), np.arange(40) % 2
    inputs[range(40), random.integers(3, size=40), labels] += 3
    return inputs, labels


@pytest.mark.parametrize("trainer", [None, "cccp(one_slack)"])
def test_cccp_finds_the_hidden_values_and_never_rises(trainer):
    inputs, labels = spots()
    model = machine(Spot(), trainer=trainer, tol=0.01).fit(inputs, labels)
    w = model.weights_.reshape(2, 4)
    scores = (inputs @ w.T).max(axis=1)
    slacks = np.maximum(0, 1 + scores[range(40), 1 - labels] - scores[range(40), labels])
    objectives = [record["objective"] for record in model.run_.history]
    assert model.objective_ == pytest.approx((w**2).sum() / 2 + 0.5 * slacks.sum())
    assert objectives == sorted(objectives, reverse=True)
    assert objectives[-1] < 0.9 * objectives[0]
    assert model.predict(inputs) == labels.tolist()
    rows = [row for (_, row), _ in model.decode(inputs)]
    assert rows == inputs[range(40), :, labels].argmax(axis=1).tolist()
    assert math.isnan(model.gap_)


def test_cccp_resumes_exactly():
    whole = machine(Spot(), tol=0.01).fit(*spots())
    with pytest.warns(ConvergenceWarning, match="change"):
        model = machine(Spot(), tol=0.01, epochs=1).fit(*spots())
    model.set_params(epochs=50).fit(*spots(), resume=True)
    np.testing.assert_array_equal(model.weights_, whole.weights_)


def test_only_cccp_takes_a_latent_variable():
    with pytest.raises(SpecError, match=r"bcfw cannot take a latent variable. .*: cccp\."):
        machine(Spot(), trainer="bcfw").fit(*spots())


def test_the_checker_passes_a_latent_structure_and_catches_a_wrong_completion():
    class Lazy(Spot):
        def complete(self, w, x, label):
            return 0

    inputs, labels = spots()
    check_structure(Spot(), inputs[:3], labels[:3])
    with pytest.raises(SpecError, match="complete must maximise"):
        check_structure(Lazy(), inputs[:3], labels[:3])


def test_the_checker_covers_slack_rescaling():
    class Confused(Triple):
        slack_argmax = Triple.argmax

    check_structure(Triple(), X[:2], Y[:2], outputs=lambda x: OUTPUTS)
    with pytest.raises(SpecError, match="slack_argmax must maximise"):
        check_structure(Confused(), X, Y)
