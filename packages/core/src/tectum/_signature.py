"""The arrays of a call on a network: how they are checked, and the program that takes them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tectum import ops
from tectum._architecture import Architecture
from tectum._arrays import Convert, as_floats, is_on_device, require_finite
from tectum._errors import DataError
from tectum._graph.differentiate import gradients
from tectum._graph.program import Part, Program, argument, tracing
from tectum._graph.value import BATCH, SEQUENCE, SHARED, Array, Axis, Shape
from tectum._layout import Layout, Sequences, is_sequences


class Signature(NamedTuple):
    """Everything about a call that decides which program it runs."""

    axis: Axis
    training: bool
    takes_state: bool
    returns_state: bool
    decodes: bool = False
    wrt: tuple[str, ...] = ()
    """The arguments whose gradients a second part returns."""
    parameter_axis: Axis = SHARED
    stepping: bool = False


def argument_shapes(architecture: Architecture, signature: Signature) -> dict[str, Shape]:
    declared = architecture.declared
    shapes = {
        "parameters": Shape(signature.parameter_axis, declared.parameters.size),
        "x": Shape(signature.axis, architecture.inputs),
        **{name: Shape(signature.axis, width) for name, width in declared.side_inputs.items()},
    }
    if signature.takes_state:
        shapes["state"] = Shape(BATCH, declared.states.size)
    return shapes


def trace_program(architecture: Architecture, signature: Signature, dtype: Any) -> Program:
    named = {name: argument(s) for name, s in argument_shapes(architecture, signature).items()}
    if unknown := set(signature.wrt) - named.keys():
        raise DataError(f"wrt= names {min(unknown)!r}, and this call has {', '.join(named)}.")
    with tracing():
        trace = architecture.trace(
            named["parameters"],
            named["x"],
            training=signature.training,
            state=named.get("state"),
            side={name: named[name] for name in architecture.declared.side_inputs},
            stepping=signature.stepping,
        )
        outputs = [trace.decoded() if signature.decodes else trace.output]
    if signature.returns_state:
        outputs.append(trace.state)
    if signature.stepping:
        # NaN unless the input is finite. A step is too short to afford a check on the host.
        outputs.append(ops.sum_rows(ops.sum(0 * named["x"])))
    parts = [Part(list(named.values()), outputs)]
    if signature.wrt:
        seeds = [argument(output.shape) for output in outputs]
        wrt = [named[name] for name in signature.wrt]
        parts.append(Part(seeds, gradients(list(zip(outputs, seeds, strict=True)), wrt)))
    return Program(parts, dtype)


def read_inputs(
    architecture: Architecture, x: Any, dtype: np.dtype[Any], convert: Convert
) -> tuple[Array, Layout, Axis]:
    """Check ``x``, and return it as a table of rows or steps."""
    width = architecture.inputs
    takes_grids = architecture.grid_dimensions or not architecture.declared.states
    if is_sequences(x):
        packed = Sequences.of(x, dtype, "x", convert)
        table, layout, axis = packed.values, packed.layout, SEQUENCE
    else:
        table = convert(x, dtype, "x")
        layout, axis = Layout.regular(len(table) if table.ndim else 0), BATCH
    if table.ndim != 2 or table.shape[1] != width or (layout.grid[1:] and not takes_grids):
        given = layout.describe(table.shape[-1]) if axis is SEQUENCE else f"shape {table.shape}"
        raise DataError(
            f"The network takes {width} inputs: x must have shape (batch, time, {width}) or "
            f"(batch, {width}), or be a list of (time, {width}) arrays. It was given {given}."
        )
    if axis is SEQUENCE:
        packed.require_finite("x")
    else:
        require_finite(table, "x")
    return table, layout, axis


def read_like(
    data: Any, shape: Shape, layout: Layout, dtype: np.dtype[Any], name: str, convert: Convert
) -> Array:
    """Check an array that has to go with ``x``. A last axis of width 1 may be left out."""
    if shape.axis is BATCH:
        table = convert(data, dtype, name)
        rows = layout.count, shape.width
        if rows not in (table.shape, (*table.shape, 1)):
            raise DataError(f"{name} must have shape {rows}, not {table.shape}.")
        return table.reshape(rows)
    if shape.width == 1 and not isinstance(data, Sequences):
        data = _with_column(data, max(len(layout.grid), 1))
    packed = Sequences.of(data, dtype, name, convert)
    width = packed.values.shape[-1]
    if width != shape.width or not packed.layout.matches(layout):
        expected, given = layout.describe(shape.width), packed.layout.describe(width)
        raise DataError(f"{name} must be {expected}, not {given}.")
    return packed.values


def _with_column(data: Any, step_axes: int) -> Any:
    if isinstance(data, list):
        return [np.expand_dims(one, -1) if np.ndim(one) == step_axes else one for one in data]
    if np.ndim(data) != step_axes + 1:
        return data
    return data[..., None] if is_on_device(data) else np.expand_dims(data, -1)


def read_extras(
    architecture: Architecture,
    side: Mapping[str, Any] | None,
    state: Any,
    axis: Axis,
    layout: Layout,
    dtype: np.dtype[Any],
    convert: Convert = as_floats,
) -> list[Array]:
    """Check the side inputs and the state, and return them in the order of the program."""
    declared, side = architecture.declared, side or {}
    if state is None and not side and not declared.side_inputs:
        return []
    if side.keys() != declared.side_inputs.keys():
        raise DataError(f"side= must hold {list(declared.side_inputs)}, and has {list(side)}.")
    wanted = [
        (name, side[name], Shape(axis, width)) for name, width in declared.side_inputs.items()
    ]
    if state is not None:
        wanted.append(("state", state, Shape(BATCH, declared.states.size)))
    tables = []
    for name, data, shape in wanted:
        tables.append(read_like(data, shape, layout, dtype, name, convert))
        require_finite(tables[-1], name)
    return tables
