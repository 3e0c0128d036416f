import ctypes.util
import json
import os
import pickle
import subprocess
import sys

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

import tectum
from tectum._cli.app import main
from tectum_rl import Policy, rollout
from tectum_rl_mujoco import robot
from tectum_rl_mujoco.environments import acrobot_scene

CART = """
<mujoco>
  <option timestep="0.02"/>
  <worldbody>
    <light pos="0 0 3"/>
    <body name="cart">
      <joint name="rail" type="slide" axis="1 0 0" damping="1"/>
      <geom type="box" size=".2 .1 .1" mass="1" rgba="1 0 0 1"/>
      <body name="arm" pos="0 .2 0">
        <joint name="swing" axis="0 1 0" damping=".1"/>
        <geom type="capsule" fromto="0 0 0 0 0 -.5" size=".03" mass=".2"/>
        <site name="tip" pos="0 0 -.5"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="push" joint="rail" ctrlrange="-2 3"/>
    <motor name="twist" joint="swing"/>
  </actuator>
  <sensor><framepos name="reach" objtype="site" objname="tip"/></sensor>
  <keyframe><key name="aside" qpos="0.5 0.25"/></keyframe>
</mujoco>
"""
GOALS = """
from pathlib import Path
Path("imported").touch()

def forward(sims, actions):
    return sims.qvel[:, 0]

def far(sims):
    return abs(sims.qpos[:, 0]) > 100
"""
TRAIN = "train", "cart.xml", "--out", "cart.safetensors", "--episode-steps", 20, "--episodes", 2
EVALUATE = "evaluate", "cart.safetensors", "cart.xml"
REWARD = "--reward", "cart_goals:forward"
needs_gl = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs OSMesa")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "cart.xml").write_text(CART)
    (tmp_path / "cart_goals.py").write_text(GOALS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    sys.modules.pop("cart_goals", None)


def _height(sims, actions):
    return sims.site("tip").xpos[:, 2] - 0.1 * (actions**2).sum(axis=1)


def _strayed(sims):
    return abs(sims.qpos[:, 0]) > 0.2


def _run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def _command(*arguments, **variables):
    program = [sys.executable, "-c", "from tectum._cli.app import main; main()"]
    return subprocess.run(
        [*program, *map(str, arguments)], env=os.environ | variables, capture_output=True, text=True
    )


def test_a_robot_steps_as_mujoco_itself_does():
    environment = robot(
        "cart.xml",
        _height,
        sensors=["swing", "reach[2:]", "cart", "qvel[:1]"],
        actuators=["twist"],
        max_control=4,
        frame_skip=3,
        reset_noise=0,
        keyframe="aside",
        episode_steps=5,
    )
    assert environment.action_space == gymnasium.spaces.Box(-4, 4)
    model = mujoco.MjModel.from_xml_string(CART)
    data = mujoco.MjData(model)
    data.qpos, data.ctrl = [0.5, 0.25], [0, 0.5]
    environment.reset()
    for step in range(5):
        seen, reward, terminated, truncated, _ = environment.step(np.array([0.5]))
        mujoco.mj_step(model, data, 3)
        mujoco.mj_forward(model, data)
        height, place = data.site("tip").xpos[2], data.body("cart").xpos
        assert seen == pytest.approx([data.qpos[1], data.qvel[1], height, *place, data.qvel[0]])
        assert (reward, terminated, truncated) == (pytest.approx(height - 0.025), False, step == 4)


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
def test_a_robot_keeps_gymnasiums_contract_and_can_be_pickled():
    environment = robot("cart.xml", _height, terminate=_strayed).unwrapped
    check_env(environment, skip_render_check=True)
    assert environment.action_space.high.tolist() == [3, 1]
    copy = pickle.loads(pickle.dumps(robot("cart.xml", _speed).unwrapped))
    assert (copy.reset(seed=1)[0] == environment.reset(seed=1)[0]).all()


def test_a_robots_fast_rollout_equals_its_plain_one():
    environment = robot("cart.xml", _height, terminate=_strayed, episode_steps=25)
    environment.unwrapped.model.opt.gravity[2] = -5
    network = tectum.Network(7, ["dense(2)"])
    rows = np.random.default_rng(0).normal(0, 0.4, (8, network.parameters.size))
    fast, plain = (
        rollout(source, network, rows, seed=range(8))
        for source in (environment, gymnasium.Wrapper(environment))
    )
    assert 0 < fast.terminated.sum() < 8
    for name in "returns", "steps", "terminated":
        np.testing.assert_array_equal(getattr(fast, name), getattr(plain, name))


def test_a_field_that_is_first_read_late_is_right():
    def late(sims, actions):
        return sims.site_xpos[:, 0, 2] if sims.time[0] > 0.19 else 0

    environment = robot("cart.xml", late, reset_noise=0)
    environment.reset()
    assert [environment.step(np.zeros(2))[1] for _ in range(10)] == [0] * 9 + [-0.5]


def test_reset_noise_leaves_a_free_bodys_rotation_whole():
    ball = '<body><freejoint name="j"/><geom size=".1"/></body>'
    text = f'<mujoco><worldbody>{ball}</worldbody><actuator><motor joint="j"/></actuator></mujoco>'
    environment = robot(mujoco.MjModel.from_xml_string(text), _speed, reset_noise=0.5)
    rotation = environment.reset(seed=0)[0][3:7]
    assert (np.linalg.norm(rotation), rotation[0] < 0.999) == (pytest.approx(1), True)


def _speed(sims, actions):
    return sims.qvel[:, 0]


@pytest.mark.parametrize("wrap", [lambda inner: inner, gymnasium.Wrapper])
def test_an_unstable_episode_ends_and_is_counted_and_spoils_no_other(wrap):
    environment = wrap(robot("cart.xml", lambda *_: 1, max_control=1e9, episode_steps=9))
    network = tectum.Network(7, ["dense(2)"])
    rows = np.zeros((3, network.parameters.size))
    rows[1, -1] = 1
    played = rollout(environment, network, rows)
    assert played.unstable.tolist() == played.terminated.tolist() == [False, True, False]
    assert played.returns.tolist() == [9, played.steps[1] - 1, 9]


def test_training_and_scores_count_unstable_episodes():
    environment = robot("cart.xml", lambda *_: 1, max_control=1e9, episode_steps=9)
    with pytest.warns(RuntimeWarning, match=r"broke down in \d+ episodes"):
        policy = Policy(epochs=1).fit(environment)
    assert policy.evaluate(environment)["unstable"] == 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward": lambda sims, actions: sims.qvel[0]}, r"shape \(2,\) for 3 rows"),
        ({"reward": lambda sims, actions: sims.qvel[:, 0] - actions.sum()}, "on the others"),
        ({"reward": lambda sims, actions: 1 if sims.time > 0 else 0}, "np.where in place of if"),
        ({"reward": lambda sims, actions: None}, "None, NaN"),
        ({"reward": "cart_goals:forward"}, "must be a function"),
        ({"terminate": lambda sims: _strayed(sims).any()}, "terminate gave shape"),
        ({"sensors": ["elbow"]}, "reach, rail, swing"),
        ({"sensors": "qpos"}, "a list of names"),
        ({"sensors": ["act"]}, "nothing to observe"),
        ({"actuators": ["pull"]}, "push, twist"),
        ({"actuators": []}, "no actuators"),
        ({"keyframe": "home"}, "aside"),
        ({"frame_skip": 0}, "frame_skip must be"),
        ({"model": "cart_goals.py"}, "Cannot read"),
    ],
)
def test_a_mistake_in_a_robot_is_named(settings, message):
    with pytest.raises(tectum.TectumError, match=message):
        robot(**{"model": "cart.xml", "reward": _height} | settings)


