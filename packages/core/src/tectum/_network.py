"""``Network``: layers, their weights and a backend."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from tectum import _files, _probe
from tectum._architecture import Architecture, Trace
from tectum._arrays import Convert, as_floats, is_on_device
from tectum._backend import Backend, choose_backend
from tectum._errors import DataError, ModelFileError, TraceError
from tectum._graph.program import Program, float_dtype
from tectum._graph.value import BATCH, SEQUENCE, Array, Axis, Value
from tectum._kernel import Call, Kernel, Seed
from tectum._layer import HostLoss, Layer, Loss
from tectum._layout import Layout, Sequences
from tectum._plugins.spec import Spec
from tectum._scope import Slots, initial_parameters
from tectum._signature import Signature, read_extras, read_inputs, read_like, trace_program
from tectum._stream import Stream


class Network:
    """A stack of layers with one flat array of parameters.

    ``x`` is a ``(batch, time, inputs)`` array, a list of ``(time, inputs)`` arrays, a
    ``(batch, inputs)`` array for layers without state, or a batch of grids. Results come back in
    the same form. Every call uses the current parameters, and several threads may call at once.
    An ``x`` that is on a GPU stays there, unchecked for NaN, and gives the backend's own buffers.
    """

    def __init__(
        self,
        inputs: int,
        layers: Sequence[Layer | Spec | str],
        *,
        loss: Loss | HostLoss | Spec | str | None = None,
        seed: int | Sequence[int] | None = 0,
        backend: Backend | Spec | str = "auto",
        dtype: DTypeLike = "float32",
    ) -> None:
        architecture = Architecture(inputs, layers, loss)
        parameters = initial_parameters(architecture.declared, seed, float_dtype(dtype))
        self._assemble(architecture, parameters, backend)

    def _assemble(
        self, architecture: Architecture, parameters: Array, backend: Backend | Spec | str
    ) -> None:
        self._architecture = architecture
        self.inputs, self.outputs = architecture.inputs, architecture.outputs
        self.layers, self.loss = architecture.layers, architecture.loss
        self.pools = architecture.pools
        """Whether a sequence gives one output, and not one for each step."""
        self.takes_indices = architecture.looks_up
        """Whether a layer looks up rows of a table, so that inputs must not be scaled."""
        self.grid_dimensions = architecture.grid_dimensions
        self.can_stream, self.state_size = architecture.can_stream, architecture.state_size
        self.side_inputs: Mapping[str, int] = architecture.declared.side_inputs
        """The width of each side input that a layer asks for."""
        self.dtype, self._parameters = parameters.dtype, parameters
        architecture.declared.initializers.clear()  # closures, which could not be pickled
        self._backend = choose_backend(backend)
        self._kernels: dict[Signature, Kernel] = {}

    @property
    def backend(self) -> Backend:
        return self._backend

    @backend.setter
    def backend(self, backend: Backend | Spec | str) -> None:
        self._backend, self._kernels = choose_backend(backend), {}

    @property
    def parameters(self) -> Array:
        """Every parameter, in one writable array. Assigning copies into it."""
        return self._parameters

    @parameters.setter
    def parameters(self, values: Any) -> None:
        values = as_floats(values, self.dtype, "parameters")
        if values.shape != self._parameters.shape:
            raise DataError(f"parameters has shape {self._parameters.shape}, not {values.shape}.")
        self._parameters[...] = values

    @property
    def named_parameters(self) -> dict[str, Array]:
        """Views of ``parameters``, named by the layer's position and then as the layer chose."""
        return self.name_parameters(self._parameters)

    def name_parameters(self, flat: Array) -> dict[str, Array]:
        """Views of any array that is laid out like ``parameters``, such as a gradient."""
        return self._architecture.declared.parameters.views(flat)

    def name_states(self, flat: Array) -> dict[str, Array]:
        """Views of a ``(batch, state_size)`` array."""
        return self._architecture.declared.states.views(flat)

    def __call__(
        self,
        x: Any,
        *,
        side: Mapping[str, Any] | None = None,
        state: Any = None,
        return_state: bool = False,
        decode: bool = False,
        training: bool = False,
        seed: Seed = 0,
    ) -> Any:
        """The output, or with ``return_state`` the output and each sequence's final state.

        ``side`` holds side inputs, shaped like ``x``. ``state``, of shape (batch, state_size),
        continues from an earlier call. ``decode`` has the network's loss turn outputs into
        predictions. ``training`` switches on random masks, which ``seed`` fixes.
        """
        inputs, form = self._read(x, side, state)
        signature = Signature(form.axis, training, state is not None, return_state, decode)
        kernel = self._kernel(signature)
        outputs = kernel.start(inputs, form.layout, seed=seed).outputs
        if decode and isinstance(self.loss, HostLoss):
            results = form._replace(convert=as_floats).present(kernel, 0, outputs)
            results[0] = self.loss.decode(self.loss_parameters(self._parameters), results[0])
        else:
            results = form.present(kernel, 0, outputs)
        return tuple(results) if return_state else results[0]

    def vjp(
        self,
        x: Any,
        *,
        wrt: str | tuple[str, ...] = "parameters",
        side: Mapping[str, Any] | None = None,
        state: Any = None,
        return_state: bool = False,
        training: bool = False,
        seed: Seed = 0,
    ) -> tuple[Any, Pullback]:
        """What calling the network returns, and a function from ``dy`` to the gradient.

        ``wrt`` names one or a tuple of "parameters", "x", "state" and the side inputs.
        """
        names = (wrt,) if isinstance(wrt, str) else tuple(wrt)
        inputs, form = self._read(x, side, state)
        signature = Signature(form.axis, training, state is not None, return_state, wrt=names)
        kernel = self._kernel(signature)
        # Copies, because the pullback may be called after the originals have changed.
        rereads = kernel.executable.rereads
        inputs = [self._copy(array) if i in rereads else array for i, array in enumerate(inputs)]
        call = kernel.start(inputs, form.layout, seed=seed)
        results = form.present(kernel, 0, call.outputs)
        pullback = Pullback(kernel, call, form, single=isinstance(wrt, str))
        return tuple(results) if return_state else results[0], pullback

    def _copy(self, array: Any) -> Any:
        if isinstance(array, np.ndarray):
            return array.copy()
        self._backend.write(copy := self._backend.empty(array.shape, self.dtype), array)
        return copy

    def _read(self, x: Any, side: Mapping[str, Any] | None, state: Any) -> tuple[list[Any], _Form]:
        """The checked arguments of a call, in the order of its program."""
        stays = is_on_device(x.values if isinstance(x, Sequences) else x)
        convert = self._backend.asarray if stays else as_floats
        table, layout, axis = read_inputs(self._architecture, x, self.dtype, convert)
        extras = read_extras(self._architecture, side, state, axis, layout, self.dtype, convert)
        return [self._parameters, table, *extras], _Form(x, layout, axis, convert)

    def stream(self, parameters: Any = None, *, decode: bool = False) -> Stream:
        """A function that takes one step at a time and keeps the state.

        ``parameters``, of shape (rows, parameters), gives each row its own weights.
        """
        self._architecture.require_streamable()
        return Stream(self, self._architecture, self._kernel, parameters, decode=decode)

    def trace(
        self,
        parameters: Value,
        x: Value,
        *,
        training: bool = False,
        state: Value | None = None,
        side: Mapping[str, Value] | None = None,
        stepping: bool = False,
    ) -> Trace:
        """Use the network inside a function for ``tectum.compile``.

        ``parameters`` is one vector, or a row for each example. With ``stepping``, ``x`` is a
        single step, perhaps of the caller's own scan, and the trace's ``state`` is the next state.
        """
        for name, value, size in (
            ("parameters", parameters, self._parameters.size),
            ("state", state, self.state_size),
        ):
            if value is not None and value.shape.size != size:
                raise TraceError(f"{name} must have width {size}, not shape {value.shape}.")
        return self._architecture.trace(
            parameters, x, training=training, state=state, side=side, stepping=stepping
        )

    def program(
        self,
        *,
        sequences: bool = True,
        training: bool = False,
        takes_state: bool = False,
        return_state: bool = False,
        wrt: tuple[str, ...] = (),
        dtype: DTypeLike | None = None,
    ) -> Program:
        """A call or a ``vjp`` for a ``tectum.compiler.Kernel``, to run on buffers of one's own.

        The first part takes the parameters, ``x``, each of ``side_inputs`` and perhaps the state,
        and gives the output and perhaps the final state. With ``wrt``, a second part takes the
        gradient of each of those results, and gives that of each argument named.
        """
        axis = SEQUENCE if sequences else BATCH
        signature = Signature(axis, training, takes_state, return_state, wrt=wrt)
        return trace_program(self._architecture, signature, self.dtype if dtype is None else dtype)

    def astype(self, dtype: DTypeLike) -> Self:
        """A copy that has weights of its own, and works in this precision."""
        twin = copy.copy(self)
        twin.dtype = float_dtype(dtype)
        twin._parameters = self._parameters.astype(twin.dtype)
        return twin

    def loss_parameters(self, flat: Array) -> dict[str, Array]:
        """The views of ``flat`` that belong to the loss, under the loss's own names."""
        named = self.name_parameters(flat).items()
        return {name[5:]: view for name, view in named if name.startswith("loss.")}

    def _kernel(self, signature: Signature) -> Kernel:
        if signature not in self._kernels:
            program = trace_program(self._architecture, signature, self.dtype)
            self._kernels[signature] = Kernel(program, self._backend)
        return self._kernels[signature]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens."""
        _files.save(self, path)

    def export(self) -> dict[str, Any]:
        """All that ``restore`` needs, as plain data and arrays."""
        return {
            "inputs": self.inputs,
            "layers": self._architecture.layer_specs(),
            "loss": self._architecture.loss_spec(),
            "dtype": self.dtype.name,
            "parameters": self.named_parameters,
            "probe": _probe.record(self._architecture, self._parameters),
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        inputs, layers, arrays = saved["inputs"], saved["layers"], saved["parameters"]
        # Shapes come first, so that a file's claims allocate no more than it holds. The layers'
        # go before the loss is traced, as that may build a table as wide as their output.
        architecture = Architecture(inputs, layers)
        slots = architecture.declared.parameters
        if saved["loss"] is not None:
            _require_same_shapes(slots.keys(), arrays, slots)
            architecture = Architecture(inputs, layers, saved["loss"])
            slots = architecture.declared.parameters
        _require_same_shapes(slots.keys() | arrays.keys(), arrays, slots)
        network = cls.__new__(cls)
        network._assemble(architecture, np.empty(slots.size, float_dtype(saved["dtype"])), "auto")
        for name, view in network.named_parameters.items():
            view[...] = arrays[name]
        _probe.verify(architecture, network.parameters, saved["probe"], layers)
        return network

    def describe(self) -> dict[str, Any]:
        """Facts for ``tectum show``."""
        return {
            "inputs": self.inputs,
            "layers": self._architecture.layer_specs(),
            "outputs": self.outputs,
            "parameters": self._parameters.size,
            "dtype": self.dtype.name,
            "backend": self._backend.name,
        }

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_kernels": {}}

    def __repr__(self) -> str:
        return f"Network({self.inputs}, {list(self.layers)}, backend={self._backend.name!r})"


def _require_same_shapes(names: Iterable[str], saved: Mapping[str, Array], slots: Slots) -> None:
    for name in sorted(names):
        then, now = (d[name].shape if name in d else None for d in (saved, slots))
        if then != now:
            raise ModelFileError(
                f"The parameter {name!r} was saved with shape {then} and now has shape {now}: "
                "its layer has been changed since. Use the version that saved it."
            )


class Pullback:
    """Turns the gradient of a network's output into that of its arguments.

    It owns what the forward pass left for it, so it may be called late, or more than once.
    """

    def __init__(self, kernel: Kernel, call: Call, form: _Form, *, single: bool) -> None:
        self._kernel, self._call, self._form = kernel, call, form
        self._single, self._lock = single, threading.Lock()

    def __call__(self, dy: Any, dstate: Any = None) -> Any:
        """``dy`` is shaped like the output. ``dstate`` is for a final state that was returned."""
        program, (_, layout, _, convert) = self._kernel.program, self._form
        output, *states = program.parts[1].inputs
        seeds = [read_like(dy, output.shape, layout, program.dtype, "dy", convert)]
        if states:
            dstate = np.zeros((layout.count, states[0].width)) if dstate is None else dstate
            seeds.append(
                read_like(dstate, states[0].shape, layout, program.dtype, "dstate", convert)
            )
        elif dstate is not None:
            raise DataError("dstate needs vjp(..., return_state=True).")
        with self._lock:
            gradients = self._form.present(self._kernel, 1, self._call.run(1, seeds))
        return gradients[0] if self._single else tuple(gradients)


class _Form(NamedTuple):
    """How a call's input came, which is how its results go back."""

    x: Any
    layout: Layout
    axis: Axis
    convert: Convert

    def present(self, kernel: Kernel, part: int, buffers: list[Any]) -> list[Any]:
        arrays = map(kernel.backend.to_numpy, buffers) if self.convert is as_floats else buffers
        return [
            Sequences(array, self.layout).like(self.x) if value.axis is SEQUENCE else array
            for array, value in zip(arrays, kernel.program.parts[part].outputs)  # noqa: B905
        ]
