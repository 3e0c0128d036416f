"""What XODE files mean: PyBrain's 14 scenes, and a small scene of ours for each trap."""

import math
from collections import Counter
from pathlib import Path

import mujoco
import numpy as np
import pytest

from tectum_rl_mujoco import load_xode, read_xode

SHARED = Path(__file__).parents[4] / "shared" / "data" / "xode"
# Bodies, hinges, sliders, fixed joints, mass, free groups and the floor's height, as ODE has them.
PYBRAIN = {
    "acrobot": (2, 1, 0, 1, 0.886342, 0, -10),
    "acroside": (2, 1, 0, 1, 0.886342, 0, -10),
    "acrotop": (2, 1, 0, 1, 0.886342, 0, -10),
    "arm": (21, 15, 5, 0, 3216.279011, 0, -0.5),
    "box-sphere": (2, 0, 0, 0, 0.158510, 2, 0),
    "ccrlGlas": (29, 16, 0, 10, 20.604286, 3, -8),
    "ccrlPlate": (31, 16, 0, 12, 20.784286, 3, -8),
    "ccrlTable": (27, 16, 0, 8, 20.584286, 3, -8),
    "crawler": (5, 4, 0, 0, 56, 1, -0.5),
    "hand": (18, 12, 5, 0, 8.199882, 0, -0.1),
    "johnnie": (15, 11, 0, 3, 17.615849, 1, -12.7),
    "johnnie-heavyarms": (15, 11, 0, 3, 21.255339, 1, -12.7),
    "octacrawl": (4, 2, 0, 1, 88, 1, -5),
    "sphere-walker": (3, 2, 0, 0, 10.45, 1, 0),
}
CUBE = '<box sizex="1" sizey="1" sizez="1"/>'


def xyz(tag, vector, more=""):
    return '<{} x="{}" y="{}" z="{}" {}/>'.format(tag, *vector, more)


def body(name, position=(0, 0, 0), shape=CUBE, mass_shape=None, euler="", geom_name="geom"):
    rotation = euler and f"<rotation>{euler}</rotation>"
    return f"""<body name="{name}"><transform>{xyz("position", position)}{rotation}</transform>
      <geom name="{geom_name}">{shape}</geom>
      <mass><mass_shape density="1">{mass_shape or shape}</mass_shape></mass></body>"""


def joint(first, second, content="<fixed/>", name=""):
    links = f'<link1 body="{first}"/><link2 body="{second}"/>'
    return f"<joint {name and f'name={name!r}'}>{links}{content}</joint>"


def hinge(anchor=(0, 0, 0), axis=(0, 0, 1), more=""):
    anchor = xyz("anchor", anchor, 'absolute="false"')
    return f"<hinge>{anchor}{xyz('axis', axis, more)}</hinge>"


def slider(axis, more=""):
    return f"<slider>{xyz('axis', axis, more)}</slider>"


def plane(a, b, c, d):
    return f'<geom name="floor"><plane a="{a}" b="{b}" c="{c}" d="{d}"/></geom>'


@pytest.fixture
def start(tmp_path):
    def start(*parts, gravity=True, **sections):
        block = "".join(f"<{name}>\n{entries}\n" for name, entries in sections.items())
        (path := tmp_path / "scene.xode").write_text(
            f"<xode><world><space>{''.join(parts)}</space></world></xode>\n"
            f"<!--odeenvironment parameters\n{block}<end>\n-->"
        )
        model = load_xode(path)
        model.opt.gravity *= gravity
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        return model, data

    return start


def run(model, data, steps):
    mujoco.mj_step(model, data, steps)
    mujoco.mj_forward(model, data)
    assert not data.warning.number.any()


def turn_about_z(data, name):
    matrix = data.body(name).xmat.reshape(3, 3)
    return math.atan2(matrix[1, 0], matrix[0, 0])


