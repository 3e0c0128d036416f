"""``tectum.compile``: any function of ``ops``, on any backend."""

import functools
import inspect
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from tectum._backend import Backend, choose_backend
from tectum._errors import DataError, TraceError
from tectum._graph.program import Part, Program, argument, float_dtype, tracing
from tectum._graph.trees import flatten, unflatten
from tectum._graph.value import BATCH, SCALAR, SEQUENCE, SHARED, Shape, Value, lift
from tectum._kernel import Call, Kernel, Seed
from tectum._layout import Layout, Sequences, is_sequences
from tectum._plugins.spec import Spec


class Compiled:
    """A function that is traced and compiled once for each set of widths that it is called with."""

    def __init__(
        self,
        function: Callable[..., Any],
        backend: Backend,
        dtype: DTypeLike,
        matrices: Collection[str],
    ) -> None:
        functools.update_wrapper(self, function)
        self.function, self.backend, self.dtype = function, backend, float_dtype(dtype)
        self._names = list(inspect.signature(function).parameters)
        self._matrices = {matrices} if isinstance(matrices, str) else set(matrices)
        if unknown := self._matrices.difference(self._names):
            raise TraceError(
                f"matrices= names {sorted(unknown)}; the function takes {self._names}."
            )
        self._kernels: dict[Hashable, tuple[Kernel, Hashable]] = {}

    def __call__(
        self, *args: Any, rows: ArrayLike | None = None, seed: Seed = 0, out: Any = None
    ) -> Any:
        """Run the function, and return the backend's buffers, nested as the function's results are.

        ``rows`` picks examples out of the arguments without copying them; results for the others
        are zero, or left as they are in ``out``, which gives buffers to write into. Among them may
        be shared arguments themselves, such as weights, which are then updated in place. ``seed``,
        a number or a tuple such as (seed, update), fixes the noise.
        """
        return self._start(args, rows, seed, out)[1]

    def bind(self, *args: Any, out: Any) -> Callable[..., None]:
        """A function of ``rows`` and ``seed`` that fills ``out``, and checks the buffers only once.

        It sees changes to arguments that are the backend's own buffers, except to counts of steps.
        """
        call = None

        def run(rows: ArrayLike | None = None, seed: Seed = 0) -> None:
            nonlocal call
            if call:
                call.again(rows, seed)
            else:
                call = self._start(args, rows, seed, out)[0]
                del call.session  # frees its working memory for the next call

        return run

    def _start(
        self, args: Sequence[Any], rows: ArrayLike | None, seed: Seed, out: Any
    ) -> tuple[Call, Any]:
        arguments = _Arguments(self.backend, self.dtype)
        forms = []
        for index, arg in enumerate(args):
            name = self._names[min(index, len(self._names) - 1)]
            leaves, form = flatten(arg)
            forms.append(form)
            for leaf in leaves:
                arguments.add(leaf, name, name in self._matrices)
        if out is not None:
            out = [one.values if isinstance(one, Sequences) else one for one in flatten(out)[0]]
        key = tuple(forms), tuple(arguments.shapes), arguments.among(out or ())
        if key not in self._kernels:
            self._kernels[key] = self._compile(*key)
        kernel, result_form = self._kernels[key]
        layout = arguments.layout()
        call = kernel.start(arguments.buffers, layout, rows=rows, seed=seed, out=out)
        results = zip(call.outputs, kernel.program.outputs, strict=True)
        return call, unflatten(result_form, [arguments.present(*pair, layout) for pair in results])

    def _compile(
        self, form: Hashable, shapes: Sequence[Shape], in_place: Sequence[tuple[int, int]]
    ) -> tuple[Kernel, Hashable]:
        inputs = [argument(shape) for shape in shapes]
        with tracing():
            results, result_form = flatten(self.function(*unflatten(form, inputs)))
        if any(result >= len(results) for result, _ in in_place):
            raise DataError(f"out= has more arrays than the function's {len(results)} results.")
        program = Program([Part(inputs, list(map(lift, results)))], self.dtype, in_place)
        return Kernel(program, self.backend), result_form


