"""A small input and its output, kept in a file to notice equations that have been edited since.

Both sides use the reference backend in float64, so a better compiler is not mistaken for an edit.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tectum._architecture import Architecture
from tectum._errors import ModelFileError
from tectum._graph.value import SEQUENCE, Array
from tectum._kernel import Kernel
from tectum._layout import Layout
from tectum._memory import require_memory
from tectum._reference.backend import NumpyBackend
from tectum._signature import Signature, trace_program


def record(architecture: Architecture, parameters: Array) -> dict[str, Any]:
    grid = [2] * architecture.grid_dimensions or [3]
    widths = architecture.inputs, *architecture.declared.side_inputs.values()
    rng = np.random.default_rng(0)
    # Zero is the one index that every table has.
    scale = 0 if architecture.looks_up else 1
    inputs = [scale * rng.normal(size=(2, *grid, width)) for width in widths]
    return {"inputs": inputs, "output": _run(architecture, parameters, inputs)}


def verify(
    architecture: Architecture, parameters: Array, probe: Mapping[str, Any], specs: Sequence[str]
) -> None:
    output, saved = _run(architecture, parameters, probe["inputs"]), probe["output"]
    if output.shape != saved.shape or not np.allclose(output, saved, 1e-7, 1e-9, equal_nan=True):
        raise ModelFileError(
            "The model no longer computes what it did when it was saved: the file is damaged, or "
            f"the equations of one of {', '.join(specs)} have changed. "
            "Use the version that the model was saved with."
        )


def _run(architecture: Architecture, parameters: Array, inputs: Sequence[Array]) -> Array:
    count = parameters.size
    require_memory(16 * count, f"Checking {count:,} parameters", "Free some, and try again.")
    signature = Signature(SEQUENCE, training=False, takes_state=False, returns_state=False)
    kernel = Kernel(trace_program(architecture, signature, "float64"), NumpyBackend())
    layout = Layout.regular(len(inputs[0]), inputs[0].shape[1:-1])
    return kernel.start([parameters, *inputs], layout).outputs[0]
