"""A network that is given one step at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tectum._architecture import Architecture
from tectum._arrays import as_floats, require_finite
from tectum._errors import DataError
from tectum._graph.value import BATCH, SHARED, Array
from tectum._kernel import Kernel
from tectum._layout import Layout
from tectum._signature import Signature, read_extras

if TYPE_CHECKING:
    from tectum._network import Network


class Stream:
    """``stream(x)`` takes an ``(inputs,)`` or ``(rows, inputs)`` array and returns the output.

    The first step fixes the shape, and takes a copy of the weights. Both last until ``reset``.
    """

    def __init__(
        self,
        network: Network,
        architecture: Architecture,
        compile: Callable[[Signature], Kernel],
        population: Any,
        *,
        decode: bool,
    ) -> None:
        self._network, self._architecture, self._compile = network, architecture, compile
        self._population, self._decode = population, decode
        self._backend, self._dtype = network.backend, network.dtype
        if population is not None and np.shape(population)[1:] != network.parameters.shape:
            raise DataError(
                f"parameters must have shape (rows, {network.parameters.size}), "
                f"not {np.shape(population)}."
            )
        self.reset()

    def reset(self) -> None:
        """Forget the state, bring back retired rows, and take up the current weights."""
        self._shape: tuple[int, ...] | None = None
        self._repeat: Callable[[], None] | None = None
        self._state: Any = None
        self._live: Array | None = None

    @property
    def state(self) -> Array | None:
        """A copy of the ``(rows, state_size)`` state, or None before the first step."""
        return None if self._state is None else self._backend.to_numpy(self._state).copy()

    def retire(self, rows: ArrayLike) -> None:
        """Stop working on some rows, given by index or as a mask. Their outputs become zero."""
        if self._shape is None:
            raise DataError("Rows can be retired once the stream has taken a step.")
        live = np.ones(self._layout.count, bool) if self._live is None else self._live
        try:
            live[rows if np.size(rows) else []] = False  # type: ignore[index]
        except IndexError as error:
            raise DataError(f"The stream has {len(live)} rows: {error}") from error
        self._live, self._repeat = live, None

    def __call__(self, x: Any, *, side: Mapping[str, Any] | None = None) -> Array:
        backend = self._backend
        x = backend.asarray(x, self._dtype, "x")
        if x.shape != self._shape:
            self._begin(x.shape)
        backend.write(self._x, x)
        if self._side or side:
            self._write_side(side)
        if self._repeat:
            self._repeat()
        else:
            self._launch()
        if backend.to_numpy(self._fault)[0]:
            require_finite(backend.to_numpy(x), "x")
        if self._network.state_size:
            self._keep_state()
        return backend.to_numpy(self._y).copy()

    def _begin(self, shape: tuple[int, ...]) -> None:
        network, population = self._network, self._population
        if self._shape is not None:
            raise DataError(f"x has shape {shape}, and earlier steps {self._shape}. Call reset().")
        rows = "rows" if population is None else len(population)
        count = shape[0] if len(shape) == 2 else 1
        if shape not in ((network.inputs,), (count, network.inputs)) or rows not in ("rows", count):
            raise DataError(f"A step must have shape ({rows}, {network.inputs}), not {shape}.")
        weights = network.parameters if population is None else population
        weights = as_floats(weights, self._dtype, "parameters").copy()
        self._weights = self._backend.asarray(weights, self._dtype)
        self._layout, self._shape = Layout.regular(count), shape
        self._x = self._backend.empty(shape, self._dtype)
        self._side = [
            self._backend.empty((count, w), self._dtype) for w in network.side_inputs.values()
        ]

    def _write_side(self, side: Mapping[str, Any] | None) -> None:
        if side and self._shape and len(self._shape) == 1:
            side = {name: np.reshape(value, (1, -1)) for name, value in side.items()}
        tables = read_extras(self._architecture, side, None, BATCH, self._layout, self._dtype)
        for buffer, table in zip(self._side, tables, strict=True):
            self._backend.write(buffer, self._backend.asarray(table, self._dtype))

    def _launch(self) -> None:
        """Run a step from scratch. Later steps repeat it on the same buffers."""
        has_state, takes_state = bool(self._network.state_size), self._state is not None
        signature = Signature(
            BATCH,
            training=False,
            takes_state=takes_state,
            returns_state=has_state,
            decodes=self._decode,
            parameter_axis=SHARED if self._population is None else BATCH,
            stepping=True,
        )
        inputs = [self._weights, self._x, *self._side, *[self._state] * takes_state]
        rows = None if self._live is None else np.flatnonzero(self._live)
        call = self._compile(signature).start(inputs, self._layout, rows=rows)
        y, *self._next_state, self._fault = call.outputs
        self._y = y.reshape(*self._x.shape[:-1], y.shape[-1])
        # The very first step starts from the layers' own initial states, so it is another program.
        self._repeat = call.session.repeat if takes_state == has_state else None

    def _keep_state(self) -> None:
        if self._state is None:
            self._state = self._next_state[0]
        else:
            self._backend.write(self._state, self._next_state[0])
