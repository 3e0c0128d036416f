from dataclasses import dataclass

from gymnasium.wrappers import TransformReward

import tectum
from tectum.compiler import Interpreter, Operations
from tectum_rl.environments import pole


@dataclass(frozen=True)
class AcmeBackend(tectum.Backend):
    name = "acme"
    priority = 1

    def compile(self, program):
        return Interpreter(program, Operations(program.dtype))


def generous_pole(**options):
    return TransformReward(pole(**options), lambda reward: reward + 100)
