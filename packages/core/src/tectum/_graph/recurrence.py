"""States, and the scan that is built from them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tectum._errors import TraceError
from tectum._graph import build
from tectum._graph.trees import flatten, map_leaves, unflatten
from tectum._graph.value import (
    SCALAR,
    SEQUENCE,
    Axis,
    Feedback,
    Op,
    Value,
    broadcast,
    common_axis,
    lift,
    pointwise,
)


class State:
    """A value that each step reads from the step before. ``close`` gives it its next value."""

    def __init__(
        self, initial: Value, axis: Axis, *, reverse: bool, grid: int = 0, team: object = None
    ) -> None:
        if initial.axis.has_steps or initial.shape.rows > 1:
            raise TraceError(
                f"A state starts from one vector for each example, not from {initial.shape}. "
                "Scans do not nest: unroll an inner loop in Python."
            )
        self.shape = initial.shape._replace(axis=axis)
        self.delays = [
            Value(Op.DELAY, (initial,), self.shape, Feedback(reverse, along, team))
            for along in (range(grid) if grid else [None])
        ]
        self.previous = tuple(self._within_borders(delay) for delay in self.delays)

    @staticmethod
    def _within_borders(delay: Value) -> Value:
        link = delay.attr
        if link.along is None:
            return delay
        inside = build.position(delay.axis, from_end=link.reverse, along=link.along)
        return pointwise(Op.WHERE, inside, delay, delay.args[0])

    def close(self, new: Value) -> Value:
        if new.width != self.shape.width or new.shape.rows > 1:
            raise TraceError(f"A state of width {self.shape.width} cannot become {new.shape}.")
        common_axis(new, self.delays[0])
        source = broadcast(new, self.shape)
        for delay in self.delays:
            delay.attr.source = source
        return source


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    initial: Any,
    over: Any = None,
    *,
    steps: int | Value | None = None,
    until: Callable[[Any], Value] | None = None,
    reverse: bool = False,
    grid: int = 0,
) -> tuple[Any, Any]:
    """Run ``state, y = step(state, x)`` in a loop, and return the last state and every ``y``.

    ``initial``, ``over`` and ``y`` are each a value or a nest of tuples of values; ``y`` may be
    None. Give either ``over``, the sequences whose steps become ``x``, or ``steps``, a whole
    number or an argument of the compiled function, in which case ``x`` counts from 0.

    An example stops once ``until(new state)`` is not zero: its state then stays as it is, and its
    ``y`` is zero. ``reverse`` starts at each example's own last step. With ``grid=d``, ``over``
    has ``d`` axes between the batch and the columns, and ``state`` is a tuple of the states one
    place back along each, which are ``initial`` past the border. ``flip`` reaches other corners.

    >>> import numpy as np, tectum
    >>> def double(x, times):
    ...     return scan(lambda state, _: (2 * state, None), x, steps=times)[0]
    >>> tectum.compile(double, "numpy")(np.array([[1.0], [3.0]]), 4).tolist()
    [[16.0], [48.0]]
    """
    axis = _axis_of(over, steps)
    if grid and (until is not None or axis is not SEQUENCE):
        raise TraceError("A scan of a grid takes over=, and neither steps= nor until=.")
    team = None if until is None else object()
    starts, nest = flatten(initial)
    states = [State(lift(start), axis, reverse=reverse, grid=grid, team=team) for start in starts]
    previous = tuple(
        unflatten(nest, [state.previous[along] for state in states]) for along in range(grid or 1)
    )
    result = step(previous if grid else previous[0], build.position(axis) if over is None else over)
    if not isinstance(result, tuple) or len(result) != 2 or flatten(result[0])[1] != nest:
        raise TraceError("A step returns (state, y), with the state nested like the initial one.")
    news, ys = [lift(new) for new in flatten(result[0])[0]], result[1]
    if until is not None:
        done = State(lift(0), axis, reverse=reverse, team=team)
        done.delays[0].attr.halts = True
        (was_done,) = done.previous
        news = [
            pointwise(Op.WHERE, was_done, state.previous[0], new)
            for state, new in zip(states, news, strict=True)
        ]
        done.close(pointwise(Op.WHERE, was_done, 1, until(unflatten(nest, news))))
        ys = map_leaves(lambda y: pointwise(Op.WHERE, was_done, 0, y), ys)
    finals = [
        build.last(state.close(new), reverse=reverse)
        for state, new in zip(states, news, strict=True)
    ]
    ys = map_leaves(lambda y: broadcast(lift(y), lift(y).shape._replace(axis=axis)), ys)
    return unflatten(nest, finals), ys


def _axis_of(over: Any, steps: int | Value | None) -> Axis:
    if (over is None) == (steps is None):
        raise TraceError("A scan takes either over= or steps=.")
    if over is not None:
        axis = common_axis(*map(lift, flatten(over)[0]))
        if not axis.has_steps:
            raise TraceError("over= takes sequences, of shape (batch, time, width).")
        return axis
    is_argument = isinstance(steps, Value) and steps.op is Op.INPUT and steps.shape == SCALAR
    if not is_argument and not isinstance(steps, int | np.integer):
        raise TraceError("steps= takes a whole number, or an argument of the compiled function.")
    return Axis("counted", 2, steps)
