import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tectum
import tectum_rl
from tectum_rl import Actions, Moments, Rollout, _lockstep, _rollout, rollout

UNIT, COIN = spaces.Box(0, 1), spaces.Discrete(2)


class Echo(gymnasium.Env):
    """Pays 1 for each legal action, and ends in its third step in the way that it is told to."""

    def __init__(self, observation_space=UNIT, action_space=COIN, ending="terminated"):
        self.observation_space, self.action_space = observation_space, action_space
        self.ending = ending

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        flags = [self.steps == 3 and self.ending == name for name in ("terminated", "truncated")]
        return self.observation_space.sample(), float(action in self.action_space), *flags, {}


class Quick(Echo):
    def batched_rollout(self, batch):
        return Rollout(batch.seeds * 1.0, np.full(len(batch.seeds), batch.max_steps), None)


def population(network, rows):
    return np.random.default_rng(0).normal(size=(rows, network.parameters.size))


def play_alone(name, network, weights, seed, act):
    """A plain Gymnasium loop, which gives the network its whole history at every step."""
    network.parameters = weights
    environment = gymnasium.make(name, max_episode_steps=40)
    history, total, terminated, truncated = [environment.reset(seed=seed)[0]], 0, False, False
    while not (terminated or truncated):
        action = act(network(np.array([history]))[0, -1])
        observation, reward, terminated, truncated, _ = environment.step(action)
        history.append(observation)
        total += reward
    return total, len(history) - 1, terminated


@pytest.mark.parametrize("hidden", ["dense(5, tanh)", "lstm(5)"])
@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "act"),
    [("CartPole-v1", 4, 2, np.argmax), ("Pendulum-v1", 3, 1, lambda y: 2 * y.clip(-1, 1))],
)
def test_rollout_matches_a_plain_loop_for_each_row(name, inputs, outputs, act, hidden, monkeypatch):
    monkeypatch.setattr(_lockstep, "MOST_COPIES", 4)
    network = tectum.Network(inputs, [hidden, f"dense({outputs})"])
    rows = population(network, 6)
    result = rollout(name, network, rows, seed=range(6), max_steps=40)
    expected = [play_alone(name, network, row, seed, act) for seed, row in enumerate(rows)]
    got = np.transpose([result.returns, result.steps, result.terminated])
    np.testing.assert_allclose(got, expected, rtol=1e-3)


def test_one_seed_gives_every_row_the_same_start():
    network = tectum.Network(3, ["dense(1)"])
    twins = np.tile(network.parameters, (3, 1))
    assert len(set(rollout("Pendulum-v1", network, twins, seed=5, max_steps=5).returns)) == 1
    assert len(set(rollout("Pendulum-v1", network, seed=[1, 2, 3], max_steps=5).returns)) == 3


@pytest.mark.parametrize(
    ("ending", "steps"), [("terminated", 3), ("truncated", 3), ("never", 1000)]
)
def test_rollout_tells_termination_from_truncation(ending, steps):
    result = rollout(Echo(ending=ending), tectum.Network(1, ["dense(2)"]))
    assert (result.steps[0], result.terminated[0]) == (steps, ending == "terminated")


SPACES = [
    spaces.Discrete(3, start=-5),
    spaces.Box(np.float32([[0, -np.inf], [1, 2]]), np.float32([[0.1, np.inf], [np.inf, 2.5]])),
    spaces.Box(0, 9, (2,), int),
    spaces.MultiBinary((2, 2)),
    spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [0, -7]]),
    spaces.Dict(b=spaces.Box(3, 4), a=spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)])),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_every_kind_of_space_is_observed_and_gets_legal_actions(space):
    size = spaces.flatdim(space)
    network = tectum.Network(size, [f"dense({size})"])
    assert rollout(Echo(space, space), network, population(network, 5)).returns.tolist() == [3] * 5


def test_each_part_of_an_action_reads_its_own_outputs():
    space = spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(10, 20)])
    [(choices, amount)] = Actions(space)(np.array([[0, 1, 5, 0, 0, 0.5]]))
    assert (choices.tolist(), amount.tolist()) == ([1, 0], [17.5])


def test_spaces_without_a_fixed_size_are_refused():
    network, endless = tectum.Network(1, ["dense(2)"]), spaces.Sequence(spaces.Discrete(2))
    with pytest.raises(tectum.DataError, match="fixed size"):
        rollout(lambda: Echo(observation_space=endless), network)
    with pytest.raises(tectum.DataError, match="cannot choose actions"):
        rollout(lambda: Echo(action_space=endless), network)


def test_a_fast_path_runs_unless_a_wrapper_changes_the_task():
    network = tectum.Network(1, ["dense(2)"])
    quick = rollout(gymnasium.wrappers.TimeLimit(Quick(), 7), network, seed=[40, 50])
    assert (quick.returns.tolist(), quick.steps.tolist()) == ([40, 50], [7, 7])
    doubled = gymnasium.wrappers.TransformReward(Quick(), lambda reward: 2 * reward)
    assert rollout(doubled, network).returns.tolist() == [6]


def test_an_installed_fast_path_may_take_or_decline_an_environment(monkeypatch):
    def path(environment, batch):
        return Quick.batched_rollout(environment, batch) if environment.ending == "never" else None

    monkeypatch.setattr(_rollout, "_installed_fast_paths", lambda: [path])
    network = tectum.Network(1, ["dense(2)"])
    assert rollout(Echo(ending="never"), network, seed=9).returns.tolist() == [9]
    assert rollout(Echo(), network, seed=9).returns.tolist() == [3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parameters": np.zeros(10)}, r"shape \(population, 10\)"),
        ({"parameters": np.full((1, 10), np.nan)}, "finite"),
        ({"parameters": np.zeros((2, 10)), "seed": [1, 2, 3]}, "3 seeds for 2 rows"),
        ({"seed": -1}, "at least 0"),
        ({"max_steps": 0}, "max_steps"),
        ({"environment": "Acrobot-v1"}, "6 inputs and 3 outputs, not 4 and 2"),
        ({"environment": "CartPol-v1"}, "Did you mean: `CartPole`"),
    ],
)
def test_rollout_names_what_is_wrong_with_its_arguments(changes, message):
    arguments = {"environment": "CartPole-v1", "policy": tectum.Network(4, ["dense(2)"])}
    with pytest.raises(tectum.TectumError, match=message):
        rollout(**arguments | changes)


def test_rows_never_share_one_environment():
    shared = Echo()
    with pytest.raises(tectum.DataError, match="a new environment each time"):
        rollout(lambda: shared, tectum.Network(1, ["dense(2)"]), seed=[0, 1])


def test_merged_moments_are_those_of_all_observations():
    seen = np.random.default_rng(0).normal(1e6, 2, (50, 3))
    merged = Moments.empty(3).merged(Moments.of(seen[:7])).merged(Moments.of(seen[7:]))
    np.testing.assert_allclose(merged.normalise(seen), (seen - seen.mean(0)) / seen.std(0), 1e-6)


def test_only_measurements_are_normalised():
    environment = Echo(spaces.Tuple([spaces.Discrete(2), spaces.Box(100, 200)]))
    network = tectum.Network(3, ["dense(2)"])
    problem = tectum_rl.ControlProblem(environment, network, normalise=True, episodes=50)
    problem.losses(population(network, 2), (0, 0))
    problem.validate()
    assert problem.normaliser.samples == 3 * (8 + 100)
    *one_hot, measured = problem.observe((1, np.float32([150 + 100 / 12**0.5])))
    assert one_hot == [0, 1]
    assert measured == pytest.approx(1, abs=0.25)
