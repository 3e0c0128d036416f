"""What a layer may ask for while it is traced: parameters, states, side inputs and other layers."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from tectum import ops
from tectum._errors import DataError, SpecError, TraceError
from tectum._graph import build
from tectum._graph.recurrence import State
from tectum._graph.value import (
    SHARED,
    Array,
    Axis,
    Op,
    Operand,
    Shape,
    Value,
    broadcast,
    lift,
    zeros,
)
from tectum._layer import Layer
from tectum._memory import require_memory
from tectum._plugins.registries import layers
from tectum._plugins.spec import Spec
from tectum.init import Initializer, glorot

MOST_LAYERS = 10_000
"""Every use of a layer is traced and compiled, so a loop over a huge count would never end."""
MOST_PARAMETERS = 2**62


class Slot(NamedTuple):
    """Where a named parameter or state lies in its flat array."""

    start: int
    shape: tuple[int, ...]

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))


class Slots(dict[str, Slot]):
    """Slots in the order in which they were first asked for."""

    is_closed = False

    @property
    def size(self) -> int:
        return self[next(reversed(self))].span.stop if self else 0

    def claim(self, name: str, shape: tuple[int, ...]) -> Slot:
        if name not in self and not self.is_closed:
            self[name] = Slot(self.size, shape)
        if name not in self:
            raise TraceError(f"{name!r} is new. A layer must ask for the same names every time.")
        if self[name].shape != shape:
            raise TraceError(
                f"{name!r} has shape {self[name].shape}, and is now asked for as {shape}."
            )
        return self[name]

    def views(self, flat: Array) -> dict[str, Array]:
        leading = flat.shape[:-1]
        return {name: flat[..., s.span].reshape(*leading, *s.shape) for name, s in self.items()}


@dataclass
class Declarations:
    """All that the layers of a network ask for."""

    parameters: Slots = field(default_factory=Slots)
    states: Slots = field(default_factory=Slots)
    initializers: dict[str, Initializer] = field(default_factory=dict)
    side_inputs: dict[str, int] = field(default_factory=dict)
    unstreamable: dict[str, None] = field(default_factory=dict)
    """The layers that need whole sequences."""


class _Open(NamedTuple):
    """A state that has been read, and waits for its update."""

    name: str
    state: State | None
    reverse: bool


@dataclass(eq=False)
class Tracer:
    """One pass over a network's layers."""

    declared: Declarations
    parameters: Value
    side: dict[str, Value]
    state: Value | None
    training: bool
    stepping: bool
    """Whether this is a single step, whose states come in and go out, and not a loop."""
    open: dict[Value, _Open] = field(default_factory=dict)
    finals: dict[str, Value] = field(default_factory=dict)
    uses: collections.Counter[str] = field(default_factory=collections.Counter)
    sliced: dict[str, Value] = field(default_factory=dict)
    applied: int = 0


