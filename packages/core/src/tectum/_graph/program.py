"""A finished graph with its arguments and results: what a backend is asked to compile."""

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tectum._errors import DataError, SpecError, TraceError
from tectum._graph.simplify import simplify
from tectum._graph.traverse import components, toposort
from tectum._graph.value import SHARED, Op, Shape, Value

_sites: ContextVar[Iterator[int]] = ContextVar("sites", default=itertools.count())  # noqa: B039


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Number the uses of noise from zero, so that tracing a function again gives the same noise."""
    token = _sites.set(itertools.count())
    try:
        yield
    finally:
        _sites.reset(token)


def next_noise_site() -> int:
    return next(_sites.get())


def argument(shape: Shape) -> Value:
    """A new input of a graph, whose numbers come with each call."""
    return Value(Op.INPUT, (), shape)


def float_dtype(dtype: DTypeLike) -> np.dtype[np.floating]:
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise SpecError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")
    return np.dtype(dtype)


class Part(NamedTuple):
    """One call's arguments and results. A later part may use all that earlier ones knew."""

    inputs: Sequence[Value]
    outputs: Sequence[Value]


class Program:
    """A simplified and checked graph, in one or more parts that are called in turn.

    A forward pass and its pullback are two parts of one program, so the schedule decides what the
    first has to keep for the second.
    """

    def __init__(
        self, parts: Sequence[Part], dtype: DTypeLike, in_place: Iterable[tuple[int, int]] = ()
    ) -> None:
        self.dtype = float_dtype(dtype)
        self.in_place = dict(in_place)
        """For each shared result that is written into an argument's buffer, that argument."""
        self.inputs = [value for part in parts for value in part.inputs]
        self.outputs = simplify([value for part in parts for value in part.outputs])
        remaining = iter(self.outputs)
        self.parts = [Part(part.inputs, [next(remaining) for _ in part.outputs]) for part in parts]
        self.nodes = toposort(self.outputs)
        self._verify()
        self.order = components(self.outputs)
        axes = dict.fromkeys(node.axis for node in self.nodes)
        self.counted_axes = [axis for axis in axes if axis.steps is not None]
        self.grid_dimensions = max(map(_grid_dimensions, self.nodes), default=0)

    def _verify(self) -> None:
        inputs = set(self.inputs)
        for node in self.nodes:
            if node.op is Op.INPUT and node not in inputs:
                raise TraceError(
                    "A traced value was kept from another trace, and used in this one."
                )
            if node.op is Op.DELAY and node.attr.source is None:
                raise TraceError("A state is read but never updated.")
        for result, index in self.in_place.items():
            new, old = self.outputs[result].shape, self.inputs[index].shape
            if new != old or new.axis is not SHARED:
                raise DataError(
                    f"out= puts a result of shape {new} into an argument of shape {old}. Only a "
                    "shared vector or matrix that keeps its shape can be updated in place."
                )
        operands = [
            arg
            for node in self.nodes
            for side, arg in enumerate(node.args)
            if side == 0 or node.op not in (Op.MATMUL, Op.LOOKUP)
        ]
        if any(v.shape.rows > 1 and v.axis is not SHARED for v in (*operands, *self.outputs)):
            raise TraceError(
                "A matrix that differs from example to example can only be multiplied by, "
                "or looked up in."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.listing == other.listing

    def __hash__(self) -> int:
        return hash(self.listing)

    @functools.cached_property
    def listing(self) -> str:
        """The program as text. Two programs with one listing compute the same thing."""
        names = {node: f"v{i}" for i, node in enumerate(dict.fromkeys(self.inputs + self.nodes))}
        scans = {axis: f" scan {index}" for index, axis in enumerate(self.counted_axes)}
        lines = [str(self.dtype)]
        for node, name in names.items():
            attr = node.attr
            if node.op is Op.DELAY:
                attr = names[attr.source], attr.reverse, attr.along, attr.halts
            elif node.op is Op.TABLE:
                attr = hashlib.sha256(attr).hexdigest()
            operands = [names[arg] for arg in node.args] + ([] if attr is None else [repr(attr)])
            scan = scans.get(node.axis, "")
            lines.append(
                f"{name} = {node.op.name.lower()}({', '.join(operands)}) {node.shape}{scan}"
            )
        for part in self.parts:
            lines.append(" -> ".join(" ".join(names[value] for value in side) for side in part))
        lines += [f"result {new} in argument {old}" for new, old in self.in_place.items()]
        return "\n".join(lines)


def _grid_dimensions(node: Value) -> int:
    if node.op is Op.FLIP:
        return int(node.attr) + 1
    if node.op in (Op.DELAY, Op.POSITION) and node.attr.along is not None:
        return int(node.attr.along) + 1
    return 0
