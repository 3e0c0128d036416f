"""A scene as an MjSpec."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from tectum import DataError
from tectum_rl_mujoco._scenes.parts import ORIGIN, Body, Joint, Obstacle, Plane, Sensor
from tectum_rl_mujoco._scenes.shapes import Shape
from tectum_rl_mujoco._scenes.staging import FLOOR, stage
from tectum_rl_mujoco._scenes.tree import span

if TYPE_CHECKING:
    from tectum_rl_mujoco._scenes.scene import Scene

GRAVITY = 9.81
_FIRM = (0.99, 0.999, 0.001, 0.5, 2)
"""An impedance near ODE's, whose constraints are all but rigid."""
_NO_STOP = 2e9
_ODE_ERP, _ODE_CFM = 0.2, 1e-5
_OBJECT = mujoco.mjtObj
_SENSOR = mujoco.mjtSensor
_SENSORS = {
    "joint_position": (_SENSOR.mjSENS_JOINTPOS, _OBJECT.mjOBJ_JOINT),
    "joint_speed": (_SENSOR.mjSENS_JOINTVEL, _OBJECT.mjOBJ_JOINT),
    "position": (_SENSOR.mjSENS_FRAMEPOS, _OBJECT.mjOBJ_XBODY),
}
_GEOMS = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "sphere": mujoco.mjtGeom.mjGEOM_SPHERE,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "cappedCylinder": mujoco.mjtGeom.mjGEOM_CAPSULE,
}


def build_spec(scene: Scene, timestep: float, friction: float) -> mujoco.MjSpec:
    spec = _empty_spec(scene.name, timestep, friction)
    _add_bodies(spec, scene)
    for part in scene.scenery.values():
        # Contacts are excluded body by body, so what a pass group names needs a body of its own.
        passes = any(_matches(part.name, group) for group in scene.pass_groups)
        _add_scenery(spec.worldbody.add_body(name=part.name) if passes else spec.worldbody, part)
    _exclude_contacts(spec, scene)
    for joint in scene.joints.values():
        if joint.kind == "hinge":
            spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    for sensor in scene.sensors.values():
        _add_sensor(spec, sensor)
    stage(spec, scene)
    _soften_stops(spec, scene)
    return spec


def compiled(spec: mujoco.MjSpec) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        raise DataError(f"MuJoCo refuses the scene: {' '.join(str(error).split())}") from error


def _empty_spec(name: str, timestep: float, friction: float) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.modelname = name
    spec.compiler.degree = False
    spec.compiler.savecompiled = False  # which writes every number exactly
    spec.option.timestep = timestep
    spec.option.gravity = (0, -GRAVITY, 0)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    # In ODE, joined bodies collide like any others.
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
    stiffest = (2 * timestep, 1)
    geom, joint, equality = spec.default.geom, spec.default.joint, spec.default.equality
    geom.friction[0], geom.density, geom.rgba = friction, 0, (0.8, 0.6, 0.4, 1)
    geom.solref = joint.solref_limit = joint.solref_friction = equality.solref = stiffest
    geom.solimp = joint.solimp_limit = joint.solimp_friction = equality.solimp = _FIRM
    return spec


def _add_bodies(spec: mujoco.MjSpec, scene: Scene) -> None:
    """Nest the bodies along a spanning tree, and close each loop with an equality.

    A hinge or slider in a loop stays a joint, so that it keeps its motor, limits and friction:
    it carries a twin of one link, which is welded to that link and shares its mass.
    """
    branches, loops = span(scene.bodies, scene.joints.values())
    twins = Counter(joint.first or joint.second for joint in loops if joint.kind != "fixed")

    def attach(name: str, body: Body, parent: str | None, joint: Joint | None) -> Any:
        position, turn = np.array(body.position), body.rotation
        if parent is not None:
            back = scene.bodies[parent].rotation.inv()
            position, turn = back.apply(position - scene.bodies[parent].position), back * turn
        mass = body.mass / (1 + twins[body.name])
        element = spec.body(parent or "world").add_body(
            name=name,
            pos=position,
            quat=turn.as_quat(scalar_first=True),
            mass=mass,
            ipos=ORIGIN,
            inertia=np.multiply(mass, body.mass_shape.gyration),
            explicitinertial=True,
        )
        if joint is None:
            element.add_freejoint()
        elif joint.kind != "fixed":
            _add_joint(spec, element, body, joint)
        return element

    for name, parent, joint in branches:
        body = scene.bodies[name]
        element = attach(name, body, parent, joint)
        if body.shape is not None:
            _add_geom(element, name, body.shape, rgba=body.color)
    for joint in loops:
        link, other = (joint.first, joint.second) if joint.first else (joint.second, None)
        assert link is not None
        if joint.kind != "fixed":
            other = attach(f"{link}/{joint.name}", scene.bodies[link], other, joint).name
        weld = spec.add_equality(
            name=joint.name,
            type=mujoco.mjtEq.mjEQ_WELD,
            objtype=_OBJECT.mjOBJ_BODY,
            name1=link,
            name2=other or "world",
        )
        weld.data[:10] = 0  # no anchor and no pose, so it holds the pose that was built


