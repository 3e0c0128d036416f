import math

import mujoco
import numpy as np
import pytest

import tectum
from tectum_rl_mujoco import Box, Capsule, Cylinder, Scene, Sphere, read_xode

Z = (0, 0, 1)


def played(model, steps, ctrl=0):
    data = mujoco.MjData(model)
    data.ctrl = ctrl
    mujoco.mj_step(model, data, steps)
    mujoco.mj_forward(model, data)
    assert not data.warning.number.any()
    return data


def workshop():
    """One of everything, with names that XML and its comments must escape."""
    scene = Scene("a <workshop> & more")
    scene.floor(-6, normal=(0, 2, 0.1))
    scene.obstacle("step", Box(4, 1, 4), (0, -2.5, 0), euler=(0, 30, 0))
    base = scene.body("base", Cylinder(0.5, 1), euler=(10, 20, 30), mass=3, color=(1, 0, 0))
    arm = scene.body("a--->\"rm'é", Capsule(0.1, 1), (1, 0, 0), density=7, color=(0, 1, 0, 0.5))
    hub = scene.body("hub", None, (2, 0, 0), mass_shape=Sphere(0.2), mass=1 / 3)
    tool = scene.body("tool", Sphere(0.3), (3, 0, 0), mass_shape=Box(1, 2, 3), density=0.1)
    scene.hinge(None, base, anchor=(0, 0, 0), axis=(0, 1, 0), limits=(None, 1), name="turn")
    scene.hinge(base, arm, anchor=(0.5, 0, 0), axis=Z, limits=(-2, 2), friction=0.1)
    scene.fix(arm, hub)
    scene.slider(tool, hub, axis=(1, 0, 0), limits=(0, 0.5), stop_erp=0.1, stop_cfm=1e-3)
    scene.hinge(tool, hub, anchor=(3, 0, 0), axis=(1, 0, 0), limits=(0, 0))
    scene.pass_through(base, arm)
    scene.pass_through(tool, "step")
    scene.sensor("joint_position", "turn")
    scene.sensor("joint_speed", "turn", name="speed")
    scene.sensor("position", arm, tool)
    scene.sensor("distance", base, tool)
    scene.sensor("distance", tool, point=(1, 2, 3))
    scene.follow(base)
    return scene


def test_a_built_scene_comes_back_whole_from_xode(tmp_path):
    workshop().save(tmp_path / "scene.xode")
    assert read_xode(tmp_path / "scene.xode") == workshop()


