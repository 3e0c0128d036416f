"""For ``tectum check``: this package's examples, an energy problem, and the checks of an energy."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tectum
from tectum.testing import Example
from tectum_eqprop._diagnostic import compare_with_backprop
from tectum_eqprop._dynamics import Relaxation
from tectum_eqprop._energy import Energy
from tectum_eqprop._network import EnergyNetwork
from tectum_eqprop._problem import EnergyProblem

_CLASSES = np.arange(24) % 3
_X = (np.eye(4)[_CLASSES] + np.random.default_rng(0).uniform(size=(24, 4))) / 2
_QUICK = "epochs=15, steps=6, nudged_steps=2"


@tectum.hookimpl
def tectum_examples() -> dict[str, Example | str]:
    trainer = "trainer=eqprop(rule=adam(lr=0.01))"
    excused = {"scikit-learn": "It is the model eqprop, with settings that suit only MNIST."}
    presets = {"net1": [8], "net2": [8, 8], "net3": [8, 8, 8], "wide": [8]}
    return {
        "models.energy_network": "energy_network(4, hopfield(5), 3)",
        "models.eqprop": f"eqprop({_QUICK}, {trainer})",
        "models.eqprop_regressor": f"eqprop_regressor({_QUICK}, {trainer})",
    } | {
        f"models.eqprop_{name}": Example(
            f"eqprop_{name}(energy=hopfield({hidden}), {_QUICK})", excused=excused
        )
        for name, hidden in presets.items()
    }


@tectum.hookimpl
def tectum_problems() -> dict[str, Callable[[], tectum.Problem]]:
    def pose() -> EnergyProblem:
        network = EnergyNetwork(4, "hopfield(5, linear_output=True)", 3)
        return EnergyProblem(network, (_X, _CLASSES), validation=(_X, _CLASSES), persistent=True)

    return {"energy": pose}


@tectum.hookimpl
def tectum_checks(component: object) -> dict[str, Callable[[], None]] | None:
    if not isinstance(component, Energy):
        return None
    relaxation = Relaxation(200, 200)
    network = EnergyNetwork(4, component, 3, relaxation=relaxation, dtype="float64")

    def gradient() -> None:
        error = compare_with_backprop(network, _X, _CLASSES, beta=1e-6).error()
        complaint = "EP's estimate differs from backpropagation. Do the phases reach a minimum?"
        np.testing.assert_array_less(error, 1e-3, complaint)

    def saving() -> None:
        with tempfile.TemporaryDirectory() as folder:
            network.save(path := Path(folder, "energy.safetensors"))
            loaded = tectum.load(path, models=[type(component)])
        np.testing.assert_array_equal(loaded(_X), network(_X), "It differs once saved and loaded.")

    return {"gradient": gradient, "saving": saving}
