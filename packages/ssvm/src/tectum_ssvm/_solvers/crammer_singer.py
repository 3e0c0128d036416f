"""Exact block steps for the multiclass machine."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tectum import Array, Scores
from tectum_ssvm._intrinsics import prefetch
from tectum_ssvm._jit import kernel, leaf
from tectum_ssvm._oracle import Labellings, with_room
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._solvers.label_weights import (
    Examples,
    add_row,
    announce,
    curvatures,
    score_all,
    score_some,
)
from tectum_ssvm._solvers.solver import Bounds, Solver, State
from tectum_ssvm._solvers.working_set import WorkingSet
from tectum_ssvm._structures.multiclass import Choice, is_choice
from tectum_ssvm._structures.rows import Rows
from tectum_ssvm._surrogates import Hinge
from tectum_ssvm._threads import in_chunks

_NEAR = 0.1
"""A label this close below the highest, in units of the task loss, may soon come into play."""
_OF_FULL_GAP, _OF_TOLERANCE = 0.05, 0.25
"""The short passes end once their gap is this share of the full pass's, or of what is allowed."""
_MOST_SHORT_WORK = 8
"""In full passes."""


class _Task(NamedTuple):
    examples: Examples
    truth: Array
    losses: Array
    """Of each ``[true, guess]``."""
    costs: Array
    curvatures: Array


class _Lists(NamedTuple):
    """Some labels for each example, with masses that add up to 1."""

    spans: Array
    labels: Array
    masses: Array


@dataclass(frozen=True)
class CrammerSinger(Solver):
    """Dual coordinate ascent for ``multiclass_svm`` under the hinge (Keerthi et al. 2008).

    All labels of an example share its features, so its best masses are a projection on the simplex.
    An epoch is a pass over all labels, and then short passes over those that are in play.
    """

    losses = Hinge

    @classmethod
    def obstacle(cls, problem: StructuredProblem) -> str:
        if not is_choice(problem.oracle):
            return "an output that is more than one label"
        return "slack rescaling" if problem.oracle.slack else super().obstacle(problem)

    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        bounds, task = Bounds(problem, state), _task_of(problem)
        planes = WorkingSet.restore(state) if epoch else WorkingSet.first(problem)
        if not epoch and problem.parameters.any():
            bounds.offer(problem.parameters, _objective(problem, task, problem.parameters))
        weights, _ = problem.regulariser.displaced(planes.pull(problem))
        while not bounds.are_close:
            epoch += 1
            allowed = problem.tol * state.get("dual", 0.0)
            table = task.examples.table_of(weights, len(task.losses))
            planes = _epoch(task, planes, table, allowed, np.random.default_rng((seed, epoch)))
            # Made afresh from the dual, the weights carry no drift and need not be saved.
            weights, least = problem.regulariser.displaced(planes.pull(problem))
            bounds.raise_floor(planes.gain(problem) + least)
            bounds.offer(weights, _objective(problem, task, weights))
            planes.store(state)
            yield bounds.scores()


def _task_of(problem: StructuredProblem) -> _Task:
    rows, choice = Rows(*problem.oracle.data[:4]), Choice(*problem.oracle.data[4:])
    features = problem.oracle.size // len(choice.costs) - 1
    examples, bends = Examples.of(rows, features), curvatures(rows, features, problem.costs)
    return _Task(examples, choice.truth, choice.costs, problem.costs, bends)


def _objective(problem: StructuredProblem, task: _Task, weights: Array) -> float:
    search = functools.partial(_violations, task, task.examples.table_of(weights, len(task.losses)))
    return problem.objective(
        weights, np.concatenate(in_chunks(search, len(task.truth), least=2000))
    )


def _epoch(
    task: _Task, planes: WorkingSet, table: Array, allowed: float, random: np.random.Generator
) -> WorkingSet:
    ends = np.searchsorted(planes.rows, np.arange(len(task.truth) + 1))
    order = random.permutation(np.flatnonzero(task.costs))
    *arrays, gap = _full_pass(task, ends, planes.labellings.codes, planes.masses, order, table)
    lists, enough = _Lists(*arrays), max(_OF_FULL_GAP * gap, _OF_TOLERANCE * allowed)
    sizes = lists.spans[:, 1] - lists.spans[:, 0]
    in_play, visits = order[sizes[order] > 1], _MOST_SHORT_WORK * len(order)
    while len(in_play) and gap > enough and visits > 0:
        visits -= len(in_play)
        in_play, gap = _short_pass(task, lists, random.permutation(in_play), table)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    places = np.arange(len(rows)) + (lists.spans[:, 1] - sizes.cumsum())[rows]
    is_kept = (lists.masses[places] > 0) & (lists.labels[places] != task.truth[rows])
    rows, places = rows[is_kept], places[is_kept]
    labels = lists.labels[places]
    found = Labellings(labels, np.arange(len(rows) + 1), task.losses[task.truth[rows], labels])
    return WorkingSet(rows, found, lists.masses[places], np.zeros(len(rows), np.int32))


@kernel
def _violations(task: _Task, table: Array, start: int, stop: int) -> Array:
    scores, violations = np.empty(len(task.losses)), np.zeros(stop - start)
    for example in range(start, stop):
        true, highest = task.truth[example], -np.inf
        score_all(task.examples, example, table, scores)
        for label in range(len(scores)):
            highest = max(highest, scores[label] + task.losses[true, label])
        violations[example - start] = highest - scores[true]
    return violations