def touching(model, data):
    return {"+".join(sorted(model.geom(i).name for i in pair)) for pair in data.contact.geom}


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared XODE scenes")
@pytest.mark.parametrize("name", PYBRAIN)
def test_pybrains_scene_has_its_masses_and_joints_and_stays_finite(name, tmp_path):
    bodies, hinges, sliders, fixed, mass, free, floor = PYBRAIN[name]
    model = load_xode(SHARED / f"{name}.xode")
    kinds = Counter(mujoco.mjtJoint(kind).name for kind in model.jnt_type)
    assert [kinds[f"mjJNT_{kind}"] for kind in ("HINGE", "SLIDE", "FREE")] == [
        hinges,
        sliders,
        free,
    ]
    assert (model.nbody - 1, model.nu, model.neq) == (bodies, hinges, 0)
    assert np.sum(model.body_jntnum[1:] == 0) == fixed + (name in ("arm", "hand"))  # affixed
    assert model.body_mass.sum() == pytest.approx(mass, abs=1e-6)
    assert model.geom_pos[0, 1] == pytest.approx(floor)
    run(model, data := mujoco.MjData(model), 2000)
    assert np.isfinite(data.qpos).all()

    scene = read_xode(SHARED / f"{name}.xode")
    scene.save(tmp_path / "again.xode")
    assert read_xode(tmp_path / "again.xode") == scene


@pytest.mark.parametrize(("unit", "scale"), [('aformat="degrees"', 180 / math.pi), ("", 1)])
def test_trap_1_euler_rotations_are_inverted(start, unit, scale):
    angles = np.array([0.3, -0.7, 1.1])
    (cx, cy, cz), (sx, sy, sz) = np.cos(angles), np.sin(angles)
    x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    _, data = start(body("a", euler=xyz("euler", angles * scale, unit)))
    np.testing.assert_allclose(data.body("a").xmat.reshape(3, 3), (z @ y @ x).T, atol=1e-12)


@pytest.mark.parametrize(("links", "sign"), [(("base", "arm"), -1), (("arm", "base"), 1)])
def test_trap_2_joints_measure_link1_relative_to_link2(start, links, sign):
    parts, stops = (body("base"), body("arm", (3, 0, 0))), 'LowStop="-0.1" HiStop="0.4"'
    settings = {"gravity": False, "affixToEnvironment": "base"}
    model, data = start(*parts, joint(*links, hinge(more=stops)), **settings)
    data.ctrl[0] = 5
    run(model, data, 300)
    assert data.qpos[0] == pytest.approx(0.4, abs=1e-3)
    assert turn_about_z(data, "arm") == pytest.approx(sign * 0.4, abs=1e-3)

    model, data = start(*parts, joint(*links, slider((0, 2, 0), stops)), **settings)
    data.qfrc_applied[0] = 1
    run(model, data, 300)
    assert data.body("arm").xpos == pytest.approx([3, sign * 0.4, 0], abs=1e-3)
    assert model.nu == 0


@pytest.mark.parametrize(("torque", "net"), [(1.5, 0), (50, 48)])
def test_trap_3_fmax_is_dry_friction_and_caps_no_torque(start, torque, net):
    spun = joint("wheel", "base", hinge(more='FMax="2"'))
    model, data = start(body("base", (0, 0, 5)), body("wheel"), spun, affixToEnvironment="base")
    data.ctrl[0] = torque
    run(model, data, 10)
    assert data.qvel[0] == pytest.approx(net * 6 * 0.1, abs=2e-3)  # a unit cube's inertia is 1/6


def test_trap_4_passpairs_match_parts_of_body_names(start):
    names = "left_leg", "right_leg", "hip", "tail"
    parts = [body(name, (0.1 * i, 0, 0), geom_name="leg") for i, name in enumerate(names)]
    model, data = start(*parts, plane(0, 1, 0, 0), passpairs="['leg', 'x', 'hip']\n('tai', 'loo')")
    assert touching(model, data) == {
        "left_leg+tail", "right_leg+tail", "hip+tail", "floor+left_leg", "floor+right_leg",
        "floor+hip",
    }  # fmt: skip


def test_trap_5_mass_comes_from_the_mass_shape(start):
    rod = '<box sizex="6" sizey="1" sizez="2"/>'
    model, _ = start(body("a", shape='<sphere radius="0.3"/>', mass_shape=rod))
    assert model.body("a").mass == pytest.approx(12)
    assert model.body("a").inertia == pytest.approx([5, 40, 37])
    assert model.geom("a").size[0] == 0.3


