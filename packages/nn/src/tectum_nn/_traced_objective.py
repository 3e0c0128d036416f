"""A loss that is written in ``ops``, compiled together with its network."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tectum
from tectum import Architecture, Array, Layout, Network, Sequences, SpecError, Trace, Value, ops
from tectum_nn._examples import Checked
from tectum_nn._layers.pooling import Last, Mean
from tectum_nn._table import Table

Data = tuple[Any, ...]
"""The inputs, targets, weights or None, and each side input."""

Gradients = Iterator[tuple[Any, Any]]


class TracedObjective:
    """The data lie on the backend, and a batch is one call that is told which rows to use."""

    def __init__(self, network: Network, data: Checked) -> None:
        self._network, self._backend = network, network.backend
        self._tables = data.x, data.y, data.weights, *data.side.values()
        self._data: Data = tuple(None if one is None else self._send(one) for one in self._tables)
        self._out = self._empty(1), self._empty(network.parameters.size)
        self._bound: tuple[Any, Callable[..., None]] | None = None
        traces = _Traces(network)
        # Each is compiled when it is first called.
        self._evaluate, self._evaluate_and_decode, self._batch, self._window, self._advance = (
            tectum.compile(function, self._backend, dtype=network.dtype)
            for function in (
                functools.partial(traces.evaluation, False),
                functools.partial(traces.evaluation, True),
                traces.batch,
                traces.window,
                traces.advance,
            )
        )

    def _send(self, table: Table) -> Any:
        return table.holding(self._backend.asarray(table.values, self._network.dtype)).argument()

    def _empty(self, *shape: int) -> Any:
        return self._backend.empty(shape, self._network.dtype)

    def evaluate(self, parameters: Array, *, decode: bool) -> tuple[float, Array | None]:
        """The mean loss on all examples and, if asked for, a table of predictions."""
        function = self._evaluate_and_decode if decode else self._evaluate
        loss, decoded = function(parameters, self._data)
        table = decoded.values if isinstance(decoded, Sequences) else decoded
        to_numpy = self._backend.to_numpy
        return to_numpy(loss).item(), to_numpy(table) if decode else None

    def gradients(
        self, weights: Callable[[], Any], rows: Array, seed: tuple[int, ...], truncate: int | None
    ) -> Gradients:
        x = self._data[0]
        if truncate is None or not isinstance(x, Sequences):
            self._bound_to(weights())(rows, seed)
            yield self._out
            return
        if not self._reads_forwards:
            raise SpecError(
                "truncate cuts sequences into windows, and this network has a layer that needs "
                "them whole. Leave truncate out, or pool with last or mean after one-way layers."
            )
        # With the longest first, the examples that reach any window are the first so many.
        rows = rows[np.argsort(-x.layout.lengths[rows], kind="stable")]
        windows = self._final_windows if self._network.pools else self._all_windows
        yield from windows(weights, rows, x.layout.lengths[rows], seed, truncate)

    def _bound_to(self, weights: Any) -> Callable[..., None]:
        """A trainer's weights stay in one buffer, which needs checking only once."""
        if self._bound and self._bound[0] is weights:
            return self._bound[1]
        call = self._batch.bind(weights, self._data, out=self._out)
        if self._backend.asarray(weights, self._network.dtype) is weights:
            self._bound = weights, call
        return call

    @functools.cached_property
    def _reads_forwards(self) -> bool:
        layers = [layer for layer in self._network.layers if not isinstance(layer, Last | Mean)]
        return not layers or Architecture(self._network.inputs, layers).can_stream

    def _all_windows(
        self,
        weights: Callable[[], Any],
        rows: Array,
        lengths: Array,
        seed: tuple[int, ...],
        size: int,
    ) -> Gradients:
        """A gradient for each window. Every step counts equally, however short its window is."""
        offsets, state = range(0, lengths[0], size), None
        places = float(lengths.sum() / len(offsets))
        for offset in offsets:
            data, state = self._cut(rows, offset, np.minimum(lengths - offset, size), state)
            loss, gradient, state = self._window(
                weights(), data, state, places, seed=(*seed, offset)
            )
            yield loss, gradient

    def _final_windows(
        self,
        weights: Callable[[], Any],
        rows: Array,
        lengths: Array,
        seed: tuple[int, ...],
        size: int,
    ) -> Gradients:
        """A pooled loss comes at the end, so earlier steps only carry the state there."""
        heads = np.maximum(lengths - size, 0)
        long = int(np.count_nonzero(heads))
        carried = None
        if long and self._network.state_size:
            carried, state = self._empty(long, self._network.state_size), None
            for offset in range(0, heads[0], size):
                data, state = self._cut(rows, offset, np.minimum(heads - offset, size), state)
                state = self._advance(weights(), data, state, seed=(*seed, offset))
                self._backend.write(carried[: state.shape[0]], state)
        # The short sequences start afresh, from whatever initial state their layers choose.
        groups = [(slice(long), carried), (slice(long, None), None)]
        groups = [(group, state) for group, state in groups if len(rows[group])]
        for group, state in groups:
            data, _ = self._cut(rows[group], heads[group], (lengths - heads)[group], None)
            places = len(rows) / len(groups)
            yield self._window(weights(), data, state, places, seed=(*seed, heads[0]))[:2]

    def _cut(self, rows: Array, offsets: Any, lengths: Array, state: Any) -> tuple[Data, Any]:
        """Windows on the data, and the state, of those examples that have steps left."""
        whole, live = self._data[0].layout, np.count_nonzero(lengths > 0)
        layout = Layout(lengths[:live], (whole.starts[rows] + offsets)[:live], whole.total)

        def cut(table: Table | None, sent: Any) -> Any:
            if isinstance(sent, Sequences):
                return Sequences(sent.values, layout)
            return None if table is None else self._send(table.take(rows[:live]))

        return tuple(map(cut, self._tables, self._data)), None if state is None else state[:live]


class _Traces:
    """Apart from the data, which a compiled method would keep alive in a cycle after a fit."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def _trace(
        self, parameters: Value, data: Data, state: Value | None, *, training: bool
    ) -> tuple[Trace, Value]:
        """The network's trace, and the weighted loss of each example or step."""
        x, y, weights, *side = data
        named = dict(zip(self._network.side_inputs, side, strict=True))
        trace = self._network.trace(parameters, x, training=training, state=state, side=named)
        losses = trace.loss(y)
        return trace, losses if weights is None else losses * weights

    def evaluation(self, decode: bool, parameters: Value, data: Data) -> Data:
        trace, losses = self._trace(parameters, data, None, training=False)
        return ops.sum_rows(losses) / _count(losses), trace.decoded() if decode else None

    def batch(self, parameters: Value, data: Data) -> Data:
        _, losses = self._trace(parameters, data, None, training=True)
        return _mean_and_gradient(losses, parameters, _count(losses))

    def window(self, parameters: Value, data: Data, state: Value | None, places: Value) -> Data:
        trace, losses = self._trace(parameters, data, state, training=True)
        final = trace.state if self._network.state_size else None
        return *_mean_and_gradient(losses, parameters, places), final

    def advance(self, parameters: Value, data: Data, state: Value | None) -> Value:
        return self._trace(parameters, data, state, training=True)[0].state


def _count(losses: Value) -> Value:
    return ops.sum_rows(ops.zeros_like(losses) + 1)


def _mean_and_gradient(losses: Value, parameters: Value, places: Value) -> tuple[Value, Value]:
    # Dividing last lets each thread run its backward pass without waiting for a count.
    return ops.sum_rows(losses) / places, ops.grad(losses, parameters) * (1 / places)
