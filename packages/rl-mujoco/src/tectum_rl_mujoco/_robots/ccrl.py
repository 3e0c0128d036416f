"""CCRL's tasks: bring the left hand to the object, and leave the table alone."""

import itertools
from collections.abc import Sequence
from typing import Any, ClassVar

import mujoco
import numpy as np

from tectum import Array
from tectum.settings import Finite, check, require
from tectum_rl_mujoco._robots.ccrl_scene import TABLE_TOP, ccrl_scene
from tectum_rl_mujoco._robots.hinged import Servoed
from tectum_rl_mujoco._simulations import Simulations

_BODY, _SUBTREE = mujoco.mjtObj.mjOBJ_BODY, mujoco.mjtObj.mjOBJ_XBODY
_STRENGTH = np.array([0] * 8 + [1, 1, 0.8, 0.8, 0.8, 0.5, 0.5, 0.1])  # the right arm is limp


class Reaching(Servoed):
    """Pays for nearness to the glass, and charges for each contact with the table."""

    length = 1500
    setting: ClassVar[str] = "table"
    offset: ClassVar[tuple[float, ...]] = (0, 0, 0)
    """From the object's centre to where the hand should be."""
    low = np.array([-1, -1, -1, -1.5, -1, -1, -1, -0.7, -1, 0, -1, -1.5, -1, -1, -1, 0])
    high = np.array([0, 0, 1, 0, 1, 0, 1, 0, 0, 1, 1, 0, 1, 0, 1, 0.9])
    torques = 100 * _STRENGTH
    damping = 0.9 * _STRENGTH

    def __init__(self, *, noise: float = 0.0, shift: Sequence[float] = (0, 0, 0)) -> None:
        require(np.shape(shift) == (3,), "shift", shift, "three numbers")
        for distance in shift:
            check(Finite, shift=distance)
        scene = ccrl_scene(self.setting)
        spec = scene.spec(timestep=0.002, friction=20)
        pads = [name for name in scene.bodies if name.startswith("press")]
        pieces = [name for name in scene.bodies if name.startswith(("object", "glas"))]
        spec.body(pieces[0]).pos += shift
        _count_contacts(spec, TABLE_TOP)
        _count_contacts(spec, TABLE_TOP, reftype=_SUBTREE, refname=pieces[0])
        for pad, piece in itertools.product(pads, pieces):
            _count_contacts(spec, pad, reftype=_BODY, refname=piece)
        super().__init__(model := spec.compile(), noise)
        watched = "palmLeft", "fingerLeft1", "fingerLeft2", pieces[0]
        self._watched = [model.body(name).id for name in watched]

    def reset(self, sims: Simulations, rngs: Sequence[np.random.Generator]) -> None:
        super().reset(sims, rngs)
        self._previous = np.zeros((sims.nsim, self.model.nu))
        self._has_touched_table = np.zeros(sims.nsim, bool)

    def hand(self, sims: Simulations) -> tuple[Array, Array, Array]:
        """From the goal to the hand, from finger to finger, and from the palm to the fingers."""
        palm, first, second, thing = sims.xpos[:, self._watched].swapaxes(0, 1)
        miss = (palm + first + second) / 3 - thing - self.offset
        return 4 * miss, 5 * (second - first), 10 * ((first + second) / 2 - palm)

    def info(self, sims: Simulations) -> dict[str, Array]:
        """The table top's contacts but for the object's, and the pad-object pairs that touch."""
        counts = sims.sensordata.astype(int)
        return {
            "table_contacts": counts[:, 0] - counts[:, 1],
            "grasp_contacts": np.count_nonzero(counts[:, 2:], axis=1),
        }

    def act(self, sims: Simulations, actions: Array) -> None:
        self._previous = np.array(actions, float)
        # A reflex closes the hand near the goal.
        self._previous[:, -1] = np.where(abs(self.hand(sims)[0]).sum(axis=1) < 2, 1, -1)
        super().act(sims, self._previous)

    def reward(self, sims: Simulations, actions: Array) -> Array:
        contacts = self.info(sims)
        self._has_touched_table |= contacts["table_contacts"] > 0
        return self.pay(
            self.hand(sims), contacts["grasp_contacts"] >= 2, contacts["table_contacts"]
        )

    def pay(self, hand: tuple[Array, Array, Array], grip: Array, table: Array) -> Array:
        return (25 - np.linalg.norm(hand[0], axis=1)) / self.length - 0.1 * table

    def observe(self, sims: Simulations) -> Array:
        joints = self.scaled_angles(sims), self.scaled_speeds(sims)
        return np.hstack([*joints, *self.hand(sims), self._previous])


class GraspingGlass(Reaching):
    """Pays for a grip, for nearness, and for a level hand that points along z."""

    length = 1000
    setting = "glass"

    def pay(self, hand: tuple[Array, Array, Array], grip: Array, table: Array) -> Array:
        miss, across, along = hand
        tilt = (across[:, 1:] ** 2 + along[:, :2] ** 2).sum(axis=1)
        shaping = 100 / ((miss**2).sum(axis=1) + 0.1) + 10 / (tilt + 0.1)
        return (10 + 1000 * grip + shaping - self._has_touched_table) / self.length


class GraspingPlate(Reaching):
    """Pays for nearness to the plate's rim and for a grip, most of it on the last step."""

    length = 1000
    setting = "plate"
    offset = (0, 0.2, 0.8)

    def pay(self, hand: tuple[Array, Array, Array], grip: Array, table: Array) -> Array:
        if self.steps == self.length:
            return 25 + grip - np.linalg.norm(hand[0], axis=1) - 10 * self._has_touched_table
        return super().pay(hand, grip, table) + 0.1 * grip


def _count_contacts(spec: mujoco.MjSpec, body: str, **other: Any) -> None:
    found = 1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND)
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=_BODY,
        objname=body,
        intprm=(found, 0, 1),  # the fields, the reduction (none) and the number of slots
        **other,
    )
