"""The quadratic programs of the cutting-plane solvers, which piqp solves."""

from typing import Any, NamedTuple

import numpy as np
import piqp  # type: ignore[import-untyped]
import scipy.sparse as sp

from tectum import Array, DivergenceError, SpecError, require_memory
from tectum_ssvm._regulariser import Regulariser, inner

_NEGLIGIBLE = 1e-7


class Planes(NamedTuple):
    """Planes offset - slope·w in groups. Each group costs its C times a loss of its highest."""

    slopes: sp.csr_array
    offsets: Array
    groups: Array
    """The group of each plane, counted from 0."""
    costs: Array
    """The C of each group."""
    steepest: float = 1.0
    width: float = 0.0
    """With ``steepest``, the shape of the loss, as in ``QuadraticSurrogate``."""


class Solution(NamedTuple):
    masses: Array
    """The dual variable of each plane, as a share of its group's C."""
    weights: Array
    least: float
    """A lower bound on the penalty less pull·w, where the planes have added to the pull."""


def gram(regulariser: Regulariser, slopes: sp.csr_array, others: sp.csr_array) -> Array:
    """The products of slopes with others, through the inverse of the regularisation matrix."""
    if regulariser.matrix is None and others.shape[0] > 1:
        return (slopes @ others.T).toarray()
    return slopes @ regulariser.solve(others.T.toarray())


def solve(
    regulariser: Regulariser, planes: Planes, pull: Array, products: Array | None = None
) -> Solution:
    """Minimise the penalty, less pull·w, plus the cost of the planes.

    ``products`` is the Gram matrix of the slopes, if that is known. The bound is worked out from
    the dual variables alone, so it holds however roughly they were found.
    """
    free, _ = regulariser.displaced(pull)
    if regulariser.is_constrained:
        masses, weights, push, price = _in_the_weights(regulariser, planes, free)
        pull = pull + push
    else:
        count = len(planes.offsets)
        job, advice = f"A quadratic program over {count:,} planes", "Lower block, or use bcfw."
        require_memory(6 * 8 * count**2, job, advice)
        if products is None:
            products = gram(regulariser, planes.slopes, planes.slopes)
        masses, weights, price = _in_the_masses(planes, products, free), None, 0.0
    # An interior-point method leaves a trace of mass on every plane.
    masses = np.where(masses > _NEGLIGIBLE * masses.max(initial=0), masses, 0.0)
    excess = np.bincount(planes.groups, masses) / planes.steepest
    masses /= np.maximum(excess, 1)[planes.groups]
    pull = pull + planes.slopes.T @ (masses * planes.costs[planes.groups])
    unconstrained, least = regulariser.displaced(pull)
    return Solution(masses, unconstrained if weights is None else weights, least + price)


def nearest_allowed(regulariser: Regulariser, weights: Array) -> Array:
    if regulariser.allows(weights):
        return weights
    none = Planes(sp.csr_array((0, len(weights))), np.zeros(0), np.zeros(0, int), np.zeros(0))
    return _in_the_weights(regulariser, none, weights)[1]


def _in_the_masses(planes: Planes, products: Array, free: Array) -> Array:
    costs = planes.costs[planes.groups]
    if not len(costs):
        return np.zeros(0)
    members = (planes.groups == np.arange(len(planes.costs))[:, None]).astype(float)
    shares = costs / costs.max()
    hessian = (products * costs + planes.width * (members.T @ members)) * shares[:, None]
    limits = {"G": np.asfortranarray(members), "h_u": np.full(len(members), planes.steepest)}
    result = _run(
        piqp.DenseSolver(),
        P=np.asfortranarray(hessian),
        c=(planes.slopes @ free - planes.offsets) * shares,
        x_l=np.zeros(len(costs)),
        **(limits if np.isfinite(planes.steepest) else {}),
    )
    return result.x


def _in_the_weights(
    regulariser: Regulariser, planes: Planes, free: Array
) -> tuple[Array, Array, Array, float]:
    """The masses and weights, and the constraints' terms in the pull and in the dual objective.

    A group's slack is the sum of a part that costs in proportion and a part that costs its square.
    """
    size, count = regulariser.size, len(planes.offsets)
    members = sp.csr_array(
        (np.ones(count), (np.arange(count), planes.groups)), (count, len(planes.costs))
    )
    none, parts = np.zeros(len(planes.costs)), []
    if np.isfinite(planes.steepest):
        parts.append((none, planes.costs * planes.steepest))
    if planes.width:
        parts.append((planes.costs / planes.width, none))
    squared, linear = map(np.concatenate, zip(*parts, strict=True))

    def widened(matrix: Any) -> Any:
        return sp.hstack([matrix, sp.csr_array((matrix.shape[0], len(linear)))])

    metric = sp.eye_array(size) if regulariser.matrix is None else regulariser.matrix
    (below, limits), (fixed, targets) = regulariser.inequalities, regulariser.equalities
    cuts = -sp.hstack([planes.slopes, *[members] * len(parts)])
    result = _run(
        piqp.SparseSolver(),
        P=sp.csc_matrix(sp.block_diag([metric, sp.diags_array(squared)])),
        c=np.concatenate([-(metric @ free), linear]),
        A=sp.csc_matrix(widened(fixed)),
        b=targets,
        G=sp.csc_matrix(sp.vstack([cuts, widened(below)])),
        h_u=np.concatenate([-planes.offsets, limits]),
        x_l=np.concatenate([regulariser.lower, np.zeros(len(linear))]),
        x_u=np.concatenate([regulariser.upper, np.full(len(linear), np.inf)]),
    )
    weights = regulariser.clip(result.x[:size])
    if not count and not regulariser.allows(weights):
        raise SpecError("No weights meet all the constraints. Look for two that contradict.")
    prices = np.maximum(result.z_u[count:], 0)
    push = -(below.T @ prices) - fixed.T @ result.y
    price = -inner(prices, limits) - inner(result.y, targets)
    for sign, bound, found in (
        (1, regulariser.lower, result.z_bl),
        (-1, regulariser.upper, result.z_bu),
    ):
        held = np.flatnonzero(np.isfinite(bound))
        force = sign * np.maximum(found[held], 0)
        push[held] += force
        price += inner(force, bound[held])
    return result.z_u[:count] / planes.costs[planes.groups], weights, push, price


class _Result(NamedTuple):
    x: Array
    y: Array
    z_u: Array
    z_bl: Array
    z_bu: Array


def _run(solver: Any, **program: Any) -> _Result:
    solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = 1e-10
    solver.setup(**program)
    status = solver.solve()
    result = _Result(*(np.array(getattr(solver.result, name)) for name in _Result._fields))
    if not np.isfinite(result.x).all():
        raise DivergenceError(f"piqp failed with {status.name}. Scale the features, or lower C.")
    return result