@dataclass(frozen=True, eq=False)
class Scope:
    """A layer's view of the network. Names are local to the layer."""

    _tracer: Tracer
    _axis: Axis
    _prefix: str = ""
    _reverse: bool = False

    @property
    def training(self) -> bool:
        """Whether the network is being trained. It is fixed when tracing, so ``if`` can use it."""
        return self._tracer.training

    @property
    def reverse(self) -> bool:
        """Whether this layer runs from the last step to the first."""
        return self._reverse

    def parameter(
        self, name: str, shape: int | tuple[int, ...], init: Initializer | None = None
    ) -> Value:
        """A trained vector or matrix. By default a vector starts at zero, a matrix by Glorot."""
        tracer, name = self._tracer, self._prefix + name
        shape = _sizes(name, shape)
        if len(shape) > 2:
            raise TraceError(f"{name!r} must be a vector or a matrix, not of shape {shape}.")
        slot = tracer.declared.parameters.claim(name, shape)
        if slot.span.stop > MOST_PARAMETERS:
            raise SpecError(f"{name!r} has shape {shape}, which no memory can hold.")
        if not tracer.declared.parameters.is_closed:
            default = glorot if len(shape) == 2 else 0.0
            tracer.declared.initializers.setdefault(name, default if init is None else init)
        if name not in tracer.sliced:
            tracer.sliced[name] = build.reshape(tracer.parameters[slot.span], math.prod(shape[:-1]))
        return tracer.sliced[name]

    @overload
    def dense(  # type: ignore[overload-overlap]
        self, name: str, *inputs: Value, units: int, parts: Literal[1] = 1, bias: bool = ...,
        init: Initializer = ..., bias_init: Initializer | tuple[Initializer, ...] = ...,
    ) -> Value: ...  # fmt: skip
    @overload
    def dense(
        self, name: str, *inputs: Value, units: int | tuple[int, ...], parts: int = ...,
        bias: bool = ..., init: Initializer = ...,
        bias_init: Initializer | tuple[Initializer, ...] = ...,
    ) -> tuple[Value, ...]: ...  # fmt: skip
    def dense(
        self,
        name: str,
        *inputs: Value,
        units: int | tuple[int, ...],
        parts: int = 1,
        bias: bool = True,
        init: Initializer = glorot,
        bias_init: Initializer | tuple[Initializer, ...] = 0.0,
    ) -> Value | tuple[Value, ...]:
        """A bias plus one product for each input, cut into ``parts`` or by a tuple of ``units``.

        The parameters are ``name.weight0``, ``name.weight1``, ..., each of shape (input width, all
        units), and ``name.bias``. Each part is initialised as a matrix of its own, and
        ``bias_init`` may have an entry for each.
        """
        widths = _sizes(self._prefix + name, units) * parts
        if not inputs or not widths:
            raise TraceError(f"{self._prefix + name!r} needs an input or more, and a part or more.")
        terms = [
            x @ self.parameter(f"{name}.weight{i}", (x.width, sum(widths)), _by_part(init, widths))
            for i, x in enumerate(inputs)
        ]
        if bias:
            terms.insert(
                0, self.parameter(f"{name}.bias", sum(widths), _by_part(bias_init, widths))
            )
        total = sum(terms[1:], terms[0])
        return total if parts == 1 and not isinstance(units, tuple) else ops.split(total, widths)

    def state(self, name: str, width: int, initial: Operand = 0) -> Value:
        """The value that ``update`` was given at the last step, and ``initial`` at the first.

        A state that the caller passes in replaces ``initial``.
        """
        tracer = self._tracer
        name = self._name_of_state(name)
        slot = tracer.declared.states.claim(name, _sizes(name, width))
        start = lift(initial) if tracer.state is None else tracer.state[slot.span]
        start = start if start.width == width else start + zeros(Shape(SHARED, width))
        if tracer.stepping:
            # A node of its own, by which update knows it.
            state, previous = None, Value(Op.COPY, (start,), Shape(self._axis, width))
        else:
            state = State(start, self._axis, reverse=self._reverse)
            (previous,) = state.previous
        tracer.open[previous] = _Open(name, state, self._reverse)
        return previous

    def neighbours(self, name: str, width: int, dimensions: int) -> tuple[Value, ...]:
        """A state on a grid: its values one place back along each axis; zero past the border."""
        name = self._name_of_state(name)
        self._tracer.declared.unstreamable[f"the grid state {name!r}"] = None
        start = zeros(Shape(SHARED, *_sizes(name, width)))
        state = State(start, self._axis, reverse=self._reverse, grid=dimensions)
        self._tracer.open[state.previous[0]] = _Open(name, state, self._reverse)
        return state.previous

    def _name_of_state(self, name: str) -> str:
        name = self._prefix + name
        if not (self._axis.has_steps or self._tracer.stepping):
            raise DataError(
                f"A recurrent layer (its state is {name!r}) was given rows that form no sequences. "
                "Pass a (batch, time, inputs) array or a list of (time, inputs) arrays, put the "
                "layer before any pooling, or use stream() to give it one step at a time."
            )
        # A layer that is applied twice shares its weights, but not its state.
        self._tracer.uses[name] += 1
        return name if self._tracer.uses[name] == 1 else f"{name}#{self._tracer.uses[name]}"

    def update(self, state: Value | tuple[Value, ...], new: Operand) -> Value:
        """Set the next value of what ``state`` or ``neighbours`` returned, and return it."""
        previous = state[0] if isinstance(state, tuple) else state
        if previous not in self._tracer.open:
            raise TraceError("update takes a value that scope.state returned, and only once.")
        name, loop, reverse = self._tracer.open.pop(previous)
        new = lift(new)
        if new.shape.size != previous.width:
            raise TraceError(
                f"The state {name!r} of width {previous.width} cannot become {new.shape}."
            )
        new = loop.close(new) if loop else broadcast(new, previous.shape)
        self._tracer.finals[name] = build.last(new, reverse=reverse) if loop else new
        return new

    def input(self, name: str, width: int = 1) -> Value:
        """A side input, such as time stamps, exactly as the caller gave it."""
        tracer = self._tracer
        if tracer.declared.side_inputs.setdefault(name, width) != width:
            raise TraceError(f"The side input {name!r} is asked for with two widths.")
        if not tracer.declared.parameters.is_closed:
            return zeros(Shape(self._axis, width))
        if name not in tracer.side:
            raise DataError(f"This network needs a side input: pass side={{{name!r}: array}}.")
        return tracer.side[name]

    def apply(
        self, name: str, layer: Layer | Spec | str, x: Value, *, reverse: bool = False
    ) -> Value:
        """Run a layer inside this one, from the last step to the first if ``reverse``.

        Using a name again shares that layer's weights.
        """
        self._tracer.applied += 1
        if self._tracer.applied > MOST_LAYERS:
            raise SpecError(
                f"A network may apply at most {MOST_LAYERS:,} layers, with nested and repeated "
                "ones counted. For more repeats, use ops.scan."
            )
        built = layers.build(layer)
        if not isinstance(built, Layer):
            raise SpecError(f"Expected a layer or the spec of one, not {layer!r}.")
        if reverse or type(built).sequence is not Layer.sequence:
            self._tracer.declared.unstreamable[type(built).__name__] = None
        inner = replace(
            self,
            _axis=self._axis if x.axis is SHARED else x.axis,
            _prefix=f"{self._prefix}{name}.",
            _reverse=self._reverse != reverse,
        )
        y = built.sequence(inner, x)
        if not isinstance(y, Value) or y.shape.rows > 1:
            raise TraceError(f"{type(built).__name__} must return one traced row, not {y!r}.")
        return broadcast(y, Shape(x.axis, y.width)) if y.axis is SHARED else y


