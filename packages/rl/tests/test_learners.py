import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tectum
from tectum_rl import ControlProblem, make, rollout

SMALL_MAZE = "maze(['..#G', '.#..', '...#'])"
SMALL_CELLS = [(0, 0), (0, 1), (0, 3), (1, 0), (1, 2), (1, 3), (2, 0), (2, 1), (2, 2)]
GOAL = 2


def value_iteration(discount, epsilon=0.0):
    """The action values of the best policy that takes a random action with probability epsilon."""
    moves = (-1, 0), (0, 1), (1, 0), (0, -1)
    numbers = {cell: number for number, cell in enumerate(SMALL_CELLS)}
    ahead = np.array(
        [[numbers.get((r + i, c + j), n) for i, j in moves] for (r, c), n in numbers.items()]
    )
    q = np.zeros(ahead.shape)
    for _ in range(300):
        values = (1 - epsilon) * q.max(axis=1) + epsilon * q.mean(axis=1)
        q = np.where(ahead == GOAL, 1, discount * values[ahead])
    return np.delete(q, GOAL, axis=0)


def learn(environment, trainer, epochs, layers=None, *, zero=True, resume=None, **options):
    """The run, and a network that holds its last parameters."""
    sample = make(environment)
    inputs, outputs = map(spaces.flatdim, (sample.observation_space, sample.action_space))
    if layers is None:
        hidden = tectum.trainers.build(trainer).hidden_layers(sample.observation_space)
        layers = [*hidden, f"dense({outputs}, bias=False)"]
    network = tectum.Network(inputs, layers)
    network.parameters *= not zero
    problem = ControlProblem(environment, network, **options)
    problem.validate = dict
    return tectum.fit(problem, trainer, epochs=epochs, resume=resume), network


def table(network):
    return np.delete(network(np.eye(network.inputs)), GOAL, axis=0)


class Chain(gymnasium.Env):
    """Pays 1 at each of ``length`` steps, whatever is done, and then ends or starts again."""

    def __init__(self, length, *, ends):
        self.observation_space, self.action_space = (
            spaces.Discrete(length),
            spaces.Discrete(1, start=5),
        )
        self.length, self.ends = length, ends

    def reset(self, *, seed=None, options=None):
        self.clock = 0
        return 0, {}

    def step(self, action):
        assert action == 5
        self.clock += 1
        is_last = self.clock == self.length
        return self.clock % self.length, 1.0, is_last and self.ends, is_last and not self.ends, {}


