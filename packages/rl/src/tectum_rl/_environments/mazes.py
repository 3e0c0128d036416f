"""A grid maze that shows where the agent is, and a corridor that needs a memory."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tectum import Array, DataError, SpecError
from tectum.settings import Rate, Size, check
from tectum_rl._environments.drawing import Drawn, draw_grid

Cell = tuple[int, int]
Step = tuple[Any, float, bool, bool, dict[str, Any]]

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
NORTH, EAST, SOUTH, WEST = range(4)

ROOMS = (
    "...#..G",
    ".#.#.#.",
    ".#...#.",
    ".#####.",
    "...#...",
    "##.#.##",
    ".......",
)


class Maze(Drawn, gymnasium.Env[np.int64, np.int64]):
    """Walk north, east, south or west (0 to 3) to a goal, which pays 1 and ends the episode.

    ``layout`` has a string for each row: ``#`` is a wall, ``.`` floor, ``G`` a goal and ``S`` a
    start. Without an ``S``, any floor is a start. The observation numbers the cells that are not
    walls, row by row. With probability ``slip``, a move is replaced by a random one.

    >>> maze = Maze(["S.G"])
    >>> int(maze.reset(seed=0)[0]), maze.step(EAST)[1], maze.step(EAST)[1]
    (0, 0.0, 1.0)
    """

    def __init__(
        self, layout: Sequence[str] = ROOMS, *, slip: float = 0.0, render_mode: str | None = None
    ) -> None:
        check(Rate, slip=slip)
        super().__init__(render_mode)
        self.slip = slip
        self._marks = _read_layout(layout)
        self.cells = list(self._marks)
        """The (row, column) that each observation stands for."""
        self._numbers = {cell: np.int64(number) for number, cell in enumerate(self.cells)}
        self._starts, self._goals = self._marked("S") or self._marked("."), set(self._marked("G"))
        if not self._starts or not self._goals:
            raise SpecError("A maze needs a goal, G, and a cell to start from, S or '.'.")
        self.observation_space = spaces.Discrete(len(self.cells))
        self.action_space = spaces.Discrete(len(MOVES))

    def _marked(self, mark: str) -> list[Cell]:
        return [cell for cell, found in self._marks.items() if found == mark]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.int64, dict[str, Any]]:
        super().reset(seed=seed)
        self._cell = self._starts[self.np_random.integers(len(self._starts))]
        return self._numbers[self._cell], {}

    def step(self, action: np.int64) -> Step:
        move = _move(action)
        if self.slip and self.np_random.random() < self.slip:
            move = MOVES[self.np_random.integers(len(MOVES))]
        if (ahead := _beside(self._cell, move)) in self._numbers:
            self._cell = ahead
        arrived = self._cell in self._goals
        return self._numbers[self._cell], float(arrived), arrived, False, {}

    def draw(self) -> Array:
        return draw_grid(self.cells, self._goals, self._cell)


class TMaze(Drawn, gymnasium.Env[Array, np.int64]):
    """Walk east along a corridor, and turn the way that a sign at its start pointed (Bakker 2002).

    The four observed flags are: the sign points north, it points south, this is the corridor, and
    this is the junction, which is ``length`` moves from the start. Actions are as in ``Maze``. The
    right turn pays 4, and the wrong turn or a bump into a wall -0.1. Either turn ends the episode,
    which is truncated after four times the shortest way.
    """

    def __init__(self, length: int = 10, *, render_mode: str | None = None) -> None:
        check(Size, length=length)
        super().__init__(render_mode)
        self.length, self.steps = length, 4 * (length + 1)
        self._arms = (0, length), (2, length)
        self._cells = {*self._arms, *((1, column) for column in range(length + 1))}
        self.observation_space = spaces.Box(0, 1, (4,))
        self.action_space = spaces.Discrete(len(MOVES))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._sign, self._cell, self._clock = int(self.np_random.integers(2)), (1, 0), 0
        return self._observe(), {}

    def step(self, action: np.int64) -> Step:
        ahead = _beside(self._cell, _move(action))
        bumped, turned = ahead not in self._cells, ahead in self._arms
        self._cell, self._clock = self._cell if bumped else ahead, self._clock + 1
        reward = 4.0 if ahead == self._arms[self._sign] else -0.1 if bumped or turned else 0.0
        return self._observe(), reward, turned, not turned and self._clock >= self.steps, {}

    def _observe(self) -> Array:
        column = self._cell[1]
        flags = np.zeros(4, np.float32)
        flags[self._sign if column == 0 else 3 if column == self.length else 2] = 1
        return flags

    def draw(self) -> Array:
        return draw_grid(self._cells, [self._arms[self._sign]], self._cell)


def _move(action: np.int64) -> Cell:
    if not 0 <= action < len(MOVES):
        raise DataError(f"An action is 0, 1, 2 or 3 (north, east, south, west), not {action}.")
    return MOVES[action]


def _beside(cell: Cell, move: Cell) -> Cell:
    return cell[0] + move[0], cell[1] + move[1]


def _read_layout(layout: Sequence[str]) -> dict[Cell, str]:
    """The mark on each cell that is not a wall."""
    rows = layout.split() if isinstance(layout, str) else layout
    marks = {(r, c): mark.upper() for r, row in enumerate(rows) for c, mark in enumerate(row)}
    if unknown := set(marks.values()).difference("#.SG"):
        raise SpecError(f"A maze is drawn with '#', '.', 'S' and 'G', not {min(unknown)!r}.")
    return {cell: mark for cell, mark in marks.items() if mark != "#"}
