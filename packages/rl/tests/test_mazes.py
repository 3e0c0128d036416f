import numpy as np
import pytest

import tectum
from tectum_rl import make

NORTH, EAST, SOUTH, WEST = range(4)


def test_walls_and_edges_stop_the_agent_and_the_goal_pays():
    maze = make("maze(['S#G', '...'])")
    maze.reset(seed=0)
    steps = [maze.step(move)[:3] for move in (EAST, NORTH, WEST, SOUTH, EAST, EAST, NORTH)]
    assert [cell for cell, _, _ in steps] == [0, 0, 0, 2, 3, 4, 1]
    assert [step[1:] for step in steps] == [(0, False)] * 6 + [(1, True)]


def test_a_slip_is_any_of_the_four_moves():
    maze = make("maze('.s. #g#', slip=0.4)")
    maze.reset(seed=0)
    ends = [(maze.reset(), maze.step(EAST)[0])[1] for _ in range(2000)]
    np.testing.assert_allclose(np.bincount(ends) / 2000, [0.1, 0.1, 0.7, 0.1], atol=0.03)


def test_only_the_start_of_the_t_maze_shows_the_way():
    maze, signs = make("t_maze(3)"), set()
    for seed in range(8):
        sign = maze.reset(seed=seed)[0].argmax()
        signs.add(sign)
        assert maze.step(NORTH)[1:3] == (-0.1, False)
        assert [maze.step(EAST)[0].argmax() for _ in range(3)] == [2, 2, 3]
        assert maze.step(NORTH)[1:3] == (4 if sign == 0 else -0.1, True)
    assert signs == {0, 1}


def test_a_dawdler_in_the_t_maze_is_truncated():
    maze = make("tectum/TMaze-v0", length=2)
    maze.reset(seed=0)
    assert [maze.step(WEST)[2:4] for _ in range(12)] == [(False, False)] * 11 + [(False, True)]


@pytest.mark.parametrize(
    ("spec", "message"),
    [("maze(['..'])", "needs a goal"), ("maze(['.xG'])", "not 'X'"), ("t_maze(0)", "length must")],
)
def test_mazes_name_mistakes(spec, message):
    with pytest.raises(tectum.SpecError, match=message):
        make(spec)
