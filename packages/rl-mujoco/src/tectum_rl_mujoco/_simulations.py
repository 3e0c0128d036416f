"""MuJoCo's batch of simulations, as tasks see it."""

from __future__ import annotations

import mujoco
from mujoco.batch import Batch

from tectum import Array


class Simulations(Batch):  # type: ignore[misc]
    """A ``mujoco.batch.Batch`` whose fields are quick to reach and right from their first use.

    ``sims.qpos``, ``sims.xpos`` and the like are MjData's fields with a row for each simulation,
    and ``sims.body("head").xpos`` is one object's part of a field.
    """

    def __init__(
        self, model: mujoco.MjModel, rows: int, threads: int = 1, *, share_data: bool = False
    ) -> None:
        has_hidden_state = model.nplugin or model.opt.enableflags  # such as which bodies sleep
        super().__init__(model, rows, threads, persistent=bool(has_hidden_state or not share_data))

    def bind(self, name: str) -> Array:
        if name not in self.__dict__:
            self.__dict__[name] = super().bind(name)
            # A field is zero until the next call, so make one that computes nothing.
            self.forward(stage=mujoco.mjtStage.mjSTAGE_NONE)
        field: Array = self.__dict__[name]
        return field
