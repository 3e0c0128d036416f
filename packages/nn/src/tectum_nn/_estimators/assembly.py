"""From an estimator's hidden layers to all the layers that its data call for."""

from typing import Any

import tectum
from tectum import Architecture, Spec, SpecError
from tectum_nn._layers.basic import Dense
from tectum_nn._layers.pooling import Ends, Last, Mean

TABLE_LAYERS = ("dense(64, relu)",)
SEQUENCE_LAYERS = ("lstm(64)",)
RECORDING_LAYERS = ("bidirectional(gru(32, reset_after=True))",)
"""For one label on a whole sequence, which may hang on its start as much as on its end."""


def layer_list(layers: Any) -> list[Any]:
    if isinstance(layers, str | Spec | tectum.Layer):
        return [layers]
    if not isinstance(layers, list | tuple):
        raise SpecError(f"layers takes a list of layers or their specs, not {layers!r}.")
    return list(layers)


def layer_texts(layers: Any) -> list[str] | None:
    """The setting ``layers`` as a file keeps it."""
    return None if layers is None else list(map(tectum.layers.text_of, layer_list(layers)))


def complete(
    layers: Any, loss: Any, inputs: int, outputs: int, *, sequences: bool, per_step: bool
) -> list[Any]:
    """The hidden layers, then pooling if it is needed and missing, then the output layer."""
    default = SEQUENCE_LAYERS if sequences else TABLE_LAYERS
    hidden = layer_list(default if layers is None else layers)
    head = loss.output_layer(outputs) if hasattr(loss, "output_layer") else Dense(outputs)
    heads = (head, Dense(outputs, bias=False)) if isinstance(head, Dense) else (head,)
    if hidden and tectum.layers.build(hidden[-1]) in heads:
        head = hidden.pop()
    body = Architecture(inputs, hidden or ["identity"])
    if per_step and body.pools:
        raise SpecError("These data have a target for each step, so no layer may pool the steps.")
    if sequences and not per_step and not body.pools:
        hidden.append(_pooling(body))
    return [*hidden, head]


def _pooling(body: Architecture) -> tectum.Layer:
    if body.grid_dimensions or not body.state_size:
        return Mean()  # no one step has seen all the others
    return Last() if body.can_stream else Ends()
