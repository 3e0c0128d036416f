import numpy as np
import pytest
import torch
import torch.nn.functional as functional
from torch import distributions

import tectum
from tectum import ops

RNG = np.random.default_rng(0)
OUTPUT, TARGET = 2 * RNG.normal(size=(2, 6, 10))


def mixture(output):
    logits, means, log_deviations = output.split([2, 4, 4], dim=1)
    normal = distributions.Normal(means.reshape(-1, 2, 2), log_deviations.reshape(-1, 2, 2).exp())
    return distributions.MixtureSameFamily(
        distributions.Categorical(logits=logits), distributions.Independent(normal, 1)
    )


def network(loss):
    return tectum.Network(10, ["identity"], loss=loss, dtype="float64")


def value_and_gradient(loss, output, target):
    def traced(output, target):
        value = tectum.losses.build(loss).value(None, output, target)
        return ops.sum_rows(value), ops.grad(value, output)

    return tectum.compile(traced, dtype="float64")(output, target)


@pytest.mark.parametrize(
    ("loss", "target", "theirs"),
    [
        ("squared", TARGET, functional.mse_loss),
        ("absolute", TARGET, functional.l1_loss),
        ("huber(1.5)", TARGET, lambda y, t: functional.huber_loss(y, t, delta=1.5)),
        (
            "binary_cross_entropy",
            RNG.random(TARGET.shape),
            functional.binary_cross_entropy_with_logits,
        ),
        (
            "cross_entropy",
            RNG.integers(10, size=(6, 1)),
            lambda y, t: functional.cross_entropy(y, t[:, 0]),
        ),
        ("mixture_density(2)", TARGET[:, :2], lambda y, t: -mixture(y).log_prob(t).mean()),
    ],
)
def test_loss_and_its_gradient_agree_with_torch(loss, target, theirs):
    output = torch.tensor(OUTPUT, requires_grad=True)
    expected = len(OUTPUT) * theirs(output, torch.tensor(target))
    expected.backward()
    value, gradient = value_and_gradient(loss, OUTPUT, target)
    assert value.item() == pytest.approx(expected.item(), rel=1e-10)
    np.testing.assert_allclose(gradient, output.grad, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    ("loss", "theirs"),
    [
        ("cross_entropy", lambda y: y.softmax(-1)),
        ("binary_cross_entropy", torch.sigmoid),
        ("mixture_density(2)", lambda y: mixture(y).mean),
    ],
)
def test_loss_decodes_to_its_prediction(loss, theirs):
    decoded = network(loss)(OUTPUT, decode=True)
    np.testing.assert_allclose(decoded, theirs(torch.tensor(OUTPUT)), rtol=1e-9)


def test_cross_entropies_stay_finite_at_huge_logits():
    logits = np.array([[1e4, -1e4]])
    assert value_and_gradient("cross_entropy", logits, np.ones((1, 1)))[0].item() == 2e4
    assert value_and_gradient("binary_cross_entropy", logits, np.ones((1, 2)))[0].item() == 5e3


def test_mixture_density_names_the_output_layer_that_it_needs():
    with pytest.raises(tectum.SpecError, match=r"End the network with mixture\(3"):
        network("mixture_density(3)")
