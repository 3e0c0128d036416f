import numpy as np
import pytest

import tectum


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def shaken():
    """Make a float64 network of one layer, in which no parameter keeps a special first value."""

    def make(layer, inputs=3, seed=0):
        net = tectum.Network(inputs, [layer], dtype="float64", seed=seed)
        net.parameters += np.random.default_rng(seed).normal(0, 0.4, net.parameters.shape)
        return net

    return make


@pytest.fixture
def assert_matches_autograd(rng):
    """Compare outputs, and all gradients, with those of ``function(parameters, x, **side)``."""
    import torch

    def check(net, function, x, side=None, **options):
        side = side or {}
        y, pullback = net.vjp(x, wrt=("parameters", "x", *side), side=side, **options)
        dy = rng.normal(size=y.shape)
        flat, *for_inputs = pullback(dy)
        ours = [*net.name_parameters(flat).values(), *for_inputs]

        weights, given = (
            {name: torch.tensor(array, requires_grad=True) for name, array in arrays.items()}
            for arrays in (net.named_parameters, {"x": x, **side})
        )
        expected = function(weights, **given)
        theirs = torch.autograd.grad(
            expected, [*weights.values(), *given.values()], torch.tensor(dy)
        )
        np.testing.assert_allclose(y, expected.detach(), 1e-9, 1e-11)
        for name, one, other in zip([*weights, *given], ours, theirs, strict=True):
            np.testing.assert_allclose(one, other, 1e-8, 1e-10, err_msg=name)

    return check