def _sizes(name: str, shape: Any) -> tuple[int, ...]:
    sizes = shape if isinstance(shape, tuple) else (shape,)
    if not sizes or any(isinstance(n, bool) or not isinstance(n, Integral) or n < 1 for n in sizes):
        raise SpecError(f"The size of {name!r} must be a whole number above 0, not {shape!r}.")
    return tuple(map(int, sizes))


def draw(init: Initializer, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    values = np.asarray(init(rng, shape) if callable(init) else init)
    try:
        return np.broadcast_to(values, shape)
    except ValueError as error:
        raise SpecError(f"init= gave shape {values.shape} for a parameter of {shape}.") from error


def _by_part(init: Initializer | tuple[Initializer, ...], widths: Sequence[int]) -> Initializer:
    if isinstance(init, np.ndarray):
        return init
    inits = init if isinstance(init, tuple) else (init,) * len(widths)
    if len(inits) != len(widths):
        raise SpecError(f"bias_init has {len(inits)} entries for {len(widths)} parts.")

    def draw_parts(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        pairs = zip(inits, widths, strict=True)
        return np.concatenate([draw(one, rng, (*shape[:-1], width)) for one, width in pairs], -1)

    return draw_parts


def initial_parameters(declared: Declarations, seed: Any, dtype: np.dtype[Any]) -> Array:
    rng, count = np.random.default_rng(seed), declared.parameters.size
    largest = max((math.prod(slot.shape) for slot in declared.parameters.values()), default=0)
    require_memory(
        count * dtype.itemsize + 16 * largest,  # each is drawn in float64, and its parts joined
        f"A network of {count:,} parameters",
        "Use fewer units.",
    )
    flat = np.empty(count, dtype)
    for name, view in declared.parameters.views(flat).items():
        view[...] = draw(declared.initializers[name], rng, view.shape)
    return flat
