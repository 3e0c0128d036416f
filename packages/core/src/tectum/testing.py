"""Checks that anyone can run on a layer or a function of their own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tectum._backend import Backend
from tectum._graph.value import Array
from tectum._layer import Layer
from tectum._network import Network
from tectum._plugins.spec import Spec

__all__ = ["check_gradient", "check_layer", "finite_differences"]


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


def check_layer(
    layer: Layer | Spec | str, *, backend: Backend | Spec | str = "auto", inputs: int = 3
) -> None:
    """Check a layer's gradient, that ``backend`` agrees with the reference, and ragged batches."""
    network, reference = (
        Network(inputs, [layer], backend=name, dtype="float64") for name in (backend, "numpy")
    )
    rng = np.random.default_rng(0)
    network.parameters += rng.normal(0, 0.3, network.parameters.shape)  # zeros hide mistakes
    reference.parameters = network.parameters
    grid = (3, 2, 2)[: network.grid_dimensions]
    shapes = [grid] * 3 if grid else [(2,), (4,), (1,)]
    draw = np.zeros if network.takes_indices else lambda size: rng.normal(size=size)
    x = [draw((*shape, inputs)) for shape in shapes]
    side = {
        name: [rng.normal(size=(*shape, width)) for shape in shapes]
        for name, width in network.side_inputs.items()
    }
    for training in False, True:
        check_gradient(network, x, side=side, training=training)
        ours, theirs = (net(x, side=side, training=training) for net in (network, reference))
        _require_close(ours, theirs, "The backend disagrees with the reference.")
    alone = [network([x[i]], side={k: [v[i]] for k, v in side.items()})[0] for i in range(len(x))]
    _require_close(network(x, side=side), alone, "A sequence gives another result in a batch.")


def _require_close(actual: Any, expected: Any, message: str) -> None:
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_allclose(one, other, 1e-9, 1e-11, equal_nan=False, err_msg=message)
