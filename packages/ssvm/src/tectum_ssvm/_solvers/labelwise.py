"""Labels that no edge joins are separate machines, which threads can train apart."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tectum import Array, Scores, require_memory
from tectum_ssvm._jit import kernel, leaf
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._solvers.label_weights import Examples, add_row, announce, curvatures, score_one
from tectum_ssvm._solvers.solver import Bounds, Solver, State
from tectum_ssvm._structures.multilabel import LabelSet, has_independent_labels
from tectum_ssvm._structures.rows import Rows
from tectum_ssvm._surrogates import Hinge
from tectum_ssvm._threads import in_chunks

_NEAR = 0.2
"""An example this close to the margin may soon cross it."""
_OF_FULL_GAP, _OF_TOLERANCE = 0.02, 0.1
"""A label's passes end once their gap is this share of the first one's, or of what is allowed."""
_MOST_WORK = 8
"""In full passes."""


class _Task(NamedTuple):
    examples: Examples
    answers: Array
    """``(labels, examples)``: 2 for yes and -2 for no, as a label's score counts both ways."""
    costs: Array
    curvatures: Array


@dataclass(frozen=True)
class Labelwise(Solver):
    """Dual coordinate ascent for ``multilabel_svm`` without edges (Hsieh et al. 2008).

    An epoch is, for each label, a pass over all examples and then passes over those in play.
    """

    losses = Hinge

    @classmethod
    def obstacle(cls, problem: StructuredProblem) -> str:
        if not has_independent_labels(problem.oracle):
            return "an output other than independent yes-or-no labels"
        return super().obstacle(problem)

    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        bounds, task = Bounds(problem, state), _task_of(problem)
        earlier = problem.earlier.state if problem.earlier and not epoch else state
        masses = state["masses"] = np.array(earlier.get("masses", np.zeros(task.answers.shape)))
        if not epoch and problem.parameters.any():
            bounds.offer(problem.parameters, _objective(problem, task, problem.parameters))
        weights, _ = problem.regulariser.displaced(_pull(problem, task, masses))
        while not bounds.are_close:
            epoch += 1
            allowed = _OF_TOLERANCE * problem.tol * state.get("dual", 0.0) / len(masses)
            draws = np.random.default_rng((seed, epoch)).random(len(task.costs))
            _each_label(_improve, task, _tables(task, weights), masses, draws, allowed)
            # Made afresh from the dual, the weights carry no drift and need not be saved.
            weights, least = problem.regulariser.displaced(_pull(problem, task, masses))
            bounds.raise_floor(float((masses.sum(axis=0) * task.costs).sum()) + least)
            bounds.offer(weights, _objective(problem, task, weights))
            yield bounds.scores()


def _task_of(problem: StructuredProblem) -> _Task:
    rows, truth = Rows(*problem.oracle.data[:4]), LabelSet(*problem.oracle.data[4:]).truth
    job = f"Training {truth.shape[1]:,} labels on {len(truth):,} examples"
    require_memory(3 * 8 * truth.size, job, "Use fewer.")  # the masses, and the fit loop's copies
    features = problem.oracle.size // truth.shape[1] - 1
    examples, bends = Examples.of(rows, features), curvatures(rows, features, 4 * problem.costs)
    answers = np.ascontiguousarray(4 * truth.T - 2, np.int8)
    return _Task(examples, answers, problem.costs, bends)


def _each_label(loop: Callable[..., Any], task: _Task, *arguments: object) -> list[Any]:
    return in_chunks(functools.partial(loop, task, *arguments), len(task.answers), least=1)


def _tables(task: _Task, weights: Array) -> Array:
    """A table of its own for each label, so that no two threads share a cache line."""
    columns = weights.reshape(-1, len(task.answers)).T
    return np.array([task.examples.table_of(column, 1) for column in columns])


def _pull(problem: StructuredProblem, task: _Task, masses: Array) -> Array:
    tables = _tables(task, np.zeros(problem.oracle.size))
    _each_label(_add_pulls, task, tables, masses)
    return tables.reshape(len(masses), -1)[:, : problem.oracle.size // len(masses)].T.ravel()


def _objective(problem: StructuredProblem, task: _Task, weights: Array) -> float:
    risks = np.concatenate(_each_label(_risks, task, _tables(task, weights)))
    return problem.regulariser.value(weights) + float(risks.sum())


@kernel
def _add_pulls(task: _Task, tables: Array, masses: Array, start: int, stop: int) -> None:
    for label in range(start, stop):
        table = tables[label]
        for example in range(len(task.costs)):
            if masses[label, example]:
                factor = masses[label, example] * task.costs[example] * task.answers[label, example]
                add_row(task.examples, example, table, 0, factor)


@kernel
def _risks(task: _Task, tables: Array, start: int, stop: int) -> Array:
    risks = np.zeros(stop - start)
    for label in range(start, stop):
        table, risk = tables[label], 0.0
        for example in range(len(task.costs)):
            risk += task.costs[example] * max(_violation(task, label, example, table), 0.0)
        risks[label - start] = risk
    return risks


@kernel
def _improve(
    task: _Task, tables: Array, masses: Array, draws: Array, allowed: float, start: int, stop: int
) -> None:
    for label in range(start, stop):
        order = np.flatnonzero(task.costs)
        left, gap = _pass(task, label, order, draws, masses[label], tables[label])
        enough, visits = max(_OF_FULL_GAP * gap, allowed), _MOST_WORK * len(order)
        while left and gap > enough and visits > 0:
            visits -= left
            left, gap = _pass(task, label, order[:left], draws, masses[label], tables[label])


@leaf
def _pass(
    task: _Task, label: int, order: Array, draws: Array, masses: Array, table: Array
) -> tuple[int, float]:
    """Step on these examples, and move those still in play to the front. Returns their number."""
    for place in range(len(order)):
        other = int(draws[place] * (place + 1))
        order[place], order[other] = order[other], order[place]
    left, gap = 0, 0.0
    for turn in range(len(order)):
        announce(task.examples, order, turn)
        example = order[turn]
        violation, old = _violation(task, label, example, table), masses[example]
        gap += task.costs[example] * (max(violation, 0.0) - old * violation)
        new = masses[example] = min(max(old + violation / task.curvatures[example], 0.0), 1.0)
        if new != old:
            factor = (new - old) * task.costs[example] * task.answers[label, example]
            add_row(task.examples, example, table, 0, factor)
        if new != old or abs(violation) < _NEAR:
            order[left] = example
            left += 1
    return left, gap


@leaf
def _violation(task: _Task, label: int, example: int, table: Array) -> float:
    return float(1 - task.answers[label, example] * score_one(task.examples, example, table, 0))
