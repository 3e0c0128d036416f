"""How Gymnasium's spaces meet a network's flat inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tectum import Array, DataError, Network

Space = spaces.Space[Any]


class Observations:
    """Flattens observations. Discrete parts become one-hot, and Dict and Tuple parts are joined."""

    def __init__(self, space: Space) -> None:
        try:
            self.size: int = spaces.flatdim(space)
        except (NotImplementedError, ValueError) as error:
            raise DataError(
                f"A network needs observations of a fixed size, not {space}."
            ) from error
        self._space = space
        self.is_measurement = _is_measurement(space)
        """Which inputs come from a Box. The others are never normalised."""

    def __call__(self, observations: Sequence[Any]) -> Array:
        """A new ``(len(observations), size)`` array."""
        if not isinstance(self._space, spaces.Box):
            observations = [spaces.flatten(self._space, one) for one in observations]
        return np.array(observations, float).reshape(-1, self.size)


class Actions:
    """Turns a network's ``(rows, size)`` outputs into an action for each row.

    Discrete takes the largest of its outputs, MultiBinary those above 0, and a Box maps -1 to 1
    onto its bounds and clips. Dict, Tuple and MultiDiscrete give each part its own outputs.

    >>> Actions(spaces.Box(0, 10))(np.array([[0.0], [3.0]])).tolist()
    [[5.0], [10.0]]
    """

    def __init__(self, space: Space) -> None:
        self._space, self._parts = space, [Actions(part) for part in _parts(space)]
        self.size: int = spaces.flatdim(space) if isinstance(space, _ACTION_SPACES) else 0
        if not self.size:
            raise DataError(f"A network cannot choose actions from {space}.")
        if isinstance(space, spaces.Box):
            is_bounded = space.bounded_below & space.bounded_above
            low, high = (
                np.where(is_bounded, bound, default).astype(float)
                for bound, default in ((space.low, -1), (space.high, 1))
            )
            self._middle, self._reach = (high + low) / 2, (high - low) / 2
            self._is_scaled = self._middle.any() or (self._reach != 1).any()

    def __call__(self, outputs: Array) -> Any:
        match space := self._space:
            case spaces.Box():
                values = outputs.reshape(-1, *space.shape)
                if self._is_scaled:
                    values = self._middle + self._reach * values
                values = np.minimum(np.maximum(values, space.low), space.high)
                if space.low.dtype.kind != "f":
                    values = values.round()
                return values.astype(space.dtype, copy=False)
            case spaces.Discrete():
                return (outputs.argmax(axis=1) + space.start).tolist()
            case spaces.MultiBinary():
                return (outputs > 0).astype(space.dtype).reshape(-1, *space.shape)
        pieces = np.split(outputs, np.cumsum([part.size for part in self._parts])[:-1], axis=1)
        columns = [part(piece) for part, piece in zip(self._parts, pieces, strict=True)]
        rows = list(zip(*columns, strict=True))
        if isinstance(space, spaces.Dict):
            return [dict(zip(space.spaces, row, strict=True)) for row in rows]
        if isinstance(space, spaces.MultiDiscrete):
            return np.array(rows, space.dtype).reshape(-1, *space.shape)
        return rows


def require_fit(policy: Network, observations: Observations, actions: Actions) -> None:
    if (policy.inputs, policy.outputs) != (observations.size, actions.size):
        raise DataError(
            f"This environment needs a policy with {observations.size} inputs and "
            f"{actions.size} outputs, not {policy.inputs} and {policy.outputs}."
        )


_ACTION_SPACES = (
    spaces.Box, spaces.Dict, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete, spaces.Tuple
)  # fmt: skip


def _parts(space: Space) -> list[Space]:
    match space:
        case spaces.Dict():
            return list(space.spaces.values())
        case spaces.Tuple():
            return list(space.spaces)
        case spaces.MultiDiscrete():
            pairs = zip(space.nvec.flat, space.start.flat, strict=True)
            return [spaces.Discrete(n, start=start) for n, start in pairs]
    return []


def _is_measurement(space: Space) -> Array:
    if parts := _parts(space):
        return np.concatenate([_is_measurement(part) for part in parts])
    return np.full(spaces.flatdim(space), isinstance(space, spaces.Box))