class Darts(gymnasium.Env):
    """One throw, at a mark that is half of what is seen."""

    observation_space = action_space = spaces.Box(-1, 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.seen, {}

    def step(self, action):
        return self.seen, -float((action - self.seen / 2)[0] ** 2), True, False, {}


@pytest.mark.parametrize(
    "trainer",
    ["q(1, epsilon=1", "q(1, epsilon=0, temperature=1", "q_lambda(0.5, epsilon=0.8"],
)
def test_q_learning_finds_the_values_of_value_iteration(trainer):
    _, network = learn(SMALL_MAZE, f"{trainer}, discount=0.9, decay=1)", 15)
    np.testing.assert_allclose(table(network), value_iteration(0.9), atol=1e-3)


@pytest.mark.parametrize("trace_decay", [0, 0.5])
def test_sarsa_finds_the_values_of_the_exploring_policy(trace_decay):
    settings = f"epsilon=0.6, discount=0.9, decay=1, trace_decay={trace_decay}"
    run, _ = learn(SMALL_MAZE, f"sarsa(0.2, {settings})", 15)
    _, network = learn(SMALL_MAZE, f"sarsa(0.03, {settings})", 45, resume=run)
    assert abs(table(network) - value_iteration(0.9, epsilon=0.6)).mean() < 0.03
    assert abs(table(network) - value_iteration(0.9)).mean() > 0.15


def test_nfq_finds_the_values_of_value_iteration():
    _, network = learn(SMALL_MAZE, "nfq(epsilon=1, discount=0.9, memory=500)", 6, zero=False)
    np.testing.assert_allclose(table(network), value_iteration(0.9), atol=0.02)


def test_traces_carry_every_reward_back_in_one_episode():
    trainer = "q_lambda(1, discount=0.5, trace_decay=0.5, episodes=1)"
    _, network = learn(Chain(3, ends=True), trainer, 1)
    assert network.parameters.tolist() == [1 + 1 / 4 + 1 / 16, 1 + 1 / 4, 1]


@pytest.mark.parametrize("name", ["q", "sarsa", "q_lambda", "nfq"])
@pytest.mark.parametrize(("ends", "value"), [(True, 1), (False, 2)])
def test_a_truncated_episode_has_a_future_and_a_terminated_one_has_none(name, ends, value):
    _, network = learn(Chain(1, ends=ends), f"{name}(discount=0.5)", 3, ["dense(1)"])
    assert network(np.ones((1, 1))).item() == pytest.approx(value, abs=0.01)


def test_boltzmann_and_epsilon_exploration_have_their_distributions():
    learner = tectum.trainers.build("q(epsilon=0.6, temperature=4, decay=0.5)")
    values, rng = np.array([0.0, 1.0, 3.0]), np.random.default_rng(0)
    counts = np.bincount([learner.explore(values, 1, rng) for _ in range(5000)])
    weights = np.exp(values / 2)
    np.testing.assert_allclose(counts / 5000, 0.1 + 0.7 * weights / weights.sum(), atol=0.02)


def test_sarsa_on_radial_features_drives_the_mountain_car_home():
    _, network = learn("MountainCar-v0", "sarsa(0.3, trace_decay=0.9, epsilon=0)", 4)
    assert rollout("MountainCar-v0", network, seed=range(10)).terminated.mean() >= 0.9


def test_reinforce_learns_a_gaussian_mean_and_narrows_it():
    run, network = learn(Darts(), "reinforce(batch_size=32)", 25, ["dense(1)"])
    np.testing.assert_allclose(network.parameters, [0.5, 0], atol=0.05)
    assert np.exp(run.state["log_sigma"]) < 0.25


def test_reinforce_teaches_a_recurrent_policy_to_remember_the_sign():
    _, network = learn("t_maze(2)", "reinforce", 25, ["gru(8)", "dense(4)"], zero=False)
    assert rollout("t_maze(2)", network, seed=range(16)).returns.tolist() == [4] * 16


@pytest.mark.parametrize(
    "trainer", ["q_lambda(episodes=3)", "nfq(sweeps=2)", "reinforce(updates=1)"]
)
def test_a_resumed_learner_ends_where_an_unbroken_one_does(trainer):
    def run(epochs, resume=None):
        return learn(SMALL_MAZE, trainer, epochs, ["dense(4)"], resume=resume, max_steps=20)[0]

    assert (
        run(3, run(1)).parameters.tolist()
        == run(3).parameters.tolist()
        != run(1).parameters.tolist()
    )


@pytest.mark.parametrize(
    ("environment", "trainer", "layers", "message"),
    [
        ("pole", "q", ["dense(1)"], "needs Discrete actions"),
        (SMALL_MAZE, "sarsa", ["dense(2)", "dense(4)"], "linear in the weights"),
        (SMALL_MAZE, "q", ["dense(4, 'tanh')"], "linear in the weights"),
        (SMALL_MAZE, "nfq", ["rnn(4)"], "recurrent"),
        ("pole(discrete=True)", "q", ["rbf([0], [0])"], "high must be"),
        ("pole(discrete=True)", "q", ["rbf([0], [1])"], "bounds for 1 inputs"),
    ],
)
def test_learners_refuse_what_they_cannot_learn(environment, trainer, layers, message):
    with pytest.raises(tectum.TectumError, match=message):
        learn(environment, trainer, 1, layers)


@pytest.mark.parametrize("trainer", ["q", "nfq", "reinforce"])
def test_a_learner_stops_at_the_target(trainer):
    problem = ControlProblem(Chain(2, ends=True), tectum.Network(2, ["dense(1)"]), target=2)
    run = tectum.fit(problem, trainer, epochs=5)
    assert run.epoch == 1