def _add_joint(spec: mujoco.MjSpec, element: Any, body: Body, joint: Joint) -> None:
    back = body.rotation.inv()
    # MuJoCo measures the child relative to its parent.
    sign = 1 if body.name == joint.first else -1
    added = element.add_joint(
        name=joint.name, axis=sign * back.apply(joint.axis), frictionloss=joint.friction
    )
    if joint.kind == "hinge":
        added.pos = back.apply(np.subtract(joint.anchor, body.position))
    else:
        added.type = mujoco.mjtJoint.mjJNT_SLIDE
    if joint.low is not None and joint.low == joint.high:  # MuJoCo refuses an empty range
        lock = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=joint.name)
        lock.data[:2] = joint.low, 0
    elif (joint.low, joint.high) != (None, None):
        added.range = (
            -_NO_STOP if joint.low is None else joint.low,
            _NO_STOP if joint.high is None else joint.high,
        )


def _soften_stops(spec: mujoco.MjSpec, scene: Scene) -> None:
    """ERP is the share of the error undone in a step, and CFM / step adds to 1 / inertia."""
    joints = [j for j in scene.joints.values() if (j.stop_erp, j.stop_cfm) != (None, None)]
    if not joints:
        return
    model, step = compiled(spec), spec.option.timestep
    for joint in joints:
        erp = _ODE_ERP if joint.stop_erp is None else joint.stop_erp
        cfm = _ODE_CFM if joint.stop_cfm is None else joint.stop_cfm
        mobility = model.joint(joint.name).invweight0[0]
        impedance = np.clip(mobility / (mobility + cfm / step), mujoco.mjMINIMP, mujoco.mjMAXIMP)
        element = spec.joint(joint.name)
        element.solimp_limit[:2] = impedance
        # Negative values are a stiffness and a damping, which MuJoCo divides by the impedance.
        element.solref_limit = -impedance * erp / step**2, -impedance / step


def _add_geom(parent: Any, name: str, shape: Shape, **attributes: Any) -> None:
    parent.add_geom(name=name, type=_GEOMS[shape.xode[0]], size=shape.half_sizes, **attributes)


def _add_scenery(parent: Any, part: Obstacle | Plane) -> None:
    if isinstance(part, Obstacle):
        quat = part.rotation.as_quat(scalar_first=True)
        _add_geom(
            parent, part.name, part.shape, pos=part.position, quat=quat, rgba=(0.5,) * 3 + (1,)
        )
        return
    normal = np.array(part.normal)
    parent.add_geom(
        name=part.name,
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=(0, 0, 1),
        pos=normal * part.offset / (normal @ normal),
        zaxis=normal,
        material=FLOOR,
        rgba=(1, 1, 1, 1),
    )


def _exclude_contacts(spec: mujoco.MjSpec, scene: Scene) -> None:
    names = [geom.name for geom in spec.geoms]
    members = np.array([[_matches(name, group) for name in names] for group in scene.pass_groups])
    if not members.size:
        return
    # Geoms without affinity meet all but each other, and cost less than pairs to look up.
    largest = members[members.sum(axis=1).argmax()]
    for name in itertools.compress(names, largest):
        spec.geom(name).conaffinity = 0
    for first, second in np.argwhere(np.triu(members.T @ members & ~np.outer(largest, largest), 1)):
        spec.add_exclude(bodyname1=names[first], bodyname2=names[second])


def _add_sensor(spec: mujoco.MjSpec, sensor: Sensor) -> None:
    if sensor.quantity != "distance":
        kind, objtype = _SENSORS[sensor.quantity]
        for target in sensor.targets:
            name = f"{sensor.name}/{target}"
            spec.add_sensor(name=name, type=kind, objtype=objtype, objname=target)
        return
    # A slack tendon is MuJoCo's tape measure. Group 4 is not drawn.
    tape = spec.add_tendon(name=sensor.name, group=4)
    ends = [*((target, ORIGIN) for target in sensor.targets), ("world", sensor.point)]
    for end, (body, position) in enumerate(ends[:2]):
        site = spec.body(body).add_site(name=f"{sensor.name}/{end}", pos=position, group=4)
        tape.wrap_site(site.name)
    spec.add_sensor(
        name=sensor.name,
        type=_SENSOR.mjSENS_TENDONPOS,
        objtype=_OBJECT.mjOBJ_TENDON,
        objname=sensor.name,
    )


def _matches(name: str, group: tuple[str, ...]) -> bool:
    return any(part in name for part in group)