def test_the_command_trains_resumes_and_scores_a_robot_with_its_saved_settings(capsys):
    assert _run(*TRAIN, *REWARD, "--sensors", "rail, swing[:1]", "--epochs", 2) == 0
    assert _run(*TRAIN[:4], *REWARD, "--resume", "--epochs", 5) == 0
    assert tectum.load("cart.safetensors").run_.epoch == 5
    capsys.readouterr()
    assert _run(*EVALUATE, "--reward", "./cart_goals.py:forward", "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert report["test"]["steps"] == 20
    assert report["test"]["return"] > 2 * report["baseline"]["test"]["return"] > 0
    assert _run(*TRAIN[:4], *REWARD, "--resume", "--frame-skip", 2) == 2
    assert "other data" in capsys.readouterr().err


def test_a_model_file_never_has_code_imported(folder, capsys):
    assert _run(*TRAIN, *REWARD, "--terminate", "cart_goals:far", "--epochs", 1) == 0
    del sys.modules["cart_goals"]
    (folder / "imported").unlink()
    tectum.load("cart.safetensors")
    assert _run("show", "cart.safetensors") == 0
    for command in EVALUATE, (*TRAIN, "--resume"):
        assert _run(*command) == 2
        assert "cart_goals:forward" in capsys.readouterr().err
    assert not (folder / "imported").exists()
    assert _run(*EVALUATE, *REWARD) == 2
    assert "--terminate" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--reward module:function"),
        (["--reward", "forward"], "module:function"),
        (["--reward", "nowhere:forward"], "No module named"),
        (["--reward", "cart_goals:back"], "no attribute"),
        ([*REWARD, "--frame-skip", "two"], "--frame-skip two"),
        ([*REWARD, "--target", "y"], "--target does not apply"),
    ],
)
def test_a_mistake_in_training_a_robot_is_a_plain_message(capsys, arguments, message):
    assert _run("train", "cart.xml", *arguments) == 2
    assert message in " ".join(capsys.readouterr().err.split())


def test_an_xode_file_is_a_robot_too(capsys):
    acrobot_scene().save("swing.xode")
    command = "train", "swing.xode", *REWARD, "--max-control", 0.5, "--episode-steps", 5
    assert _run(*command, "--epochs", 1, "--episodes", 1, "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["environment"], report["outputs"], report["test"]["steps"]) == (
        "swing.xode",
        1,
        5,
    )


@needs_gl
def test_a_robots_video_is_drawn_off_screen():
    assert _run(*TRAIN, *REWARD, "--episode-steps", 4, "--epochs", 1) == 0
    done = _command(*EVALUATE, *REWARD, "--video", "cart.gif", DISPLAY="", MUJOCO_GL="")
    assert done.returncode == 0, done.stderr
    with Image.open("cart.gif") as video:
        red, green, _ = np.asarray(video.convert("RGB"), int).T
        assert video.n_frames > 1
    assert (red > green + 50).mean() > 0.01


def test_with_no_gl_the_error_says_what_to_install():
    Policy(epochs=0, max_steps=2, target=np.inf).fit("Hopper-v5").save("hopper.safetensors")
    command = "evaluate", "hopper.safetensors", "Hopper-v5", "--video", "hopper.gif"
    done = _command(*command, MUJOCO_GL="disable")
    assert (done.returncode, "libosmesa6" in done.stderr) == (2, True)
