"""Whether PyBrain's robots learn. The videos need OpenGL, and go to a new temporary folder."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks.timing import table
from tectum_rl import Policy, make

SEEDS = range(5)  # the settings were chosen on seeds from 1000 on
HEAD_HEIGHT = -2
"""Where it is, divided by 20, in johnnie's observation."""


def _episode(robot, actor):
    """The return and the observations. These robots start the same way every time."""
    environment = make(robot)
    act, (seen, _) = actor(environment), environment.reset(seed=0)
    earned, history = 0.0, []
    for _ in range(environment.spec.max_episode_steps):
        seen, reward, *_ = environment.step(act(seen))
        earned += reward
        history.append(seen)
    return earned, np.array(history)


def _constant(action):
    return lambda environment: lambda _: np.full(environment.action_space.shape, action)


def _compare(title, robot, settings, constants, measure_name, measure):
    policies = Parallel(n_jobs=-1)(
        delayed(Policy(random_state=seed, **settings).fit)(robot) for seed in SEEDS
    )
    players = [(name, 0, _constant(action)) for name, action in constants.items()]
    players += [
        (f"seed {policy.random_state}", policy.run_.history[-1]["evaluations"], policy.actor)
        for policy in policies
    ]
    returns, histories = zip(*(_episode(robot, actor) for *_, actor in players), strict=True)
    table(
        title,
        ("policy", "search episodes", "return", measure_name),
        (
            (name, f"{episodes:.0f}", f"{earned:.2f}", f"{measure(history):.1f}")
            for (name, episodes, _), earned, history in zip(
                players, returns, histories, strict=True
            )
        ),
    )
    trained = returns[len(constants) :]
    video = Path(tempfile.mkdtemp(prefix="tectum-")) / f"{robot}.gif"
    policies[trained.index(statistics.median_low(trained))].record(robot, video)
    print(f"\nThe median seed is shown in {video}.")


def acrobot():
    _compare(
        "The acrobot after hill climbing",
        "acrobot",
        {"trainer": "hill_climb(sigma=1)", "epochs": 30},
        {"idle": 0.0, "full torque": 1.0},
        "greatest angle, degrees",
        lambda history: 180 * abs(history[:, 0]).max(),
    )


def johnnie():
    _compare(
        "Johnnie standing, trained with the defaults until it earns 3.5",
        "johnnie",
        {"target": 3.5},
        {"idle": 0.0},
        "lowest height of the head",
        lambda history: 20 * history[:, HEAD_HEIGHT].min(),
    )
