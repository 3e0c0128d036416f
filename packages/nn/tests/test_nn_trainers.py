import numpy as np
import pytest
import torch

import tectum
from tectum_nn import SupervisedProblem

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 3)), 3 * RNG.normal(size=(12, 2))


def problem(*hidden, dtype="float64"):
    network = tectum.Network(3, [*hidden, "dense(2)"], loss="squared", dtype=dtype)
    return SupervisedProblem(network, (X, Y))


def torch_loss(flat):
    bias, weight = (flat[6:], flat[:6].reshape(3, 2))
    return torch.nn.functional.mse_loss(torch.tensor(X) @ weight + bias, torch.tensor(Y))


@pytest.mark.parametrize("clip", [None, 0.5])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("sgd(0.1)", lambda w: torch.optim.SGD(w, 0.1)),
        (
            "sgd(0.1, momentum=0.8, weight_decay=0.2)",
            lambda w: torch.optim.SGD(w, 0.1, momentum=0.8, weight_decay=0.2),
        ),
        ("adam", torch.optim.Adam),
        (
            "adam(0.1, beta1=0.5, beta2=0.9, epsilon=0.01, weight_decay=0.3)",
            lambda w: torch.optim.AdamW(w, 0.1, (0.5, 0.9), 0.01, weight_decay=0.3),
        ),
        (
            "rmsprop(0.05, alpha=0.9, weight_decay=0.1)",
            lambda w: torch.optim.RMSprop(w, 0.05, alpha=0.9, weight_decay=0.1),
        ),
    ],
)
def test_trainer_takes_the_steps_that_torch_takes(ours, theirs, clip):
    linear = problem()
    flat = torch.tensor(linear.parameters.copy(), requires_grad=True)
    optimiser, losses = theirs([flat]), []
    for _ in range(15):
        optimiser.zero_grad()
        loss = torch_loss(flat)
        loss.backward()
        losses.append(loss.item())
        if clip:
            assert torch.nn.utils.clip_grad_norm_([flat], clip) > 0
        optimiser.step()
    run = tectum.fit(linear, tectum.trainers.build(ours, clip=clip), epochs=15)
    # torch adds 1e-6 to the norm that it clips by.
    tolerance = 1e-5 if clip else 1e-10
    np.testing.assert_allclose(linear.parameters, flat.detach(), atol=tolerance)
    np.testing.assert_allclose([record["loss"] for record in run.history], losses, tolerance)


def downhill(weights, weight_decay):
    flat = torch.tensor(weights, requires_grad=True)
    torch_loss(flat).backward()
    return -flat.grad.numpy() - weight_decay * weights


def test_sgd_decays_its_rate_after_each_update():
    linear = problem()
    weights, velocity, rate = linear.parameters.copy(), 0, 0.1
    for _ in range(10):
        velocity = 0.5 * velocity + rate * downhill(weights, 0.1)
        weights, rate = weights + velocity, rate * 0.8
    tectum.fit(linear, "sgd(0.1, momentum=0.5, decay=0.8, weight_decay=0.1)", epochs=10)
    np.testing.assert_allclose(linear.parameters, weights)


def test_rprop_steps_first_and_adapts_afterwards():
    linear = problem()
    weights, sizes, last = linear.parameters.copy(), np.full(8, 0.1), np.zeros(8)
    for _ in range(40):
        direction = downhill(weights, 0.1)
        weights = weights + np.sign(direction) * sizes
        held, flipped = direction * last > 0, direction * last < 0
        sizes[held] *= 1.2
        sizes[flipped] *= 0.5
        sizes, last = sizes.clip(0.01, 0.15), np.where(flipped, 0, direction)
    tectum.fit(linear, "rprop(min_step=0.01, max_step=0.15, weight_decay=0.1)", epochs=40)
    np.testing.assert_allclose(linear.parameters, weights)


def test_an_epoch_takes_each_example_once_in_a_new_order():
    linear, batches = problem(), []
    gradients = linear.gradients
    linear.gradients = lambda w, rows, *rest: batches.append(rows) or gradients(w, rows, *rest)
    start = torch_loss(torch.tensor(linear.parameters)).item()
    run = tectum.fit(linear, "sgd(1e-12, batch_size=5)", epochs=2)
    first, second = np.concatenate(batches).reshape(2, 12)
    assert [len(rows) for rows in batches] == [5, 5, 2] * 2
    assert sorted(first) == sorted(second) == list(range(12))
    assert first.tolist() != second.tolist()
    assert [record["loss"] for record in run.history] == pytest.approx([start] * 2)


@pytest.mark.parametrize(
    "trainer", ["sgd(momentum=0.9, decay=0.9)", "rprop", "adam(0.1)", "rmsprop(clip=1)"]
)
def test_resumed_run_gives_the_bits_of_an_unbroken_one(trainer):
    trainer = tectum.trainers.build(trainer, batch_size=5)
    whole, first, second = (problem("dense(4)", "dropout", dtype="float32") for _ in range(3))
    tectum.fit(whole, trainer, epochs=6, seed=3)
    tectum.fit(second, trainer, epochs=6, resume=tectum.fit(first, trainer, epochs=2, seed=3))
    assert second.parameters.tobytes() == whole.parameters.tobytes()


def test_other_rates_give_the_same_programs():
    listings = []

    class Listing(tectum.backends["numpy"]):
        def compile(self, program):
            listings.append(program.listing)
            return super().compile(program)

    for trainer in "adam(clip=1, batch_size=5)", "adam(0.3, beta1=0.2, clip=7, batch_size=2)":
        network = tectum.Network(3, ["dense(2)"], loss="squared", backend=Listing())
        tectum.fit(SupervisedProblem(network, (X, Y)), trainer, epochs=3)
    assert len(listings) == 4
    assert listings[:2] == listings[2:]


@pytest.mark.parametrize(
    "spec",
    [
        "adam(lr=-1)",
        "adam(lr='fast')",
        "adam(beta2=1)",
        "sgd(decay=2)",
        "sgd(batch_size=0)",
        "sgd(clip=0)",
        "rmsprop(truncate=2.5)",
        "rmsprop(lr=nan)",
        "rprop(grow=0.5)",
    ],
)
def test_bad_trainer_setting_is_named(spec):
    (name,) = tectum.Spec.parse(spec).kwargs
    with pytest.raises(tectum.SpecError, match=f", {name} must be .*, not"):
        tectum.trainers.build(spec)
