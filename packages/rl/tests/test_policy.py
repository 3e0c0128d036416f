import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from PIL import Image

import tectum
from tectum._cli.app import main
from tectum_rl import Episodes, Policy

SHORT = {"max_steps": 15, "random_state": 1}


@pytest.fixture(scope="module")
def balancer(tmp_path_factory):
    path = tmp_path_factory.mktemp("rl") / "policy.safetensors"
    assert _run("train", "CartPole-v1", "--out", path, "--episodes", 3) == 0
    return path


def _run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_a_saved_policy_balances_gymnasiums_own_cart_pole(balancer):
    policy, environment = tectum.load(balancer), gymnasium.make("CartPole-v1")
    assert policy.run_.stopped == "converged"
    act, (observation, _) = policy.actor(environment), environment.reset(seed=0)
    for _ in range(475):
        observation, _, terminated, *_ = environment.step(act(observation))
        assert not terminated


def test_evaluate_reports_the_return_with_its_spread_and_a_baseline(balancer, capsys):
    assert _run("evaluate", balancer, "CartPole-v1", "--episodes", 4, "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert report["examples"] == 4
    assert report["test"]["return"] >= 475 > 50 > report["baseline"]["test"]["return"]
    assert report["baseline"]["test"]["return_std"] > 0


def test_evaluate_writes_a_video_and_keeps_an_earlier_one(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    file, video = tmp_path / "policy.safetensors", tmp_path / "out.gif"
    Policy(epochs=1, **SHORT).fit("Pendulum-v1").save(file)
    assert _run("evaluate", file, "Pendulum-v1", "--video", video) == 0
    with Image.open(video) as image:
        assert (image.size, image.n_frames) == ((500, 500), 15)
    assert _run("evaluate", file, "Pendulum-v1", "--video", video) == 2
    assert "--force" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Acrobot-v1"], "6 inputs and 3 outputs"),
        (["CartPole-v9"], "v9"),
        (["CartPole-v1", "--episodes", "few"], "whole number"),
        (["CartPole-v1", "--target", "y"], "--target does not apply"),
        (["CartPole-v1", "--video", "out.mp4"], "must end in .gif"),
        (["no-such-file.csv"], "is no file"),
    ],
)
def test_a_mistake_with_a_policy_is_a_plain_message(balancer, capsys, arguments, message):
    assert _run("evaluate", balancer, *arguments) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("settings", [{}, {"layers": ["gru(3)"], "trainer": "ars(directions=2)"}])
def test_a_resumed_policy_equals_an_unbroken_one(tmp_path, settings):
    whole = Policy(epochs=8, **SHORT, **settings).fit("Pendulum-v1")
    Policy(epochs=5, **SHORT, **settings).fit("Pendulum-v1").save(tmp_path / "half")
    resumed = tectum.load(tmp_path / "half").set_params(epochs=8)
    resumed.learn(Episodes.of("Pendulum-v1"), resume=True)
    np.testing.assert_array_equal(resumed.run_.parameters, whole.run_.parameters)
    assert resumed.evaluate("Pendulum-v1") == whole.evaluate("Pendulum-v1")


def test_the_best_weights_keep_the_normalisation_of_their_own_epoch():
    policy = Policy(epochs=12, **SHORT).fit("Pendulum-v1")
    assert policy.run_.best_epoch < 12
    then = Policy(epochs=policy.run_.best_epoch, **SHORT).fit("Pendulum-v1")
    np.testing.assert_array_equal(policy.normaliser_.mean, then.normaliser_.mean)


def test_scored_episodes_start_where_no_training_episode_did():
    seeds = []

    class Watched(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    environment = Watched(gymnasium.make("Pendulum-v1"))
    policy = Policy(epochs=3, **SHORT).fit(environment)
    trained_on = set(seeds)
    seeds.clear()
    policy.evaluate(environment)
    assert len(set(seeds) - trained_on) == 100


def test_a_policy_that_misses_its_threshold_says_so():
    with pytest.warns(tectum.ConvergenceWarning, match="return of 475"):
        Policy(epochs=1, **SHORT).fit("CartPole-v1")


def test_the_default_policy_learns_from_tuple_observations():
    policy = Policy(epochs=15, episodes=20).fit("Blackjack-v1")
    assert policy.evaluate(Episodes.of("Blackjack-v1", 1000).test)["return"] > -0.3  # random: -0.39


def test_the_hooks_do_not_import_gymnasium():
    code = "import sys, tectum_rl._hooks; sys.exit('gymnasium' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
