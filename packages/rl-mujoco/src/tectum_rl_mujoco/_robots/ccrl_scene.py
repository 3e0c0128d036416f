"""The CCRL robot: a torso with two arms, facing -z, at a table with something to pick up."""

import math

from tectum.settings import check, one_of
from tectum_rl_mujoco._scenes import Box, Capsule, Cylinder, Scene

TABLE_TOP = "plate"
_X, _Y, _Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
_UPRIGHT = (-90, 0, 0)
_ARM_Z = -3.5
_HAND = (0.6, 0.6, 0.3)
_GLASS = (0.6, 0.6, 0.8)


def ccrl_scene(setting: str = "glass") -> Scene:
    """With a "glass" or a "plate" on the table. "table" has a glass, and no pads on the fingers.

    The names are PyBrain's: ``plate`` is the table top, and the object is ``objectP00``.
    """
    check(one_of("glass", "plate", "table"), setting=setting)
    scene = Scene(f"ccrl_{setting}")
    scene.floor(-8)
    torso = scene.body("body", Box(7, 16, 10), (0, 0, 2), mass=15, color=(0.5, 0.5, 0.4))
    scene.pass_through(
        torso,
        _add_arm(scene, torso, "Right", 1, has_pads=False),
        _add_arm(scene, torso, "Left", -1, has_pads=setting != "table"),
    )
    _add_table(scene)
    if setting == "plate":
        _add_plate(scene)
    elif setting == "glass":
        _add_glass(scene, "objectP00", "objectP01", "objectP02")
    else:
        _add_glass(scene, "glas", "glas-coaster", "glas-top")
    return scene


def _add_arm(scene: Scene, torso: str, side: str, sign: int, *, has_pads: bool) -> str:
    """Return the shoulder, from which the arm hangs straight down."""
    x, link = 3.5 * sign, Capsule(0.5, 2)
    socket = 2.5 * sign, 7, _ARM_Z
    arm = [scene.body(f"shoulderUp{side}", link, socket, euler=(0, -90, 0), mass=1 / 7)]
    scene.hinge(torso, arm[0], anchor=socket, axis=_X)
    axes = {"shoulderLR": _Z, "shoulderPR": _Y, "armUp": _X, "armPR": _Y, "handUp": _X}
    for top, (name, axis) in zip(range(7, -3, -2), axes.items(), strict=True):
        arm.append(scene.body(name + side, link, (x, top - 1, _ARM_Z), euler=_UPRIGHT, mass=1 / 7))
        scene.hinge(arm[-2], arm[-1], anchor=(x, top, _ARM_Z), axis=axis)
    scene.pass_through(*arm[:4])
    scene.pass_through(*arm[3:])

    wrist = x, -3, _ARM_Z
    hand = [palm := scene.body(f"palm{side}", Box(1.5, 0.25, 0.5), wrist, mass=0.1, color=_HAND)]
    scene.hinge(arm[-1], palm, anchor=wrist, axis=_Y)
    for number, outward in [(1, sign), (2, -sign)]:
        place = x + 0.5 * outward, -3.5, _ARM_Z
        finger = scene.body(
            f"finger{side}{number}", Box(0.25, 1, 0.5), place, mass=0.1, color=_HAND
        )
        hand.append(finger)
        if number == 1:
            scene.fix(palm, finger)
        else:
            scene.hinge(palm, finger, anchor=(place[0], -3, _ARM_Z), axis=_Z)
        if has_pads:
            place, shape = (x + 0.375 * outward, -3.5, _ARM_Z), Box(0.05, 0.95, 0.45)
            pad = scene.body(f"press{side}{number}", shape, place, mass=0.01, color=(1, 0.3, 0.3))
            scene.fix(pad, finger)
            hand.append(pad)
    scene.pass_through(arm[-1], *hand)
    return arm[0]


def _add_table(scene: Scene) -> None:
    top = scene.body(TABLE_TOP, Box(15, 1, 8), (-12.5, 0.5, -14), mass=2, color=(0.4, 0.25, 0))
    corners = [(-19.5, -17.5), (-5.5, -17.5), (-5.5, -10.5), (-19.5, -10.5)]
    legs = [
        scene.body(f"leg{number}", Box(0.5, 8, 0.5), (x, -4, z), mass=0.3, color=(0.6, 0.8, 0.8))
        for number, (x, z) in enumerate(corners, 1)
    ]
    _fix_together(scene, top, *legs)


def _add_glass(scene: Scene, name: str, foot: str, lid: str) -> None:
    scene.body(name, Cylinder(0.2, 1), (-6.5, 1.51, -11), euler=_UPRIGHT, mass=0.05, color=_GLASS)
    for end, y in [(foot, 1.01), (lid, 2.01)]:
        scene.body(end, Box(0.45, 0.02, 0.45), (-6.5, y, -11), mass=0.01, color=_GLASS)
    _fix_together(scene, name, foot, lid)


def _add_plate(scene: Scene) -> None:
    x, y, z = -6.5, 1.02, -10.75
    parts = [scene.body("objectP00", Box(1, 0.05, 1), (x, y, z), mass=0.05, color=_GLASS)]
    rise = 0.25 / math.sqrt(5)
    reach, rim = 0.5 + 2 * rise, Box(0.5, 0.05, 1)
    for number, (dx, dz) in enumerate([(-1, 0), (1, 0), (0, 1), (0, -1)], 1):
        place, euler = (
            (x + dx * reach, y + rise, z + dz * reach),
            (0, -90 * dz**2, 22.5 * (dx + dz)),
        )
        parts.append(
            scene.body(f"objectP0{number}", rim, place, euler=euler, mass=0.05, color=_GLASS)
        )
    _fix_together(scene, *parts)


def _fix_together(scene: Scene, main: str, *others: str) -> None:
    for other in others:
        scene.fix(main, other)
    scene.pass_through(main, *others)
