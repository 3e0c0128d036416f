"""The compiled loop of block-coordinate Frank-Wolfe: pairwise steps, an example at a time."""

from typing import Any, NamedTuple, cast

import numpy as np

from tectum import Array, require_memory
from tectum_ssvm._jit import kernel, leaf
from tectum_ssvm._oracle import Kernels, Labellings, with_room
from tectum_ssvm._planes import add, collect, dot
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._solvers.working_set import WorkingSet
from tectum_ssvm._surrogates import QuadraticSurrogate

_NONE = -1
_ROUNDING = 1e-12
_PATIENCE = 1
"""How many visits in a row a plane may end with no mass, and still be kept."""


class _Lists(NamedTuple):
    """A linked list of planes for each example, with room for more."""

    first: Array
    following: Array
    rows: Array
    offsets: Array
    losses: Array
    masses: Array
    idle: Array


class _Block(NamedTuple):
    """One example's planes, side by side. The first is the truth's, which has no slope."""

    planes: Array
    spans: Array
    losses: Array
    masses: Array
    heights: Array


class Sweeper:
    """Holds a working set through some passes, which update ``weights`` in place."""

    def __init__(
        self,
        problem: StructuredProblem,
        planes: WorkingSet,
        passes: int,
        weights: Array,
        scratch: Array,
    ) -> None:
        self._problem, self._weights, self._scratch = problem, weights, scratch
        examples, self._count = problem.oracle.examples, len(planes.rows)
        self.gaps = np.zeros(examples)
        """Each example's part of the duality gap, as far as its last visit showed."""
        is_first = np.diff(planes.rows, prepend=_NONE) > 0
        first = np.full(examples, _NONE)
        first[planes.rows[is_first]] = np.flatnonzero(is_first)
        following = np.where(np.roll(is_first, -1), _NONE, np.arange(1, self._count + 1))
        self._codes, offsets, losses = planes.labellings
        columns = following, planes.rows, offsets, losses, planes.masses, planes.idle
        # Each pass may add a plane for every example, and the codes double when they are full.
        size = 2 * self._codes.nbytes + 8 * len(columns) * (self._count + passes * examples)
        require_memory(size, "The cache of planes", "Use the trainer subgradient, which has none.")
        self._lists = _Lists(first, *(np.pad(one, (0, passes * examples)) for one in columns))

    def visit(self, order: Array, enough: Array) -> None:
        """Step on each example in turn, after a search unless its planes show a gap of enough."""
        oracle, loss = self._problem.oracle, cast(QuadraticSurrogate, self._problem.loss)
        self._codes, self._count = oracle.run(
            _sweep,
            self._lists,
            self._codes,
            self._count,
            order,
            enough,
            self._problem.costs,
            (float(loss.steepest), float(loss.width)),
            self.gaps,
            self._weights,
            self._scratch,
        )

    def planes(self) -> WorkingSet:
        lists = self._lists
        kept = np.flatnonzero(lists.idle[: self._count] <= _PATIENCE)
        labellings = Labellings(self._codes, lists.offsets, lists.losses)
        grown = WorkingSet(lists.rows, labellings, lists.masses, lists.idle)
        return grown.take(kept[np.argsort(lists.rows[kept], kind="stable")])


