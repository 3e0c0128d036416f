"""An output y of an example stands for the plane H(w) = Δ(y) - w·a(y).

Its slope a(y) is ψ(y), or Δ(y) ψ(y) under slack rescaling. Slopes are worked out from codes when
they are needed, since a code is far smaller.
"""

import numpy as np
import scipy.sparse as sp

from tectum import Array
from tectum_ssvm._jit import kernel
from tectum_ssvm._oracle import Kernels, Labellings, Oracle, with_room
from tectum_ssvm._threads import in_chunks


def heights(oracle: Oracle, rows: Array, found: Labellings, weights: Array) -> Array:
    """H(w) for each labelling, where ``rows`` says whose it is."""

    def part(start: int, stop: int) -> Array:
        return oracle.run(_heights, rows, found, weights, start, stop)

    return np.concatenate(in_chunks(part, len(rows), least=512))


def add_slopes(oracle: Oracle, rows: Array, found: Labellings, factors: Array, to: Array) -> None:
    """Add a multiple of each labelling's slope to a dense vector."""
    oracle.run(_add_slopes, rows, found, factors, to)


def slope_matrix(oracle: Oracle, rows: Array, found: Labellings) -> sp.csr_array:
    """The slopes as the rows of a sparse matrix."""
    matrix = sp.csr_array(oracle.run(_slopes, rows, found), (len(rows), oracle.size))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


@kernel
def write_slope(
    kernels: Kernels, example: int, code: Array, loss: float, indices: Array, values: Array
) -> int:
    count = kernels.difference(kernels.data, example, code, indices, values)
    if kernels.slack:
        for entry in range(count):
            values[entry] *= loss
    return count


@kernel
def dot(weights: Array, indices: Array, values: Array, count: int) -> float:
    total = 0.0
    # Unsigned indices spare a test for counting from the end.
    for entry in range(np.uint64(count)):
        total += weights[np.uint64(indices[entry])] * values[entry]
    return total


@kernel
def add(weights: Array, factor: float, indices: Array, values: Array, count: int) -> None:
    for entry in range(np.uint64(count)):
        weights[np.uint64(indices[entry])] += factor * values[entry]


@kernel
def collect(scratch: Array, indices: Array, values: Array, count: int) -> tuple[int, float]:
    """Move what was added to a vector of zeros back into the pairs, now free of repeats.

    It returns their new number, and their squared norm.
    """
    kept, norm = np.uint64(0), 0.0
    for entry in range(np.uint64(count)):
        index = indices[entry]
        value, scratch[np.uint64(index)] = scratch[np.uint64(index)], 0.0
        indices[kept], values[kept] = index, value
        kept += np.uint64(value != 0)
        norm += value * value
    return np.int64(kept).item(), norm


@kernel
def buffers(kernels: Kernels) -> tuple[Array, Array]:
    """Room for one slope's indices and values."""
    return np.empty(kernels.longest_difference, np.int64), np.empty(kernels.longest_difference)


@kernel
def _heights(
    kernels: Kernels, rows: Array, found: Labellings, weights: Array, start: int, stop: int
) -> Array:
    indices, values = buffers(kernels)
    result = np.empty(stop - start)
    for place in range(start, stop):
        code = found.codes[found.offsets[place] : found.offsets[place + 1]]
        count = write_slope(kernels, rows[place], code, found.losses[place], indices, values)
        result[place - start] = found.losses[place] - dot(weights, indices, values, count)
    return result


@kernel
def _add_slopes(
    kernels: Kernels, rows: Array, found: Labellings, factors: Array, to: Array
) -> None:
    indices, values = buffers(kernels)
    for place in range(len(rows)):
        if factors[place]:
            code = found.codes[found.offsets[place] : found.offsets[place + 1]]
            count = write_slope(kernels, rows[place], code, found.losses[place], indices, values)
            add(to, factors[place], indices, values, count)


@kernel
def _slopes(kernels: Kernels, rows: Array, found: Labellings) -> tuple[Array, Array, Array]:
    indices, values = buffers(kernels)
    starts = np.zeros(len(rows) + 1, np.int64)
    for place in range(len(rows)):
        used, loss = starts[place], found.losses[place]
        indices = with_room(indices, used, kernels.longest_difference)
        values = with_room(values, used, kernels.longest_difference)
        code = found.codes[found.offsets[place] : found.offsets[place + 1]]
        count = write_slope(kernels, rows[place], code, loss, indices[used:], values[used:])
        starts[place + 1] = used + count
    return values[: starts[-1]], indices[: starts[-1]], starts
