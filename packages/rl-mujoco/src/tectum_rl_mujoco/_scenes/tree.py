"""XODE lists joints between free bodies; MuJoCo wants a tree. This finds one."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from tectum_rl_mujoco._scenes.parts import Joint


class Branch(NamedTuple):
    body: str
    parent: str | None
    joint: Joint | None
    """None if the body is the root of a free group."""


def span(bodies: Collection[str], joints: Iterable[Joint]) -> tuple[list[Branch], list[Joint]]:
    """Return a branch for each body, parents first, and the joints that would close a loop."""
    group = {body: {body} for body in (None, *bodies)}
    neighbours: dict[str | None, list[Branch]] = {body: [] for body in group}
    loops = []
    # Fixed joints go first: in the tree they are exact and cost nothing.
    for joint in sorted(joints, key=lambda joint: joint.kind != "fixed"):
        if joint.second in group[joint.first]:
            loops.append(joint)
            continue
        merged = group[joint.first] | group[joint.second]
        group.update(dict.fromkeys(merged, merged))
        for parent, body in [(joint.first, joint.second), (joint.second, joint.first)]:
            if body is not None:
                neighbours[parent].append(Branch(body, parent, joint))

    branches: dict[str, Branch] = {}
    pending = [*neighbours[None], *(Branch(body, None, None) for body in bodies)][::-1]
    while pending:
        branch = pending.pop()
        if branch.body not in branches:
            branches[branch.body] = branch
            pending += reversed(neighbours[branch.body])
    return list(branches.values()), loops