@kernel
def _sweep(
    kernels: Kernels,
    lists: _Lists,
    codes: Array,
    count: int,
    order: Array,
    enough: Array,
    costs: Array,
    shape: tuple[float, float],
    gaps: Array,
    weights: Array,
    scratch: Array,
) -> tuple[Array, int]:
    room = len(lists.rows) + 1
    planes, spans = np.empty(room, np.int64), np.empty((room, 2), np.int64)
    block = _Block(planes, spans, np.empty(room), np.empty(room), np.empty(room))
    indices = np.empty(2 * kernels.longest_difference, np.int64)
    values = np.empty(len(indices))
    pairs = indices, values
    one = np.int64(1).item()  # a literal 1 would compile each helper twice
    for example in order:
        cost, size, plane = costs[example], one, lists.first[example]
        while plane != _NONE:
            _take_out(lists, plane, block, size)
            size, plane = size + 1, lists.following[plane]
        _measure(kernels, kernels.leads, example, weights, codes, block, (one, size), pairs)
        if cost * _gap(block, size, shape) < enough[example]:
            start = lists.offsets[count]
            codes = with_room(codes, start, kernels.longest_code)
            code = codes[start : start + kernels.longest_code]
            length, loss = kernels.search(kernels.search_data, example, weights, 1.0, code)
            lists.rows[count], lists.losses[count] = example, loss
            lists.offsets[count + 1] = start + length
            _take_out(lists, count, block, size)
            _measure(
                kernels, kernels.leads, example, weights, codes, block, (size, size + 1), pairs
            )
            if block.heights[size] > _highest(block, size):
                size, count = size + 1, count + 1
        gaps[example] = max(cost * _gap(block, size, shape), 0.0)

        high, low = _pair(block, size, shape)
        rise = block.heights[high] - block.heights[low]
        if rise > 0:
            used = one - 1
            for place, sign in (high, 1.0), (low, -1.0):
                if place:
                    code, start = codes[spans[place, 0] : spans[place, 1]], used
                    used += kernels.difference(
                        kernels.data, example, code, indices[start:], values[start:]
                    )
                    factor = sign * block.losses[place] if kernels.slack else sign
                    add(scratch, factor, indices[start:], values[start:], used - start)
            used, norm = collect(scratch, indices, values, used)
            curvature = cost * norm + (shape[1] if high == 0 or low == 0 else 0.0)
            moved = block.masses[low] if rise >= block.masses[low] * curvature else rise / curvature
            block.masses[high] += moved
            block.masses[low] -= moved
            add(weights, cost * moved, indices, values, used)
        _put_back(lists, example, block, size)
    return codes, count


@leaf
def _take_out(lists: _Lists, plane: int, block: _Block, place: int) -> None:
    block.planes[place] = plane
    block.spans[place, 0], block.spans[place, 1] = lists.offsets[plane], lists.offsets[plane + 1]
    block.losses[place], block.masses[place] = lists.losses[plane], lists.masses[plane]


@kernel
def _measure(
    kernels: Kernels,
    leads: Any,
    example: int,
    weights: Array,
    codes: Array,
    block: _Block,
    places: tuple[int, int],
    pairs: tuple[Array, Array],
) -> None:
    """Find the heights of some planes. numba drops a branch only for an argument that is None."""
    (start, stop), (indices, values), heights = places, pairs, block.heights
    if leads is None:
        for place in range(start, stop):
            code = codes[block.spans[place, 0] : block.spans[place, 1]]
            used = kernels.difference(kernels.data, example, code, indices, values)
            heights[place] = dot(weights, indices, values, used)
    elif stop > start:
        leads(kernels.data, example, weights, codes, block.spans[start:stop], heights[start:stop])
    for place in range(start, stop):
        loss = block.losses[place]
        heights[place] = loss - heights[place] * (loss if kernels.slack else 1.0)


@leaf
def _highest(block: _Block, size: int) -> float:
    height = 0.0
    for place in range(1, size):
        height = max(height, block.heights[place])
    return height


@leaf
def _gap(block: _Block, size: int, shape: tuple[float, float]) -> float:
    """The example's share of the duality gap, over its C, were these all of its planes."""
    steepest, width = shape
    total = held = 0.0
    for place in range(1, size):
        total += block.masses[place]
        held += block.masses[place] * block.heights[place]
    height = _highest(block, size)
    slope = min(height / width, steepest) if width else steepest
    return slope * height - held + width * (total * total - slope * slope) / 2


@leaf
def _pair(block: _Block, size: int, shape: tuple[float, float]) -> tuple[int, int]:
    """The highest plane, and the lowest that has any mass to give it."""
    steepest, width = shape
    heights, masses = block.heights, block.masses
    total = 0.0
    for place in range(1, size):
        total += masses[place]
    # A rounded loss charges for mass that leaves the truth, as though the truth's plane rose.
    heights[0] = width * total
    masses[0] = steepest - total if steepest - total > _ROUNDING else 0.0
    high, low = 0, _NONE
    for place in range(size):
        if heights[place] > heights[high]:
            high = place
        if masses[place] > 0 and (low == _NONE or heights[place] < heights[low]):
            low = place
    return high, low


@leaf
def _put_back(lists: _Lists, example: int, block: _Block, size: int) -> None:
    following = _NONE
    for place in range(size - 1, 0, -1):
        plane = block.planes[place]
        lists.masses[plane] = block.masses[place]
        lists.idle[plane] = 0 if block.masses[place] else lists.idle[plane] + 1
        if lists.idle[plane] <= _PATIENCE:
            lists.following[plane], following = following, plane
    lists.first[example] = following
