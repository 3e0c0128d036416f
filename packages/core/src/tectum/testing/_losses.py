"""The contract of a loss, whether it is written in ``ops`` or runs on the host."""

from collections.abc import Callable

import numpy as np

from tectum import ops
from tectum._backend import Backend, choose_backend
from tectum._compile import compile
from tectum._graph.value import Array, Value
from tectum._layer import HostLoss, Loss
from tectum._network import Network
from tectum._plugins.registries import losses
from tectum.testing._example import Example
from tectum.testing._expect import (
    REFERENCE,
    expect,
    expect_close,
    expect_same,
    skip_if_reference,
    through_a_file,
)
from tectum.testing._gradients import finite_differences
from tectum.testing._outcomes import Checks
from tectum.testing._probes import Shift

_ROWS = 5


def loss_checks(loss: object, example: Example) -> Checks:
    if not isinstance(loss, Loss | HostLoss):
        return {}
    trial = _Trial(example)
    compiled = {"backends": trial.backends} if isinstance(loss, Loss) else {}
    return {
        "gradient": trial.gradient,
        **compiled,
        "decoding": trial.decoding,
        "saving": trial.saving,
    }


class _Trial:
    """A network that hands its input straight to the loss, and targets to go with it."""

    def __init__(self, example: Example) -> None:
        self.example, rng = example, np.random.default_rng(0)
        width = example.inputs if example.data is None else example.data.x.shape[1]
        self.network = network = Network(
            width, [Shift()], loss=example.recipe(losses), backend=REFERENCE, dtype="float64"
        )
        for view in network.loss_parameters(network.parameters).values():
            view += rng.normal(0, 0.3, view.shape)
        assert network.loss is not None
        if example.data is None:
            # These serve as logits or probabilities, and as classes, probabilities or amounts.
            x = rng.uniform(0.05, 0.95, (_ROWS, width))
            y = rng.integers(2, size=(_ROWS, network.loss.target_width(width)))
        else:
            x, y = example.data.x, example.data.y
        self.output, self.target = np.array(x, float), np.array(y, float).reshape(len(x), -1)

    def _objective(self, network: Network, backend: Backend) -> Callable[[], list[Array]]:
        """A function for the summed loss, and its gradient in the outputs and the parameters."""
        loss = network.loss
        if isinstance(loss, HostLoss):
            return lambda: _on_host(network, loss, self.output, self.target)

        def traced(parameters: Value, output: Value, target: Value) -> tuple[Value, ...]:
            value = ops.sum_rows(network.trace(parameters, output).loss(target))
            return value, *ops.grad(value, (output, parameters))

        run = compile(traced, backend, dtype="float64")
        return lambda: [*map(backend.to_numpy, run(network.parameters, self.output, self.target))]

    def gradient(self) -> None:
        objective = self._objective(self.network, REFERENCE)
        value, *derived = objective()
        expect(np.isfinite(value).all(), f"The loss is {value.item()}.")
        arrays = {"output": self.output, "parameters": self.network.parameters}
        for (name, array), gradient in zip(arrays.items(), derived, strict=True):
            expected = finite_differences(lambda: objective()[0].item(), array)
            complaint = f"The gradient in the {name} differs from finite differences."
            expect_close([gradient], [expected], complaint, 1e-5)

    def backends(self) -> None:
        skip_if_reference(backend := choose_backend(self.example.backend))
        ours, theirs = (self._objective(self.network, one)() for one in (backend, REFERENCE))
        expect_close(ours, theirs, f"{backend.name} disagrees with the reference backend.")

    def decoding(self) -> None:
        (decoded,) = self.network([self.output], decode=True)
        expect(len(decoded) == len(self.output), "decode must give a prediction for each step.")
        expect(np.isfinite(decoded).all(), "decode gives NaN or infinity.")

    def saving(self) -> None:
        saved = self.network
        loaded = through_a_file(saved, [Shift, type(saved.loss), *self.example.classes])
        before, after = (self._objective(network, REFERENCE)() for network in (saved, loaded))
        expect_same(after, before, "The loss gives another result once saved and loaded.")


def _on_host(network: Network, loss: HostLoss, output: Array, target: Array) -> list[Array]:
    own = network.loss_parameters(network.parameters)
    value, for_output, for_own = loss.value_and_gradient(own, output, target)
    for_parameters = np.zeros_like(network.parameters)
    for name, view in network.loss_parameters(for_parameters).items():
        view[...] = for_own.get(name, 0)
    return [np.array([value]), for_output, for_parameters]
