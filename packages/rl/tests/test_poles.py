import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tectum
from tectum_rl import Moments, make, rollout
from tectum_rl.environments import DoublePole, Pole

IDS = [key for key, spec in gymnasium.registry.items() if "tectum_rl.env" in str(spec.entry_point)]
MARKOV_BALANCER = np.array([-15.8, -6.7, -16.6, -17.7, 7.1, 2.7])


def after_ten_newtons(environment, full_force):
    environment.reset(seed=0)
    for _ in range(10):
        environment.step([1 / full_force])
    return environment.state


def test_one_pole_follows_the_reference_trajectory():
    state = after_ten_newtons(Pole(random_start=False), 50)
    np.testing.assert_allclose(state, [-0.29573420, -1.00339096, 0.22239877, 0.22544691], atol=1e-8)


def test_two_poles_follow_the_reference_trajectory():
    poles = DoublePole(start_degrees=math.degrees(0.0700851310), track_friction=0)
    expected = [0.01854772, 0.18635364, 0.06256458, -0.08016831, -0.43954702, -6.30309054]
    np.testing.assert_allclose(after_ten_newtons(poles, 10), expected, atol=1e-8)


def test_the_motor_and_the_track_alone_change_the_momentum():
    poles = DoublePole(track_friction=0.02)

    def momentum():
        _, speed, long, long_spin, short, short_spin = poles.state
        return 1.11 * speed + 0.05 * long_spin * np.cos(long) + 0.0005 * short_spin * np.cos(short)

    poles.reset(options={"state": [0, 1, 0.1, 0.2, -0.1, 0.3]})
    for push, force in (0.3, 3), (-7, -10), (0, 10 / 256), (-1e-4, -10 / 256):
        before = momentum()
        poles.step([push])
        assert (momentum() - before) / 0.02 == pytest.approx(force - 0.02, abs=1e-4)


def test_one_pole_pays_for_the_middle_and_charges_for_a_fall():
    pole = Pole()
    pole.reset(options={"state": [0, 0, 0, 0]})
    assert pole.step([0])[1:3] == (0, False)
    pole.reset(options={"state": [0, 0, 1, 0]})
    assert pole.step([0])[1:3] == (-1, False)
    pole.reset(options={"state": [0.7, 1, 0, 0]})
    assert pole.step([0])[1:3] == (-2 * 999, True)


@pytest.mark.parametrize("steps", [99, 100, 150])
def test_damping_rewards_add_up_to_gruaus_fitness(steps):
    poles = DoublePole(damping=True)
    observation, total, unrest = poles.reset()[0], 0, []
    for _ in range(steps):
        observation, reward, failed, _, _ = poles.step([observation @ MARKOV_BALANCER])
        assert not failed
        total += reward
        unrest.append(abs(poles.state[:4]).sum())
    stillness = 0.75 / sum(unrest[-100:]) if steps >= 100 else 0
    assert total == pytest.approx(0.1 * steps / 1000 + 0.9 * stillness)


def test_a_balancer_lasts_the_whole_of_a_long_episode():
    policy = tectum.Network(6, ["dense(1, bias=False)"])
    played = rollout("tectum/DoublePole-v0", policy, [MARKOV_BALANCER, np.zeros(6)])
    assert played.returns.tolist() == [100_000, played.steps[1] - 1]
    assert played.terminated.tolist() == [False, True]


@pytest.mark.parametrize(
    ("spec", "layers"),
    [
        ("pole(steps=40)", ["dense(3, 'tanh')", "dense(1)"]),
        ("pole(discrete=True, velocities=False, steps=8)", ["rnn(2)", "dense(3)"]),
        ("double_pole(velocities=False, steps=12)", ["lstm(2)", "dense(1)"]),
        ("double_pole(damping=True, steps=120)", ["dense(1, bias=False)"]),
    ],
)
def test_the_compiled_loop_plays_as_the_environment_does(spec, layers):
    environment, rng = make(spec), np.random.default_rng(0)
    inputs = environment.observation_space.shape[0]
    if "discrete" not in spec:  # an unstable system would magnify the rounding of float32 actions
        environment.unwrapped.action_space = gymnasium.spaces.Box(-1, 1, dtype=np.float64)
    policy = tectum.Network(inputs, layers, dtype="float64")
    population = rng.normal(size=(19, policy.parameters.size)) * rng.random((19, 1)) ** 3
    normaliser = Moments(1, np.full(inputs, 0.001), np.full(inputs, 0.9))
    if "damping" in spec:
        population[0] = MARKOV_BALANCER
    fast, plain = (
        rollout(one, policy, population, seed=np.arange(19) % 7, normaliser=normaliser)
        for one in (environment, gymnasium.Wrapper(environment))
    )
    assert 0 < plain.terminated.sum() < 19
    assert fast.steps.tolist() == plain.steps.tolist()
    assert fast.terminated.tolist() == plain.terminated.tolist()
    np.testing.assert_allclose(fast.returns, plain.returns, rtol=1e-8)


def test_rollouts_start_from_given_states():
    policy = tectum.Network(6, ["dense(1, bias=False)"])
    policy.parameters = MARKOV_BALANCER
    starts = [[0, 0, 0.01, 0, 0, 0], [2.39, 3, 0, 0, 0, 0]]
    assert DoublePole().rollout_from(starts, policy, max_steps=50).steps.tolist() == [50, 1]


@pytest.mark.parametrize("name", IDS)
def test_our_environments_pass_gymnasiums_check(name):
    check_env(gymnasium.make(name, render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda pole: pole.step([np.nan]), "action must be in"),
        (lambda pole: pole.step([1, 2]), "action must be in"),
        (lambda pole: pole.reset(options={"state": [1, 2]}), "4 finite numbers"),
        (lambda _: make("double_pole(start_degrees=40)"), "start_degrees must be"),
        (lambda _: make("double_pole(steps=0)"), "steps must be"),
    ],
)
def test_cart_poles_name_mistakes(mistake, message):
    pole = Pole()
    pole.reset()
    with pytest.raises(tectum.TectumError, match=message):
        mistake(pole)
