"""A PyBrain network as one layer."""

from __future__ import annotations

import functools
import graphlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tectum import Layer, Scope, SpecError, Value, ops
from tectum_pybrain._connections import Connection, Span
from tectum_pybrain._modules import Module

MAX_UNITS = 1_000_000


@dataclass(frozen=True)
class Wiring(Layer):
    """Modules and the connections between them, with PyBrain's meaning.

    The settings are plain data, so that the layer can be saved. A module is the tuple (class, dim,
    peepholes, dimensions, remembers), or a nested ``Wiring``. A connection is the tuple (name,
    class, source, target, slice read, slice written, recurrent). Each may be cut short at its end.

    >>> import numpy as np, tectum
    >>> loop = ("loop", "IdentityConnection", "sum", "sum", (0, 1), (0, 1), True)
    >>> adder = Wiring({"sum": ("LinearLayer", 1)}, [loop], inputs=["sum"], outputs=["sum"])
    >>> tectum.Network(1, [adder])(np.ones((1, 3, 1))).ravel().tolist()
    [1.0, 2.0, 3.0]
    """

    modules: Mapping[str, Sequence[Any] | Wiring]
    connections: Sequence[Sequence[Any]]
    inputs: Sequence[str]
    outputs: Sequence[str]

    def __post_init__(self) -> None:
        parts, links = self._parts, self._links
        ends = [name for link in links for name in (link.source, link.target)]
        if unknown := {*ends, *self.inputs, *self.outputs} - parts.keys():
            raise SpecError(f"no module is called {min(unknown)!r}")
        if not self.indim or not self.outdim:
            raise SpecError(
                "a network needs an input module and an output module "
                "(PyBrain saves a module that is both as an input alone)"
            )
        if self._units > MAX_UNITS:
            raise SpecError(f"its modules have more than {MAX_UNITS} units in all")
        for link in links:
            link.check(parts[link.source].outdim, parts[link.target].indim)
        self._order()

    @functools.cached_property
    def _parts(self) -> dict[str, Module | Wiring]:
        return {name: as_layer(module) for name, module in dict(self.modules).items()}

    @property
    def _links(self) -> list[Connection]:
        return [Connection(*connection) for connection in self.connections]

    @property
    def _units(self) -> int:
        return sum(m._units if isinstance(m, Wiring) else m.dim for m in self._parts.values())

    @functools.cached_property
    def indim(self) -> int:
        return sum(self._parts[name].indim for name in self.inputs)

    @functools.cached_property
    def outdim(self) -> int:
        return sum(self._parts[name].outdim for name in self.outputs)

    @property
    def ends_in_softmax(self) -> bool:
        return all(
            part.ends_in_softmax if isinstance(part, Wiring) else part.kind == "SoftmaxLayer"
            for part in map(self._parts.__getitem__, self.outputs)
        )

    def _order(self) -> list[str]:
        sources: dict[str, list[str]] = {name: [] for name in self.modules}
        for link in self._links:
            if not link.recurrent:
                sources[link.target].append(link.source)
        try:
            return list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise SpecError(f"the loop {cycle} has no recurrent connection") from error

    def step(self, scope: Scope, x: Value) -> Value:
        parts, links = self._parts, self._links
        arriving: dict[str, list[tuple[Span, Value]]] = {name: [] for name in parts}
        fed = [name for name in self.inputs if parts[name].indim]
        for name, value in zip(fed, ops.split(x, [parts[name].indim for name in fed]), strict=True):
            arriving[name].append(((0, value.width), value))

        delayed = dict.fromkeys(link.source for link in links if link.recurrent)
        earlier = {name: scope.state(f"{name}.output", parts[name].outdim) for name in delayed}
        outputs: dict[str, Value] = {}
        for name in self._order():
            for link in (link for link in links if link.target == name):
                source = (earlier if link.recurrent else outputs)[link.source]
                arriving[name].append((link.writes, link.carry(scope, source)))
            # A bias unit takes nothing, and a value cannot be empty.
            total = _add_up(arriving[name], parts[name].indim or 1)
            outputs[name] = scope.apply(name, parts[name], total)
        for name, state in earlier.items():
            scope.update(state, outputs[name])
        return ops.concat(*(outputs[name] for name in self.outputs))


def as_layer(module: Sequence[Any] | Wiring) -> Module | Wiring:
    return module if isinstance(module, Wiring) else Module(*module)


def _add_up(terms: Sequence[tuple[Span, Value]], width: int) -> Value:
    """Sum values that each cover a span of columns; columns that none covers are zero."""
    edges = sorted({0, width, *(edge for span, _ in terms for edge in span)})
    pieces = []
    for start, stop in itertools.pairwise(edges):
        covering = [v[start - a : stop - a] for (a, b), v in terms if a <= start < b]
        first, *rest = covering or [ops.zeros_like(ops.constant(0), stop - start)]
        pieces.append(sum(rest, first))
    return ops.concat(*pieces)