@kernel
def _full_pass(
    task: _Task, ends: Array, wrong: Array, held: Array, order: Array, table: Array
) -> tuple[Array, Array, Array, float]:
    """Step on all labels of each example, and list those that end with mass or near it."""
    width, used, gap = len(task.losses), 0, 0.0
    scores, before = np.empty(width), np.zeros(width)
    heights, moves = np.empty(width), np.empty(width)
    spans = np.zeros((len(task.truth), 2), np.int64)
    labels, masses = np.empty(2 * len(order), np.int32), np.empty(2 * len(order))
    for turn, example in enumerate(order):
        _look_ahead(task, order, turn, ends)
        true = task.truth[example]
        before[true] = 1.0
        for plane in range(ends[example], ends[example + 1]):
            before[wrong[plane]] += held[plane]
            before[true] -= held[plane]
        score_all(task.examples, example, table, scores)
        highest = -np.inf
        for label in range(width):
            scores[label] += task.losses[true, label]
            highest = max(highest, scores[label])
        if used + width > len(labels):
            labels, masses = with_room(labels, used, width), with_room(masses, used, width)
        size, lowest = 0, highest - task.curvatures[example] - _NEAR
        for label in range(width):
            if scores[label] >= lowest or before[label]:
                labels[used + size], masses[used + size] = label, before[label]
                heights[size], before[label] = scores[label], 0.0
                size += 1
        start = spans[example, 0] = used
        if size > 1:
            gap += _step(task, example, labels, masses, (start, size), heights, moves, table)
        level = heights[_heaviest(masses, start, size)[0]] - _NEAR
        for place in range(size):
            if masses[start + place] > 0 or heights[place] > level:
                labels[used], masses[used] = labels[start + place], masses[start + place]
                used += 1
        spans[example, 1] = used
    return spans, labels, masses, gap


@kernel
def _short_pass(task: _Task, lists: _Lists, order: Array, table: Array) -> tuple[Array, float]:
    """Step on each example's list. Returns those not yet settled on one label, and the gap."""
    spans, labels, masses = lists
    heights, moves = np.empty(len(task.losses)), np.empty(len(task.losses))
    left, gap = 0, 0.0
    for turn, example in enumerate(order):
        _look_ahead(task, order, turn, spans)
        start, size = spans[example, 0], spans[example, 1] - spans[example, 0]
        _measure(task, example, labels, (start, size), heights, table)
        own_gap = _step(task, example, labels, masses, (start, size), heights, moves, table)
        gap += own_gap
        if own_gap > 0 or _heaviest(masses, start, size)[1] < 1:
            order[left] = example
            left += 1
    return order[:left], gap


@leaf
def _look_ahead(task: _Task, order: Array, turn: int, places: Array) -> None:
    """``places`` has a row for each example too."""
    soon = announce(task.examples, order, turn)
    prefetch(task.truth, soon)
    prefetch(task.curvatures, soon)
    prefetch(task.costs, soon)
    prefetch(places, soon * (places.strides[0] // places.itemsize))


@leaf
def _measure(
    task: _Task, example: int, labels: Array, span: tuple[int, int], heights: Array, table: Array
) -> None:
    own = labels[span[0] : span[0] + span[1]]
    score_some(task.examples, example, table, own, heights)
    for place in range(len(own)):
        heights[place] += task.losses[task.truth[example], own[place]]


@leaf
def _heaviest(masses: Array, start: int, size: int) -> tuple[int, float]:
    best = 0
    for place in range(size):
        if masses[start + place] > masses[start + best]:
            best = place
    return best, masses[start + best]


@leaf
def _step(
    task: _Task,
    example: int,
    labels: Array,
    masses: Array,
    span: tuple[int, int],
    heights: Array,
    moves: Array,
    table: Array,
) -> float:
    """Give some labels their best masses, and update the table and the heights. Returns the gap."""
    (start, size), cost, curvature = span, task.costs[example], task.curvatures[example]
    highest, gap = -np.inf, 0.0
    for place in range(size):
        highest = max(highest, heights[place])
    for place in range(size):
        gap += masses[start + place] * (highest - heights[place])
        moves[place] = masses[start + place] + (heights[place] - highest) / curvature
    if gap <= 0:
        return 0.0
    threshold = _simplex_threshold(moves, size)
    for place in range(size):
        mass = max(moves[place] - threshold, 0.0)
        move = mass - masses[start + place]
        if move != 0:
            masses[start + place] = mass
            heights[place] -= curvature * move
            add_row(task.examples, example, table, labels[start + place], -cost * move)
    return cost * gap


@leaf
def _simplex_threshold(values: Array, size: int) -> float:
    """What to take off the values so that the positive ones add up to 1 (Michelot 1986)."""
    threshold, count = -np.inf, size + 1
    for place in range(size):
        threshold = max(threshold, values[place] - 1)
    while True:
        total, above = 0.0, 0
        for place in range(size):
            if values[place] > threshold:
                total, above = total + values[place], above + 1
        if above >= count:
            return threshold
        threshold, count = (total - 1) / above, above
