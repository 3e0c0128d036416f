import itertools
import warnings
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tectum
from tectum_rl import make, rollout
from tectum_rl_mujoco import load_xode
from tectum_rl_mujoco.environments import (
    acrobot,
    acrobot_scene,
    ccrl,
    ccrl_scene,
    johnnie,
    johnnie_scene,
)

SHARED = Path(__file__).parents[4] / "shared" / "data" / "xode"
# Observations, actions and steps.
ROBOTS = {
    "Acrobot": (2, 1, 1000),
    "JohnnieStanding": (34, 11, 1000),
    "JohnnieRobustStanding": (34, 11, 4000),
    "JohnnieJumping": (34, 11, 400),
    "JohnnieStandingUp": (34, 11, 2000),
    "CCRLGlass": (57, 16, 1000),
    "CCRLPlate": (57, 16, 1000),
    "CCRLTable": (57, 16, 1500),
}
STRAIGHT = np.array([-1 / 3] * 2 + [0] + [-1] * 6 + [0] * 2)
"""The action that asks each of johnnie's joints for an angle of 0."""


def play(environment, action, steps, seed=0):
    """Observations, rewards and infos, for a constant action."""
    environment.reset(seed=seed)
    seen, rewards, ended, _, infos = zip(
        *(environment.step(action) for _ in range(steps)), strict=True
    )
    assert not any(ended)
    return np.array(seen), np.array(rewards), infos


def facts(model):
    """By name and in world coordinates, so that the order of bodies does not matter."""
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    found = {}
    for geom in map(model.geom, range(model.ngeom)):
        body, placed = model.body(geom.bodyid[0]), data.geom(geom.id)
        found[geom.name] = [
            *body.mass,
            *body.inertia,
            *geom.type,
            *geom.size,
            *placed.xpos,
            *placed.xmat,
        ]
    for place, joint in enumerate(map(model.joint, model.actuator_trnid[:, 0])):
        placed = data.joint(joint.id)
        found[joint.name] = [
            place,
            *joint.range,
            *joint.frictionloss,
            *placed.xanchor,
            *placed.xaxis,
        ]
    for a, b in itertools.permutations(range(1, model.nbody), 2):
        first, second = model.body(a), model.body(b)
        found[first.name, second.name] = [
            first.parentid[0] == b,
            first.weldid[0] == second.weldid[0],
            (min(a, b) << 16) + max(a, b) in model.exclude_signature
            or not model.geom_conaffinity[[*first.geomadr, *second.geomadr]].any(),
        ]
    return found


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared XODE scenes")
@pytest.mark.parametrize(
    ("name", "scene"),
    [
        ("acrobot", acrobot_scene),
        ("johnnie", johnnie_scene),
        ("ccrlGlas", ccrl_scene),
        ("ccrlPlate", lambda: ccrl_scene("plate")),
        ("ccrlTable", lambda: ccrl_scene("table")),
    ],
)
def test_a_robot_has_the_masses_shapes_joints_and_limits_of_pybrains_file(name, scene):
    ours, theirs = facts(scene().model()), facts(load_xode(SHARED / f"{name}.xode"))
    assert ours.keys() == theirs.keys()
    for part, numbers in theirs.items():
        np.testing.assert_allclose(ours[part], numbers, atol=1e-6, err_msg=str(part))


@pytest.mark.parametrize("name", ROBOTS)
def test_a_robot_passes_gymnasiums_checks(name):
    environment = gymnasium.make(f"tectum/{name}-v0", noise=0.1)
    spaces = environment.observation_space, environment.action_space
    assert (*(s.shape[0] for s in spaces), environment.spec.max_episode_steps) == ROBOTS[name]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*infinity")  # observations have no bounds
        check_env(environment.unwrapped, skip_render_check=True)