def test_trap_6_names_may_repeat_or_be_missing(start):
    bodies = [body(name, (2 * i, 0, 0), geom_name="boxGeom") for i, name in enumerate("abc")]
    model, _ = start(*bodies, joint("b", "c", hinge()), joint("a", "b", hinge()))
    assert [model.geom(i).name for i in range(3)] == ["a", "b", "c"]
    assert [model.joint(i).name for i in model.actuator_trnid[:, 0]] == ["b_c", "a_b"]


def test_trap_7_everything_is_in_world_coordinates(start):
    tilt = xyz("euler", (0.4, 0.9, -0.2))
    _, data = start(
        joint("tip", "middle", hinge((4, 5, 6), (0, 3, 4)), "elbow"),
        body("root", (1, 2, 3), euler=tilt),
        body("tip", (7, 8, 9), euler=tilt),
        body("middle", (-3, 0, 1), euler=xyz("euler", (1, 0, 2))),
        joint("root", "middle"),
    )
    assert data.body("tip").xpos == pytest.approx([7, 8, 9])
    assert data.joint("elbow").xanchor == pytest.approx([4, 5, 6])
    assert data.joint("elbow").xaxis == pytest.approx([0, 0.6, 0.8])


def test_trap_8_up_is_y_and_a_floors_normal_has_any_length(start):
    model, data = start(body("a", (0, 1, 0)), plane(0, 10, 0, -5))
    run(model, data, 200)
    assert data.body("a").xpos == pytest.approx([0, 0, 0], abs=1e-3)
    assert data.cam_xmat[0].reshape(3, 3)[1, :2] == pytest.approx([0, 1], abs=0.1)

    model, data = start(body("a", (0, 3, 0), '<sphere radius="1"/>'), plane(0, 4, 3, 5))
    run(model, data, 150)
    assert data.body("a").xpos @ [0, 0.8, 0.6] == pytest.approx(2, abs=0.01)
    assert data.body("a").xpos[2] > 1


def test_trap_9_an_affixed_joint_no_longer_links_its_bodies(start):
    joints = joint("bar", "leg", name="fix"), joint("bar", "leg", hinge())
    model, data = start(body("bar"), body("leg", (2, 0, 0)), *joints, affixToEnvironment="fix")
    run(model, data, 50)
    assert (model.nv, model.neq) == (1, 0)
    assert data.body("bar").xpos == pytest.approx([0, 0, 0])
    assert data.body("leg").xpos[1] < -1


def test_trap_10_joined_bodies_collide_unless_they_pass(start):
    parts = body("a"), body("b", (0.9, 0, 0)), joint("a", "b", hinge())
    assert touching(*start(*parts)) == {"a+b"}
    assert touching(*start(*parts, passpairs="('a', 'b')")) == set()


def test_pybrains_sensors_measure_what_they_name(start):
    parts = body("a"), body("b", (3, 4, 0)), joint("b", "a", slider((0, 0, 1)), "rail")
    sensors = """JointSensor()
        SpecificJointVelocitySensor(['rail'], name='speed')
        BodyPositionSensor('places')
        BodyDistanceSensor('a', 'b')
        DistToPointSensor('b', 'goal', (3, 4, 2))"""
    model, data = start(*parts, affixToEnvironment="a", sensors=sensors)
    data.qpos[0], data.qvel[0] = 12, -1
    mujoco.mj_forward(model, data)
    assert data.sensordata == pytest.approx([12, -1, 0, 0, 0, 3, 4, 12, 13, 10])
    assert data.sensor("speed/rail").data == -1


@pytest.mark.parametrize(("erp", "cfm"), [(0.2, 0.1), (0.05, 0.002)])
def test_a_soft_stop_sags_like_odes_spring(start, erp, cfm):
    rail = slider((0, 1, 0), f'LowStop="0" StopERP="{erp}" StopCFM="{cfm}"')
    parts = body("base", (5, 0, 0)), body("load"), joint("load", "base", rail)
    model, data = start(*parts, affixToEnvironment="base")
    run(model, data, 500)
    stiffness = erp / (0.01 * cfm)
    assert data.qpos[0] == pytest.approx(-9.81 / stiffness, rel=0.01)
