import subprocess
import sys

import gymnasium
import joblib
import mujoco
import numpy as np
import pytest

import tectum
from tectum_rl import ControlProblem, Policy, rollout
from tectum_rl_mujoco import Simulations, TaskEnv, _rollout
from tectum_rl_mujoco._gymnasium_tasks import task_of

TASKS = [
    "InvertedPendulum-v5",
    "InvertedDoublePendulum-v5",
    "Swimmer-v5",
    "Hopper-v5",
    "HalfCheetah-v5",
    "Walker2d-v5",
    "Ant-v5",
]
SHOWN = {"exclude_current_positions_from_observation": False}
WEIGHTS = {"forward_reward_weight": 2.0, "ctrl_cost_weight": 0.3}
OPTIONS = [
    ("InvertedPendulum-v5", {"frame_skip": 1, "reset_noise_scale": 0.1}),
    ("InvertedDoublePendulum-v5", {"healthy_reward": 3.0}),
    ("Swimmer-v5", SHOWN | WEIGHTS),
    ("Hopper-v5", {"healthy_state_range": (-3, 3), "healthy_reward": 2.0}),
    ("Walker2d-v5", SHOWN | {"terminate_when_unhealthy": False, "healthy_z_range": (1.1, 2)}),
    ("Ant-v5", WEIGHTS | {"main_body": 3, "contact_force_range": (-20, 5)}),
    ("Ant-v5", SHOWN | {"include_cfrc_ext_in_observation": False, "healthy_z_range": (0.5, 1)}),
]


@pytest.fixture(autouse=True)
def _keep_mujocos_log_out_of_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stepped(monkeypatch):
    """How many simulations each call to the batch advances."""
    counts, step = [], Simulations.step

    def counting(sims, ids, *arguments):
        counts.append(sims.nsim if ids is None else len(ids))
        step(sims, ids, *arguments)

    monkeypatch.setattr(Simulations, "step", counting)
    return counts


def _population(environment, rows, layers=()):
    (inputs,), (outputs,) = environment.observation_space.shape, environment.action_space.shape
    network = tectum.Network(inputs, [*layers, f"dense({outputs})"])
    return network, np.random.default_rng(0).normal(0, 0.2, (rows, network.parameters.size))


def _plain(make):
    return lambda: gymnasium.Wrapper(make())


@pytest.mark.parametrize(("name", "options"), [(name, {}) for name in TASKS] + OPTIONS)
def test_each_step_equals_gymnasiums_own(name, options):
    theirs = gymnasium.make(name, **options)
    ours = TaskEnv(task_of(gymnasium.make(name, **options).unwrapped))
    theirs.action_space.seed(0)
    endings = 0
    for seed in range(3):
        np.testing.assert_array_equal(ours.reset(seed=seed)[0], theirs.reset(seed=seed)[0])
        for _ in range(80):
            action = theirs.action_space.sample()
            (seen, reward, is_over, *_), expected = ours.step(action), theirs.step(action)
            np.testing.assert_array_equal(seen, expected[0])
            assert (reward, is_over) == (pytest.approx(expected[1], rel=1e-12), expected[2])
            if is_over:
                endings += 1
                break
    assert endings or name in ("Swimmer-v5", "HalfCheetah-v5") or options


@pytest.mark.parametrize("name", TASKS)
def test_a_population_gets_the_plain_paths_results_and_only_live_rows_step(name, stepped):
    network, rows = _population(gymnasium.make(name), 5)
    settings = {"seed": [3, 1, 4, 1, 5], "max_steps": 40}
    plain = rollout(_plain(lambda: gymnasium.make(name)), network, rows, **settings)
    assert not stepped
    fast = rollout(name, network, rows, **settings)
    np.testing.assert_allclose(fast.returns, plain.returns, rtol=1e-12)
    np.testing.assert_array_equal(fast.steps, plain.steps)
    np.testing.assert_array_equal(fast.terminated, plain.terminated)
    assert sum(stepped) == plain.steps.sum()


def test_shifts_of_recurrent_policies_measure_what_the_plain_path_does(monkeypatch):
    monkeypatch.setattr(_rollout, "MOST_SIMULATIONS", 3)
    network, rows = _population(gymnasium.make("Hopper-v5"), 7, ["gru(3)"])
    results = []
    for source in "Hopper-v5", _plain(lambda: gymnasium.make("Hopper-v5")):
        problem = ControlProblem(source, network, max_steps=30, normalise=True)
        results.append(np.hstack([problem.losses(rows, (0,)), *problem.normaliser]))
    np.testing.assert_allclose(*results, rtol=1e-12)


def test_an_edited_model_is_the_one_that_is_stepped(stepped):
    def on_the_moon():
        environment = gymnasium.make("Hopper-v5")
        environment.unwrapped.model.opt.gravity[2] = -1.6
        return environment

    network, rows = _population(on_the_moon(), 2)
    moon, copied, plain, earth = (
        rollout(source, network, rows, max_steps=30).returns.tolist()
        for source in (on_the_moon, on_the_moon(), _plain(on_the_moon), "Hopper-v5")
    )
    assert stepped
    assert moon == copied == pytest.approx(plain, rel=1e-12)
    assert moon != pytest.approx(earth)
    with joblib.parallel_config(n_jobs=2):
        assert rollout(on_the_moon(), network, rows, max_steps=30).returns.tolist() == moon


def _paid_one(environment):
    environment.unwrapped._get_rew = lambda *_: (1.0, {})
    return environment


@pytest.mark.parametrize(
    "change", [_paid_one, lambda inner: gymnasium.wrappers.TransformReward(inner, lambda _: 1.0)]
)
def test_what_the_fast_path_cannot_reproduce_takes_the_plain_one(change, stepped):
    network, rows = _population(gymnasium.make("Swimmer-v5"), 2)
    played = rollout(lambda: change(gymnasium.make("Swimmer-v5")), network, rows, max_steps=5)
    assert (played.returns.tolist(), stepped) == ([5, 5], [])


def test_a_python_callback_takes_the_plain_path(stepped):
    environment = gymnasium.make("Swimmer-v5")
    network, rows = _population(environment, 1)
    mujoco.set_mjcb_passive(lambda model, data: None)
    try:
        assert task_of(environment.unwrapped) is None
    finally:
        mujoco.set_mjcb_passive(None)
    assert rollout("Swimmer-v5", network, rows, max_steps=2).steps == sum(stepped) == 2


def test_locomotion_is_searched_by_ars_without_the_survival_bonus():
    policy, paid = (
        Policy(epochs=1, max_steps=10, target=np.inf, survival_bonus=bonus).fit("Hopper-v5")
        for bonus in (None, 0)
    )
    assert policy.describe()["trainer"].startswith("ars")
    assert policy.network_.parameters.size == 11 * 3
    first, with_bonus = policy.run_.history[0], paid.run_.history[0]
    assert first["loss"] - with_bonus["loss"] == pytest.approx(10)
    assert first["validation_return"] == pytest.approx(with_bonus["validation_return"], rel=1e-4)


def test_other_rollouts_do_not_import_mujoco():
    program = (
        "import sys, tectum, tectum_rl; "
        "tectum_rl.rollout('CartPole-v1', tectum.Network(4, ['dense(2)'], backend='numpy')); "
        "assert 'tectum_rl_mujoco._gymnasium' in sys.modules and 'mujoco' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