@pytest.mark.parametrize("name", ROBOTS)
def test_a_seed_repeats_a_robots_episode_and_the_fast_path_plays_it_alike(name):
    environment = gymnasium.make(f"tectum/{name}-v0", noise=0.1)
    inputs, outputs, _ = ROBOTS[name]
    first, other, again = (play(environment, np.full(outputs, 0.3), 50, s)[0] for s in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)

    # Constant actions, since the servos chatter and would blow up a policy's rounding.
    policy = tectum.Network(inputs, [f"dense({outputs})"], backend="numpy", dtype="float64")
    population = np.zeros((2, policy.parameters.size))
    population[:, -outputs:] = np.random.default_rng(0).uniform(-1, 1, (2, outputs))
    steps = {"JohnnieJumping": 400, "JohnnieStandingUp": 850}.get(name, 100)
    fast, plain = (
        rollout(played, policy, population, seed=[3, 4], max_steps=steps)
        for played in (environment, lambda: gymnasium.Wrapper(make(environment)))
    )
    assert fast.returns.all()
    np.testing.assert_allclose(fast.returns, plain.returns, rtol=1e-12)


def test_the_acrobot_follows_a_pendulums_equation_over_the_top():
    environment = acrobot()
    environment.reset(seed=0)
    angle = speed = 0.0
    inertia, moment = 0.08 * (1 + (2**2 + 0.2**2) / 12), 0.08 * 9.81
    for _ in range(1000):
        push = 1.0 if speed >= 0 else -1.0
        seen, reward, *_ = environment.step(np.array([push]))
        free = speed + 0.01 * (0.5 * push - moment * np.sin(angle)) / inertia
        speed = np.sign(free) * max(abs(free) - 0.01 * 0.05 / inertia, 0)
        angle += 0.01 * speed
        if abs(angle) > 4:
            break
    wrapped = np.angle(np.exp(1j * angle))
    assert abs(angle) > 4
    assert seen == pytest.approx([wrapped / np.pi, speed / 20], abs=1e-3)
    assert reward == pytest.approx(wrapped**2 - 0.2 * abs(speed), abs=0.02)


def test_johnnie_left_alone_comes_to_rest_on_its_floor_within_its_limits():
    model = johnnie_scene().model(friction=20)
    data, (low, high) = mujoco.MjData(model), model.jnt_range[1:].T
    for _ in range(2000):
        mujoco.mj_step(model, data)
        assert np.maximum(low - data.qpos[7:], data.qpos[7:] - high).max() < 0.023
    assert abs(data.qvel).max() < 0.02
    assert -12.7 < data.xpos[1:, 1].min() < data.xpos[1:, 1].max() < -9


def test_johnnies_servos_reach_the_angles_asked_for_and_it_is_paid_its_heads_height():
    environment = johnnie()
    assert environment.reset(seed=0)[0][22:] * 20 == pytest.approx(
        [1.2, -12.2, 0.75, -1.2, -12.2, 0.75, 0, 0, 0, 0, 4, 0]
    )
    action = np.linspace(-0.5, 0.5, 11)
    environment.unwrapped.sims.expand("opt.gravity")[:] = 0
    seen, rewards, _ = play(environment, action, 600)
    assert seen[-20:, :11].mean(axis=0) == pytest.approx(action, abs=0.15)
    assert rewards == pytest.approx(seen[:, -2] * 20 / 1000)


def test_robust_standing_pushes_as_gravity_would_and_starts_again_halfway():
    environment = johnnie("robust_standing", push_steps=3)
    environment.reset(seed=0)
    pushes, seen = {}, []
    for step in range(3010):
        seen.append(environment.step(STRAIGHT)[0])
        if (force := environment.unwrapped.sims.xfrc_applied[0].sum(axis=0)).any():
            pushes[step] = round(force[2] / (9.81 * 17.615849), 6)
    assert pushes == {1000: -1, 1001: -1, 1002: -1, 3000: 1, 3001: 1, 3002: 1}
    np.testing.assert_allclose(seen[2000:2005], seen[:5], atol=1e-6)


def test_jumping_pays_the_greatest_height_once():
    environment = johnnie("jumping")
    environment.reset(seed=0)
    environment.unwrapped.sims.qvel[0, 1] = 9.81
    seen, rewards, *_ = zip(*(environment.step(STRAIGHT) for _ in range(400)), strict=True)
    assert not any(rewards[:-1])
    assert rewards[-1] == pytest.approx(20 * np.array(seen)[:, -2].max())
    assert rewards[-1] == pytest.approx(4 + 9.81 / 2, abs=0.25)


