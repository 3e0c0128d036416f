"""The data of a supervised problem, and their check against a network."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tectum import Array, DataError, HostLoss, Network, SpecError
from tectum_nn._table import Table, read_along, read_sequences, read_weights


class Examples(NamedTuple):
    """Inputs, in any form that a network takes, and what goes with them."""

    x: Any
    y: Any
    """A target for each step, or for each example if the network pools or ``x`` is a table."""
    weights: Any = None
    """For each example, or for each step that has a target."""
    side: Mapping[str, Any] | None = None
    """Side inputs by name, each shaped like ``x``."""


class Checked(NamedTuple):
    """Examples that fit a network, in its dtype."""

    x: Table
    y: Table
    weights: Table | None
    """Scaled to a mean of 1 over the places that have a loss."""
    side: dict[str, Table]


def check_examples(examples: Examples, network: Network) -> Checked:
    loss, dtype = network.loss, network.dtype
    if loss is None:
        raise SpecError("This network has no loss to train on. Make it with Network(..., loss=).")
    x = _read_inputs(examples.x, network).numbers("x", dtype)
    has_steps = x.layout is not None
    per_step = has_steps and not network.pools

    y = read_along(examples.y, x, "y", per_step=per_step).numbers("y", dtype)
    _require_width(y, loss.target_width(network.outputs), "y")
    if hasattr(loss, "valid_targets"):
        valid, expected = loss.valid_targets(y.values, network.outputs)
        y.require(valid, "y", expected)

    given, side = examples.side or {}, {}
    if given.keys() != network.side_inputs.keys():
        raise DataError(f"side must hold {list(network.side_inputs)}, and has {list(given)}.")
    for name, width in network.side_inputs.items():
        side[name] = read_along(given[name], x, name, per_step=has_steps).numbers(name, dtype)
        _require_width(side[name], width, name)

    weights = read_weights(examples.weights, x, "weights", per_step=per_step)
    if weights is not None:
        if isinstance(loss, HostLoss) and weights.layout is not None:
            raise DataError(f"{loss} scores whole sequences, so it takes one weight for each.")
        places = np.ones(len(x)) if isinstance(loss, HostLoss) else y.lengths
        weights = weights.holding((weights.values / _mean(weights, places)).astype(dtype))
    return Checked(x, y, weights, side)


def _read_inputs(given: Any, network: Network) -> Table:
    x = given if isinstance(given, Table) else read_sequences(given, "x")
    x = Table(np.asarray(given)) if x is None else x
    if x.values.ndim != 2 or not len(x):
        raise DataError(f"x must be one or more rows or sequences, not of shape {x.values.shape}.")
    _require_width(x, network.inputs, "x")
    if x.layout is None and (network.state_size or network.pools or network.grid_dimensions):
        raise DataError(
            "A recurrent or pooling layer was given rows that form no sequences. Pass a (batch, "
            "time, inputs) array or a list of (time, inputs) arrays; for a file, name the column "
            "that groups the rows with --sequence."
        )
    return x


def _require_width(table: Table, width: int, name: str) -> None:
    if table.width != width:
        raise DataError(f"This network takes {name} of width {width}, not {table.width}.")


def _mean(weights: Table, places: Array) -> float:
    totals = weights.sums() * (places if weights.layout is None else 1)
    return float(totals.sum() / places.sum())
