"""What a file keeps of a network's equations, to rebuild them and to recognise them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import tectum
from tectum import Array, Value
from tectum_eqprop._energy import Layers
from tectum_eqprop._equations import Equations


def probe(equations: Equations, parameters: Mapping[str, Array]) -> Array:
    """The energy of a fixed state, by which a file notices equations that were edited."""

    def energy(weights: Layers, x: Value, state: Layers) -> Value:
        own = equations.energy
        s = own.clamp(x), *(own.confine(k, layer) for k, layer in enumerate(state, 1))
        return equations.value(dict(zip(parameters, weights, strict=True)), s)

    widths = equations.inputs, *equations.free_widths
    x, *state = (2 * np.sin(np.arange(2 * width)).reshape(2, width) for width in widths)
    compiled = tectum.compile(energy, "numpy", dtype="float64", matrices=["weights"])
    return compiled(tuple(parameters.values()), x, tuple(state))


def design(equations: Equations, dtype: np.dtype[Any]) -> dict[str, Any]:
    return {
        "inputs": equations.inputs,
        "energy": str(tectum.models.spec_of(equations.energy)),
        "outputs": equations.outputs,
        "loss": str(tectum.losses.spec_of(equations.loss)),
        "readout": equations.readout,
        "dtype": dtype.name,
    }
