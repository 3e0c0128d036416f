"""Pictures of the environments, as ``(height, width, 3)`` arrays of bytes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from tectum import Array
from tectum.settings import check, one_of

PAPER, INK, GOAL, AGENT = (250, 250, 250), (60, 60, 70), (80, 170, 100), (215, 110, 50)

_CELL_PIXELS = 24
_PIXELS_PER_METRE = 100


class Drawn(ABC):
    """Gymnasium's "rgb_array" mode, for an environment that can ``draw`` itself."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012
    render_mode: str | None

    def __init__(self, render_mode: str | None) -> None:
        check(one_of(None, "rgb_array"), render_mode=render_mode)
        self.render_mode = render_mode

    @abstractmethod
    def draw(self) -> Array: ...

    def render(self) -> Any:
        return self.draw() if self.render_mode else None


def draw_grid(
    floor: Collection[tuple[int, int]], goals: Iterable[tuple[int, int]], agent: tuple[int, int]
) -> Array:
    picture = np.full((*np.max(list(floor), axis=0) + 3, 3), INK, np.uint8)
    for colour, cells in ((PAPER, floor), (GOAL, goals), (AGENT, [agent])):
        for row, column in cells:
            picture[row + 1, column + 1] = colour
    return picture.repeat(_CELL_PIXELS, axis=0).repeat(_CELL_PIXELS, axis=1)


def draw_cart(x: float, poles: Iterable[tuple[float, float]]) -> Array:
    """A cart at ``x``, with a pole for each (angle, length)."""
    up, across = np.ogrid[130:-30:-1, -280:280]
    up, across = up / _PIXELS_PER_METRE, across / _PIXELS_PER_METRE - x
    picture = np.full((up.size, across.size, 3), PAPER, np.uint8)
    is_track = (abs(up + 0.17) < 0.01) & (abs(across + x) <= 2.4)
    picture[is_track | (abs(up + 0.08) <= 0.08) & (abs(across) <= 0.2)] = INK
    for (angle, length), colour in zip(poles, (AGENT, GOAL), strict=False):
        along = across * np.sin(angle) + up * np.cos(angle)
        aside = across * np.cos(angle) - up * np.sin(angle)
        picture[(along >= 0) & (along <= length) & (abs(aside) <= 0.02)] = colour
    return picture
