"""A loss that gives its own gradient in NumPy, which the network's pullback takes from there."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tectum import Array, HostLoss, Network, Sequences, SpecError
from tectum_nn._examples import Checked
from tectum_nn._table import Table


class HostObjective:
    def __init__(self, network: Network, loss: HostLoss, data: Checked) -> None:
        self._network, self._loss, self._data = network, loss, data
        self._targets = data.y.pieces()
        self._weights = np.ones(len(data.x)) if data.weights is None else data.weights.sums()

    def evaluate(self, parameters: Array, *, decode: bool) -> tuple[float, Array | None]:
        network, own, rows = self._network, self._network.parameters.copy(), self._all_rows()
        try:
            network.parameters = parameters
            x, side = self._inputs(rows)
            outputs = as_table(network(x, side=side))
            loss = self._mean_loss(outputs, rows)[0]
            return loss, decode_on_host(network, self._loss, outputs) if decode else None
        finally:
            network.parameters = own

    def gradients(
        self, weights: Callable[[], Any], rows: Array, seed: tuple[int, ...], truncate: int | None
    ) -> Iterator[tuple[Any, Any]]:
        if truncate is not None:
            raise SpecError(f"{self._loss} scores whole sequences, so leave truncate out.")
        network, backend = self._network, self._network.backend
        network.parameters = backend.to_numpy(weights())
        x, side = self._inputs(rows)
        y, pullback = network.vjp(x, side=side, training=True, seed=seed)
        loss, dy, gradient = self._mean_loss(as_table(y), rows)
        gradient += pullback(dy.argument())
        yield backend.asarray([loss], network.dtype), backend.asarray(gradient, network.dtype)

    def _all_rows(self) -> Array:
        return np.arange(len(self._targets))

    def _inputs(self, rows: Array) -> tuple[Any, dict[str, Any]]:
        side = {name: table.take(rows).argument() for name, table in self._data.side.items()}
        return self._data.x.take(rows).argument(), side

    def _mean_loss(self, outputs: Table, rows: Array) -> tuple[float, Table, Array]:
        """The loss, and its gradient in the outputs and in the loss's own parameters."""
        network = self._network
        dy, gradient = np.zeros_like(outputs.values), np.zeros_like(network.parameters)
        parameters, own = map(network.loss_parameters, (network.parameters, gradient))
        if not np.isfinite(outputs.values).all():  # no search is ready for that
            return np.nan, outputs.holding(dy), gradient
        total = 0.0
        for row, output, slot in zip(
            rows, outputs.pieces(), outputs.holding(dy).pieces(), strict=True
        ):
            value, for_output, for_own = self._loss.value_and_gradient(
                parameters, output, self._targets[row]
            )
            share = self._weights[row] / len(rows)
            total += share * value
            slot += share * for_output
            for name, part in for_own.items():
                own[name] += share * part
        return float(total), outputs.holding(dy), gradient


def as_table(output: Any) -> Table:
    return Table(output.values, output.layout) if isinstance(output, Sequences) else Table(output)


def decode_on_host(network: Network, loss: HostLoss, outputs: Table) -> Array:
    """The best target for each row of ``outputs``."""
    best = loss.decode(network.loss_parameters(network.parameters), outputs.pieces())
    return np.concatenate(best).reshape(len(outputs.values), -1)