class _Arguments:
    """The arguments of one call as buffers, and what they say about the batch."""

    def __init__(self, backend: Backend, dtype: Any) -> None:
        self._backend, self._dtype = backend, dtype
        self.buffers: list[Any] = []
        self.shapes: list[Shape] = []
        self._given: list[Any] = []
        self._counts: dict[int, str] = {}
        self._layout: Layout | None = None
        self._sequences: Any = None

    def add(self, data: Any, name: str, is_matrix: bool) -> None:
        if is_sequences(data):
            buffer = self._add_sequences(data, name)
            shape = Shape(SEQUENCE, buffer.shape[-1])
        else:
            buffer = self._backend.asarray(data, self._dtype, name)
            if len(buffer.shape) < 2:
                shape = Shape(SHARED, *buffer.shape) if buffer.shape else SCALAR
            elif is_matrix:
                shape = Shape(SHARED, buffer.shape[1], buffer.shape[0])
            else:
                shape = Shape(BATCH, buffer.shape[1])
                self._counts.setdefault(buffer.shape[0], name)
        if not shape.size:
            raise DataError(f"{name} has no columns.")
        self._given.append(data)
        self.buffers.append(buffer)
        self.shapes.append(shape)

    def _add_sequences(self, data: Any, name: str) -> Any:
        if isinstance(data, list):
            packed = Sequences.of(data, self._dtype, name)
        elif isinstance(data, Sequences):
            packed = data
        else:
            packed = Sequences(data, Layout.regular(len(data), tuple(data.shape[1:-1])))
        if self._layout is None:
            self._layout, self._sequences = packed.layout, data
            self._counts.setdefault(packed.layout.count, name)
        elif not self._layout.matches(packed.layout):
            raise DataError(f"The sequences of {name} differ in length from those before it.")
        return self._backend.asarray(packed.values, self._dtype, name)

    def among(self, out: Sequence[Any]) -> tuple[tuple[int, int], ...]:
        """The place in ``out`` and the place here of each buffer that is in both."""
        places = {id(data): index for index, data in enumerate(self._given)}
        return tuple((at, places[id(one)]) for at, one in enumerate(out) if id(one) in places)

    def layout(self) -> Layout:
        if len(self._counts) > 1:
            found = " and ".join(f"{name} has {count}" for count, name in self._counts.items())
            raise DataError(
                f"The arguments must have equally many examples, but {found}. "
                "If one is a matrix of weights, name it in compile(..., matrices=)."
            )
        return self._layout or Layout.regular(next(iter(self._counts), 1))

    def present(self, buffer: Any, value: Value, layout: Layout) -> Any:
        if value.axis is SEQUENCE:
            return Sequences(buffer.reshape(-1, value.width), layout).like(self._sequences)
        if value.axis.has_steps:
            return buffer.reshape(layout.count, -1, value.width)
        return buffer


def compile(
    function: Callable[..., Any],
    backend: Backend | Spec | str = "auto",
    *,
    dtype: DTypeLike = "float32",
    matrices: Collection[str] = (),
) -> Compiled:
    """Compile a function of ``tectum.ops``.

    Each argument is an array or a nest of tuples of them. A number or a vector is shared by all
    examples. A 2-D array has a row for each example, unless its argument is named in ``matrices``.
    More axes, a list of arrays or ``Sequences`` are sequences. Only widths are compiled in:
    other numbers, batch sizes and lengths compile nothing.

    >>> import numpy as np
    >>> from tectum import ops
    >>> def descend(w, x, rate):
    ...     return w - rate * ops.grad((x @ w) ** 2, w)
    >>> step = compile(descend, "numpy", matrices=["w"])
    >>> step(np.ones((2, 1)), np.array([[1.0, 0.0]]), 0.25).tolist()
    [[0.5], [1.0]]
    """
    return Compiled(function, choose_backend(backend), dtype, matrices)
