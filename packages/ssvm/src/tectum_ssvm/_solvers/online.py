"""Solvers that step after each example and return an average. They give no gap.

Both keep a vector v, and u = Σ (t - 1) g over the steps g that were added to v at times t. The sum
of v over T times is then T v - u, so the average costs nothing where a step is zero.
"""

import math
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np

from tectum import Array, Scores
from tectum_ssvm._jit import calling_python, kernel
from tectum_ssvm._oracle import Kernels
from tectum_ssvm._planes import add, buffers, collect, dot, write_slope
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._solvers.solver import Bounds, Solver, State

_PATIENCE = 5


@dataclass(frozen=True)
class Subgradient(Solver):
    """Stochastic subgradient descent with steps of C n / t, averaged with weights t.

    A step stops where its example's plane reaches zero, which keeps the first ones, and a squared
    loss, from overshooting. The error falls as 1 / t, so the change over the latter half of the run
    estimates what is left; the run ends when that is within ``tol``.
    """

    @classmethod
    def obstacle(cls, problem: StructuredProblem) -> str:
        is_centred = problem.regulariser.centre is not None
        return super().obstacle(problem) or ("the penalty of partial_fit" if is_centred else "")

    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        bounds, oracle = Bounds(problem, state), problem.oracle
        examples, scratch = oracle.examples, np.zeros(oracle.size)
        if not epoch:
            # The weights are v / t. Given ones count as the outcome of an earlier pass.
            state["head_start"] = examples if problem.parameters.any() else 0
            state["v"], state["u"] = problem.parameters * examples, np.zeros(oracle.size)
            state["record"] = np.zeros(0)  # a list would be slow to copy after each epoch
            bounds.offer(problem.parameters, problem.survey(problem.parameters).objective)
        _calling_back[id(problem)] = problem
        v, u, head_start, record = state["v"], state["u"], state["head_start"], state["record"]
        while epoch < 2 * _PATIENCE or np.ptp(record[epoch // 2 :]) > problem.tol * record.min():
            order = np.random.default_rng((seed, epoch)).permutation(examples)
            times = epoch * examples, head_start
            oracle.run(_descend, order, times, problem.costs * examples, id(problem), v, u, scratch)
            epoch += 1
            steps = epoch * examples
            average = (steps * v - u) / (steps * (head_start + (steps + 1) / 2))
            objective = problem.survey(average).objective
            bounds.offer(average, objective)
            state["record"] = record = np.append(record, objective)
            yield {"objective": state["objective"]}


@dataclass(frozen=True)
class Perceptron(Solver):
    """The averaged perceptron (Collins 2002). It uses neither C nor the loss.

    It ends on a pass with no mistake, or when the share of examples that it gets wrong has fallen
    by no more than ``tol`` in five passes.
    """

    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        oracle, rates = problem.oracle, problem.costs / problem.costs.mean()
        if not epoch:
            state.update(v=problem.parameters.copy(), u=np.zeros(oracle.size), record=[])
        v, u, record = state["v"], state["u"], state["record"]
        while 0 not in record and _recent_gain(record) > problem.tol:
            order = np.random.default_rng((seed, epoch)).permutation(oracle.examples)
            mistakes = oracle.run(_correct, order, epoch * oracle.examples, rates, v, u)
            epoch += 1
            problem.parameters[...] = v - u / (epoch * oracle.examples)
            record.append(mistakes / oracle.examples)
            yield {"mistakes": record[-1]}


def _recent_gain(record: list[float]) -> float:
    return min(record[:-_PATIENCE]) - min(record) if len(record) > _PATIENCE else math.inf


_calling_back: weakref.WeakValueDictionary[int, StructuredProblem] = weakref.WeakValueDictionary()


def _gradient_in_python(key: int, violation: float) -> float:
    return float(_calling_back[key].loss.gradient(np.asarray(violation)))


@calling_python
def _loss_gradient(key: int, violation: float) -> float:
    with numba.objmode(gradient="float64"):
        gradient = _gradient_in_python(key, violation)
    return gradient  # noqa: RET504  (numba cannot return from inside the block)


@kernel
def _descend(
    kernels: Kernels,
    order: Array,
    times: tuple[int, int],
    rates: Array,
    key: int,
    v: Array,
    u: Array,
    scratch: Array,
) -> None:
    done, head_start = times
    indices, values = buffers(kernels)
    code = np.empty(kernels.longest_code, np.int32)
    for example in order:
        t = float(head_start + done + 1)
        length, loss = kernels.search(kernels.search_data, example, v, t, code)
        count = write_slope(kernels, example, code[:length], loss, indices, values)
        violation = loss - dot(v, indices, values, count) / t
        if violation > 0:
            add(scratch, 1.0, indices, values, count)
            count, norm = collect(scratch, indices, values, count)
            if norm > 0:
                step = min(rates[example] * _loss_gradient(key, violation), t * violation / norm)
                add(v, step, indices, values, count)
                add(u, step * done, indices, values, count)
        done += 1


@kernel
def _correct(kernels: Kernels, order: Array, done: int, rates: Array, v: Array, u: Array) -> int:
    indices, values = buffers(kernels)
    code, mistakes = np.empty(kernels.longest_code, np.int32), 0
    for example in order:
        length, loss = kernels.search(kernels.search_data, example, v, 0.0, code)
        if loss > 0 and rates[example] > 0:
            count = kernels.difference(kernels.data, example, code[:length], indices, values)
            add(v, rates[example], indices, values, count)
            add(u, rates[example] * done, indices, values, count)
            mistakes += 1
        done += 1
    return mistakes
