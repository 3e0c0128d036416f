"""The contract of a layer."""

from typing import Any
from unittest import SkipTest

import numpy as np

from tectum._layer import Layer
from tectum._network import Network
from tectum._plugins.registries import layers
from tectum.testing._example import Example
from tectum.testing._expect import (
    REFERENCE,
    expect_close,
    expect_same,
    skip_if_reference,
    through_a_file,
)
from tectum.testing._gradients import check_gradient
from tectum.testing._outcomes import Checks


def layer_checks(layer: object, example: Example) -> Checks:
    if not isinstance(layer, Layer):
        return {}
    trial = _Trial(example)
    return {
        "gradient": trial.gradient,
        "backends": trial.backends,
        "batching": trial.batching,
        "streaming": trial.streaming,
        "seeding": trial.seeding,
        "saving": trial.saving,
    }


class _Trial:
    """One layer with the same weights on two backends, and a ragged batch that suits it."""

    def __init__(self, example: Example) -> None:
        self.example, rng = example, np.random.default_rng(0)
        self.network = network = self._network(example.backend)
        network.parameters += rng.normal(0, 0.3, network.parameters.shape)  # zeros hide mistakes
        self.reference = self._network(REFERENCE)
        self.reference.parameters = network.parameters
        grid = (3, 2, 2)[: network.grid_dimensions]
        shapes = [grid] * 3 if grid else [(2,), (4,), (1,)]
        draw = np.zeros if network.takes_indices else lambda size: rng.normal(size=size)
        self.x = [draw((*shape, example.inputs)) for shape in shapes]
        self.side = {
            name: [rng.normal(size=(*shape, width)) for shape in shapes]
            for name, width in network.side_inputs.items()
        }

    def _network(self, backend: Any) -> Network:
        layer = self.example.recipe(layers)
        return Network(self.example.inputs, [layer], backend=backend, dtype="float64")

    def gradient(self) -> None:
        for training in False, True:
            check_gradient(self.network, self.x, side=self.side, training=training)

    def backends(self) -> None:
        skip_if_reference(self.network.backend)
        for training in False, True:
            found = []
            for network in self.network, self.reference:
                y, pullback = network.vjp(
                    self.x, wrt=("parameters", "x"), side=self.side, training=training
                )
                for_parameters, for_x = pullback(y)
                found.append([*y, for_parameters, *for_x])
            complaint = f"{self.network.backend.name} disagrees with the reference backend."
            expect_close(found[0], found[1], complaint)

    def batching(self) -> None:
        alone = [
            self.network([x], side={name: [side[i]] for name, side in self.side.items()})[0]
            for i, x in enumerate(self.x)
        ]
        together = self.network(self.x, side=self.side)
        expect_close(together, alone, "A sequence gives another result in a batch than alone.")

    def streaming(self) -> None:
        if not self.reference.can_stream:
            raise SkipTest("It needs whole sequences.")
        stream, longest = self.reference.stream(), 1
        stepped = [
            stream(x, side={name: side[longest][step] for name, side in self.side.items()}).copy()
            for step, x in enumerate(self.x[longest])
        ]
        whole = self.reference(self.x, side=self.side)[longest]
        expect_close(stepped, whole, "A sequence gives another result step by step than whole.")

    def seeding(self) -> None:
        networks = [self._network(REFERENCE) for _ in range(2)]
        first, second = ([n.parameters, n(self.x, side=self.side, training=True)] for n in networks)
        expect_same(first, second, "One seed gives different weights or random masks.")

    def saving(self) -> None:
        saved = self.reference
        loaded = through_a_file(saved, [type(saved.layers[0]), *self.example.classes])
        loaded.backend = REFERENCE
        before, after = (net(self.x, side=self.side, training=True) for net in (saved, loaded))
        expect_same(after, before, "The layer gives another result once saved and loaded.")
