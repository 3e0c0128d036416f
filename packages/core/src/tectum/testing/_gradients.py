"""Finite differences, the independent answer for every derived gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tectum._graph.value import Array
from tectum._network import Network


def finite_differences(function: Callable[[], float], array: Array, step: float = 1e-6) -> Array:
    """The gradient of ``function()`` in a float64 array that it reads, by central differences."""
    gradient = np.empty(array.shape)
    for index in np.ndindex(array.shape):
        centre = array[index]
        try:
            array[index] = centre + step
            above = function()
            array[index] = centre - step
            gradient[index] = (above - function()) / (2 * step)
        finally:
            array[index] = centre
    return gradient


def check_gradient(
    network: Network, x: Any, *, rtol: float = 1e-5, atol: float = 1e-7, **options: Any
) -> None:
    """Compare a float64 network's gradient, in its parameters and ``x``, with finite differences.

    ``options``, such as ``training`` and ``side``, go to the network. It runs twice for each
    number, so keep it small. Raises ``AssertionError`` with the name of what disagrees.
    """
    if network.dtype != np.float64:
        raise ValueError("Finite differences need a network made with dtype='float64'.")
    x = [np.array(one, float) for one in x] if isinstance(x, list) else np.array(x, float)
    rng = np.random.default_rng(0)
    y, pullback = network.vjp(x, wrt=("parameters", "x"), **options)
    dy = (
        [rng.normal(size=one.shape) for one in y]
        if isinstance(y, list)
        else rng.normal(size=y.shape)
    )
    for_parameters, for_x = pullback(dy)

    def projection() -> float:
        return float(sum(np.vdot(a, b) for a, b in zip(network(x, **options), dy, strict=True)))

    derived = network.name_parameters(for_parameters)
    checks = [(name, view, derived[name]) for name, view in network.named_parameters.items()]
    if not network.takes_indices:
        checks += [(f"x[{i}]", one, for_x[i]) for i, one in enumerate(x)]
    for name, array, gradient in checks:
        expected = finite_differences(projection, array)
        message = f"The gradient of {name} differs from finite differences."
        np.testing.assert_allclose(gradient, expected, rtol, atol, equal_nan=False, err_msg=message)