def test_saved_mjcf_moves_exactly_as_the_scene_does(tmp_path):
    workshop().save(tmp_path / "scene.xml", timestep=0.005)
    saved = played(mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml")), 300, ctrl=0.1)
    built = played(workshop().model(timestep=0.005), 300, ctrl=0.1)
    assert abs(built.qpos).max() > 0.5
    np.testing.assert_allclose(saved.sensordata, built.sensordata, atol=1e-9)


@pytest.mark.parametrize("shape", [Box(1, 2, 3), Sphere(2), Cylinder(0.5, 3), Capsule(0.5, 3)])
def test_a_shapes_mass_and_inertia_are_those_that_mujoco_infers(shape):
    scene = Scene()
    scene.body("a", shape, density=3)
    spec = scene.spec()
    spec.compiler.inertiafromgeom, spec.geom("a").density = True, 3
    ours, theirs = scene.model().body("a"), spec.compile().body("a")
    assert ours.mass == pytest.approx(theirs.mass)
    assert sorted(ours.inertia) == pytest.approx(sorted(theirs.inertia))


def test_the_builders_angles_are_right_handed_about_the_bodys_own_axes():
    scene = Scene()
    scene.body("a", Sphere(1), euler=(90, 90, 0), mass=1)
    frame = played(scene.model(), 1).body("a").xmat.reshape(3, 3)
    np.testing.assert_allclose(frame.T, [(0, 1, 0), (0, 0, 1), (1, 0, 0)], atol=1e-12)


def parallelogram(**last_hinge):
    scene = Scene()
    beam = scene.body("beam", Box(2, 0.1, 0.1), (0, -1, 0), mass=2)
    for x, name in [(-1, "left"), (1, "right")]:
        scene.body(name, Box(0.1, 1, 0.1), (x, -0.5, 0), mass=1)
        scene.hinge(name, None, anchor=(x, 0, 0), axis=Z)
    scene.hinge(beam, "left", anchor=(-1, -1, 0), axis=Z)
    scene.hinge("right", beam, anchor=(1, -1, 0), axis=Z, name="last", **last_hinge)
    scene.pass_through(*scene.bodies)
    return scene.model()


def test_a_loop_is_closed_by_an_equality_and_swings_at_its_own_period():
    model = parallelogram()
    assert (model.neq, model.nu, model.body_mass.sum()) == (1, 4, pytest.approx(4))
    inertia, moment = 2 + 2 * (1 / 3 + 0.01 / 12), 3 * 9.81
    half_period = math.pi * math.sqrt(inertia / moment)
    # A steady torque swings it out to twice the angle at which it would balance.
    data = played(model, round(100 * half_period), ctrl=(0, 0, 0, 1))
    assert data.joint("last").qpos == pytest.approx(2 / moment, rel=0.01)
    assert data.body("beam").xpos[0] == pytest.approx(2 / moment, rel=0.01)
    assert data.body("beam").xquat == pytest.approx([1, 0, 0, 0], abs=1e-4)


def test_the_joint_that_closes_a_loop_keeps_its_limits():
    data = played(parallelogram(limits=(-1, 0.2)), 300, ctrl=(20, 0, 0, 0))
    assert data.joint("left_world").qpos == pytest.approx(0.2, abs=0.005)


def test_a_ring_of_fixed_joints_is_rigid():
    scene = Scene()
    names = [scene.body(name, Sphere(0.1), (i, i * i, 0), mass=1) for i, name in enumerate("abc")]
    for first, second in [
        *zip(names, names[1:] + names[:1], strict=True),
        ("a", None),
        (None, "b"),
    ]:
        scene.fix(first, second)
    scene.body("loose", Sphere(0.1), (9, 0, 0), mass=1)
    assert played(scene.model(), 100).body("c").xpos == pytest.approx([2, 4, 0])


def test_equal_limits_hold_a_joint_there():
    scene = Scene()
    scene.slider(scene.body("a", Sphere(1), mass=1), None, axis=(0, 1, 0), limits=(0.5, 0.5))
    assert played(scene.model(), 100).qpos == pytest.approx(0.5, abs=1e-3)


def test_the_longest_chain_is_written_as_mjcf_that_mujoco_reads(tmp_path):
    scene, last = Scene(), None
    for i in range(400):
        scene.fix(last, last := scene.body(f"link{i}", Sphere(0.1), (i, 0, 0), mass=1))
    with pytest.raises(tectum.DataError, match="limit of 400"):
        scene.body("more", Sphere(1), mass=1)
    scene.save(tmp_path / "chain.xml")
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "chain.xml")).body_mass.sum() == 400


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.body("base", Sphere(1), mass=1), "'base' is taken"),
        (lambda s: s.body("b", Sphere(1)), "either a mass or a density"),
        (lambda s: s.body("b", Sphere(1), mass=1, density=1), "either a mass or a density"),
        (lambda s: s.body("b", Sphere(1), mass=0), "above 0"),
        (lambda s: s.body("b", Sphere(1), (1, 2), mass=1), "position of 'b' must be 3"),
        (lambda s: s.body("b", Sphere(1), mass=1, color="red"), "colour of 'b' must be 3"),
        (lambda s: Box(1, -1, 1), "sizes of Box"),
        (lambda s: s.fix("base", "bass"), "No body is called 'bass'. Known: base"),
        (lambda s: s.fix("base", "base"), "to itself"),
        (lambda s: s.slider("base", None, axis=(0, 0, 0)), "no direction"),
        (lambda s: s.slider("base", None, axis=Z, limits=(1, 0)), "low limit .* is 1"),
        (lambda s: s.sensor("joint_speed", "base"), "No hinge or slider is called 'base'"),
        (lambda s: s.save("scene.json"), "must end in .xml"),
        (lambda s: s.save("scene.xode", friction=1), "no place for the friction"),
        (lambda s: s.save("nowhere/scene.xml"), "Cannot write"),
    ],
)
def test_a_mistake_in_building_is_explained_and_changes_nothing(mistake, message):
    scene = workshop()
    with pytest.raises(tectum.DataError, match=message):
        mistake(scene)
    assert scene == workshop()
