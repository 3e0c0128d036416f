import itertools

import numpy as np
import pytest
from scipy import special, stats
from sklearn import neural_network
from sklearn.datasets import load_wine

import tectum
from tectum_classic import BernoulliRBM, ContrastiveDivergence, GaussianRBM


def states(units):
    return np.array(list(itertools.product([0.0, 1.0], repeat=units)))


def log_weights(rbm):
    """Of every visible state, by summing the energy's definition over every hidden state."""
    hidden, visible = map(states, rbm.components_.shape)
    biases = (visible @ rbm.intercept_visible_)[:, None] + hidden @ rbm.intercept_hidden_
    return special.logsumexp(visible @ rbm.components_.T @ hidden.T + biases, axis=1)


def scrambled(rbm, x):
    parameters = rbm.set_params(epochs=0).fit(x).run_.parameters
    parameters[:] = np.random.default_rng(0).normal(size=parameters.size)
    return rbm


def test_a_bernoulli_rbm_matches_enumeration():
    rbm = scrambled(BernoulliRBM(3), states(4))
    logs = log_weights(rbm)
    np.testing.assert_allclose(-rbm.free_energy(states(4)), logs, atol=1e-6)
    assert rbm.log_partition() == pytest.approx(special.logsumexp(logs), abs=0.03)
    codes = (rbm.sample(20_000, steps=30, seed=0) @ [8, 4, 2, 1]).astype(int)
    np.testing.assert_allclose(np.bincount(codes) / 20_000, special.softmax(logs), atol=0.01)


def test_a_gaussian_rbm_is_the_mixture_of_its_hidden_states():
    x = np.random.default_rng(0).normal([100, 0], [30, 0.01], (50, 2))
    rbm, hidden = scrambled(GaussianRBM(3), x), states(3)
    centres = hidden @ rbm.components_ + rbm.intercept_visible_
    shares = special.softmax(hidden @ rbm.intercept_hidden_ + np.square(centres).sum(axis=1) / 2)
    means, deviations = rbm.inverse_transform(hidden), 0.5 * x.std(axis=0)
    joint = stats.norm(means, deviations).pdf(x[:, None]).prod(axis=2) * shares
    assert rbm.score(x) == pytest.approx(np.log(joint.sum(axis=1)).mean(), abs=0.03)
    np.testing.assert_allclose(rbm.transform(x), joint @ hidden / joint.sum(1)[:, None], atol=1e-5)
    drawn = rbm.sample(20_000, steps=60, seed=0)
    np.testing.assert_allclose((drawn.mean(axis=0) - shares @ means) / deviations, 0, atol=0.05)


def test_hidden_probabilities_are_scikit_learns_for_the_same_weights():
    ours = scrambled(BernoulliRBM(3), states(4))
    theirs = neural_network.BernoulliRBM(3, n_iter=1).fit(states(4))
    theirs.components_, theirs.intercept_hidden_ = ours.components_, ours.intercept_hidden_
    np.testing.assert_allclose(ours.transform(states(4)), theirs.transform(states(4)))


@pytest.mark.parametrize(
    "settings", [{}, {"steps": 3}, {"persistent": True, "steps": 3, "momentum": 0}]
)
def test_training_comes_close_to_the_true_distribution(settings):
    truth = special.softmax(3 * np.abs(states(5).sum(axis=1) - 2.5))  # mostly all off or all on
    x = states(5)[np.random.default_rng(0).choice(32, 1000, p=truth)]
    rbm = BernoulliRBM(4, trainer=ContrastiveDivergence(0.1, **settings), epochs=60).fit(x)
    assert stats.entropy(truth, np.ones(32)) > 1
    assert stats.entropy(truth, special.softmax(log_weights(rbm))) < 0.1


def test_a_gaussian_rbm_beats_independent_normals_on_an_unscaled_table():
    x = load_wine().data
    independent = stats.norm(x[::2].mean(axis=0), x[::2].std(axis=0)).logpdf(x[1::2]).sum(axis=1)
    assert GaussianRBM().fit(x[::2]).score(x[1::2]) > independent.mean() + 1


def test_persistent_chains_resume_from_a_file_and_only_on_their_data(tmp_path):
    x = load_wine().data
    rbm = GaussianRBM(5, trainer=ContrastiveDivergence(persistent=True), epochs=2)
    rbm.fit(x).save(tmp_path / "rbm")
    resumed = tectum.load(tmp_path / "rbm").set_params(epochs=5)
    with pytest.raises(tectum.DataError, match="other data"):
        resumed.fit(x[1:], resume=True)
    unbroken = rbm.set_params(epochs=5).fit(x)
    np.testing.assert_array_equal(resumed.fit(x, resume=True).components_, unbroken.components_)


def test_too_high_a_rate_is_reported_as_divergence():
    with pytest.raises(tectum.DivergenceError, match="Lower the learning rate"):
        GaussianRBM(trainer="contrastive_divergence(lr=50)").fit(load_wine().data)