def test_standing_up_ignores_actions_until_johnnie_has_fallen():
    (seen, rewards, _), (other, *_) = (
        play(johnnie("standing_up"), a, 810) for a in (STRAIGHT, -STRAIGHT)
    )
    assert np.array_equal(seen[:800], other[:800])
    assert not np.array_equal(seen[800], other[800])
    assert seen[799, -2] * 20 < -8
    assert rewards == pytest.approx([0] * 800 + list(seen[800:, -2] * 20 / 1200))


@pytest.mark.parametrize(
    ("task", "goal", "pay"),
    [
        ("table", (-6.5, 1.51, -11), lambda d: (25 - d) / 1500),
        ("plate", (-6.5, 1.22, -9.95), lambda d: (25 - d) / 1000),
        ("glass", (-6.5, 1.51, -11), lambda d: (10 + 100 / (d**2 + 0.1) + 10 / 25.1) / 1000),
    ],
)
def test_ccrl_sees_its_hand_and_is_paid_for_nearness(task, goal, pay):
    environment = ccrl(task, shift=(-1, 0, 0))
    miss = 4 * (np.array([-3.5 + 1, -10 / 3, -3.5]) - goal)
    assert environment.reset(seed=0)[0][32:] == pytest.approx([*miss, 5, 0, 0, 0, -5, 0] + [0] * 16)
    seen, rewards, _ = play(environment, np.full(16, 0.25), 1)
    assert seen[0, 41:] == pytest.approx([0.25] * 15 + [-1])
    assert rewards[0] == pytest.approx(pay(np.linalg.norm(miss)), rel=2e-3)


def test_ccrls_reflex_grips_a_glass_between_the_fingers_and_is_paid_for_it():
    environment = ccrl("glass")
    environment.reset(seed=0)
    sims = environment.unwrapped.sims
    lying_in_the_hand = (-3.56, -3.705, -3.515, 1, 0, 0, 0)
    sims.joint(sims.model.body("objectP00").jntadr[0]).qpos = lying_in_the_hand
    open_hand = np.array([0] * 8 + [1, -1, 0, 1, 0, 1, 0, -1])
    seen, rewards, *_, infos = zip(*(environment.step(open_hand) for _ in range(60)), strict=True)
    grips = [info["grasp_contacts"] >= 2 for info in infos]
    assert seen[1][-1] == 1
    assert 0 < sum(grips) < 60
    assert [reward > 1 for reward in rewards] == grips


def test_ccrl_is_charged_for_contacts_with_the_table_but_not_for_the_objects():
    environment = ccrl("plate")
    _, _, infos = play(environment, np.zeros(16), 100)
    sims = environment.unwrapped.sims
    assert sims.sensordata[0, 0] > 0 == infos[-1]["table_contacts"]

    environment.reset(seed=0)
    sims.joint(sims.model.body("plate").jntadr[0]).qpos[0, :3] = (-11.3, 0.5, -3.5)  # into the arm
    _, reward, *_, info = environment.step(np.zeros(16))
    data = sims.get_data(0)
    mujoco.mj_forward(sims.model, data)
    contacts = np.sum(data.contact.geom == sims.model.geom("plate").id)
    assert info["table_contacts"] == contacts > 0
    assert reward == pytest.approx(-0.1 * contacts, abs=0.02)

    *_, (seen, last, *_) = (environment.step(np.zeros(16)) for _ in range(999))
    assert last == pytest.approx(25 - np.linalg.norm(seen[32:35]) - 10)


@pytest.mark.parametrize(
    "spec", ["johnnie('sitting')", "acrobot(noise=-1)", "ccrl(shift=1)", "johnnie(push_steps=5)"]
)
def test_a_robot_refuses_settings_that_it_does_not_have(spec):
    with pytest.raises(tectum.TectumError, match=r"task must|noise must|shift must|push_steps"):
        make(spec)


@pytest.mark.filterwarnings("ignore:.*HumanRendering")
@pytest.mark.parametrize("mode", ["human", "rgb_array_list"])
def test_gymnasium_adds_its_own_render_modes_to_a_robot(mode):
    robot = acrobot(render_mode=mode)
    assert (robot.render_mode, robot.unwrapped.render_mode) == (mode, "rgb_array")
