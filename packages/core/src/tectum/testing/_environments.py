"""The contract of an environment, which is Gymnasium's.

Gymnasium is imported only for a component that is built on it, so core does not require it.
"""

import contextlib
import copy
import math
from typing import Any

from tectum._plugins.registries import environments
from tectum.testing._example import Example
from tectum.testing._expect import expect, expect_same
from tectum.testing._outcomes import Checks

_STEPS = 200


def environment_checks(environment: Any, example: Example) -> Checks:
    if not hasattr(environment, "unwrapped"):
        return {}
    environment.close()

    def gymnasium() -> None:
        from gymnasium.utils.env_checker import check_env

        with contextlib.closing(example.make(environments)) as made:
            check_env(made.unwrapped, skip_render_check=True)  # rendering may need a display

    def spaces() -> None:
        for step, (observation, reward, *_) in enumerate(_play(example)):
            space = environment.observation_space
            expect(observation in space, f"At step {step}, {observation} is outside {space}.")
            expect(math.isfinite(reward), f"At step {step}, the reward is {reward}.")

    def seeding() -> None:
        complaint = "The same seeds and actions give other episodes. Draw from self.np_random."
        expect_same(_play(example), _play(example), complaint)

    return {"gymnasium": gymnasium, "spaces": spaces, "seeding": seeding}


def _play(example: Example) -> list[tuple[Any, ...]]:
    """Random actions, for long enough to meet what Gymnasium's single step cannot."""
    steps: list[tuple[Any, ...]] = []
    with contextlib.closing(example.make(environments)) as environment:
        environment.action_space.seed(0)
        is_over = True
        while len(steps) < _STEPS:
            if is_over:
                step = environment.reset(seed=len(steps))[0], 0.0, False, False
            else:
                step = environment.step(environment.action_space.sample())[:4]
            steps.append(copy.deepcopy(step))
            is_over = step[2] or step[3]
    return steps
