"""The penalty on the weights, and the constraints on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from tectum import Array, SpecError

_FEASIBLE = 1e-7


@dataclass(frozen=True, eq=False, kw_only=True)
class Constraints:
    """Linear constraints on the weights w. The matrices may be dense or sparse."""

    inequalities: tuple[Any, Any] | None = None
    """``(A, a)``, for A w ≤ a."""
    equalities: tuple[Any, Any] | None = None
    """``(B, b)``, for B w = b."""
    lower: Any = -np.inf
    """One bound for all the weights, or one for each."""
    upper: Any = np.inf


class Regulariser:
    """(w - centre)·R (w - centre) / 2, over the weights that meet some constraints."""

    def __init__(
        self,
        size: int,
        matrix: Any = None,
        constraints: Constraints | None = None,
        centre: Array | None = None,
    ) -> None:
        self.size, self.centre = size, centre
        self.matrix = None if matrix is None else _square(matrix, size)
        self.solve: Callable[[Array], Array] = (
            np.asarray if self.matrix is None else _inverse(self.matrix)
        )
        """Multiplies by the inverse of R."""
        self.is_constrained = constraints is not None
        given = constraints or Constraints()
        self.inequalities = _system("inequalities", given.inequalities, size)
        self.equalities = _system("equalities", given.equalities, size)
        self.lower = _each("lower", given.lower, size)
        self.upper = _each("upper", given.upper, size)

    def value(self, weights: Array) -> float:
        step = weights if self.centre is None else weights - self.centre
        return inner(step, step if self.matrix is None else self.matrix @ step) / 2

    def clip(self, weights: Array) -> Array:
        """Undo any rounding past the bounds."""
        return np.clip(weights, self.lower, self.upper) if self.is_constrained else weights

    def displaced(self, pull: Array) -> tuple[Array, float]:
        """Where the penalty less pull·w is least, with no constraint, and its value there."""
        step = self.solve(pull)
        least = -inner(pull, step) / 2
        if self.centre is None:
            return step, least
        return self.centre + step, least - inner(pull, self.centre)

    def allows(self, weights: Array) -> bool:
        if not self.is_constrained:
            return True
        (below, limits), (fixed, targets) = self.inequalities, self.equalities
        excess = (
            (below @ weights - limits) / (1 + abs(below) @ abs(weights)),
            abs(fixed @ weights - targets) / (1 + abs(fixed) @ abs(weights)),
        )
        within = (self.lower <= weights) & (weights <= self.upper)
        return bool(within.all() and all((part <= _FEASIBLE).all() for part in excess))

    def arrays(self) -> list[Array]:
        """All that defines it."""
        found = [] if self.centre is None else [self.centre]
        matrices = [] if self.matrix is None else [self.matrix]
        if self.is_constrained:
            found += [self.lower, self.upper, self.inequalities[1], self.equalities[1]]
            matrices += [self.inequalities[0], self.equalities[0]]
        return found + [part for one in matrices for part in (one.data, one.indices, one.indptr)]


def inner(first: Array, second: Array) -> float:
    """A dot product whose rounding, unlike BLAS's, does not depend on the number of threads."""
    return float(np.einsum("i,i", first, second))


def _square(given: Any, size: int) -> Any:
    is_diagonal = np.ndim(given) == 1
    matrix = sp.csc_array(sp.diags_array(np.asarray(given, float)) if is_diagonal else given)
    if matrix.shape != (size, size):
        raise SpecError(
            f"The regularisation matrix must be {size} x {size}, or a diagonal of that length. "
            f"Its shape is {np.shape(given)}."
        )
    return matrix.astype(float)


def _inverse(matrix: Any) -> Callable[[Array], Array]:
    refusal = SpecError("The regularisation matrix must be symmetric and positive definite.")
    if not abs(matrix - matrix.T).max() <= 1e-12 * abs(matrix).max():
        raise refusal
    try:
        factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0)
    except RuntimeError as error:
        raise refusal from error
    # With every pivot on the diagonal, the pivots have the signs of the eigenvalues.
    if (factors.perm_r != factors.perm_c).any() or (factors.U.diagonal() <= 0).any():
        raise refusal
    return factors.solve


def _system(name: str, given: tuple[Any, Any] | None, size: int) -> tuple[Any, Array]:
    if given is None:
        return sp.csr_array((0, size)), np.zeros(0)
    matrix, limits = sp.csr_array(given[0], dtype=float), np.atleast_1d(given[1]).astype(float)
    if matrix.shape != (*limits.shape, size):
        raise SpecError(
            f"{name} takes a (constraints, {size}) matrix and a number for each of its rows, "
            f"not the shapes {matrix.shape} and {limits.shape}."
        )
    if not (np.isfinite(matrix.data).all() and np.isfinite(limits).all()):
        raise SpecError(f"The {name} must be finite.")
    return matrix, limits


def _each(name: str, bound: Any, size: int) -> Array:
    bounds = np.asarray(bound, float)
    if bounds.shape not in ((), (size,)) or np.isnan(bounds).any():
        raise SpecError(f"{name} takes one number, or one for each of the {size} weights.")
    return np.broadcast_to(bounds, size)
