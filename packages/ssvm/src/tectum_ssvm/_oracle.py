"""The one form in which every structure, compiled or not, meets every solver.

A solver's loop receives the structure's kernels as function pointers. So it is written and cached
once, and an edit to a structure leaves nothing stale. A search in plain Python is called back.
"""

# numba annotates little of its own type system.
# mypy: disable-error-code="no-untyped-call"

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted

from tectum import Array, Dataset
from tectum_ssvm._jit import calling_python, kernel
from tectum_ssvm._threads import in_chunks

_FEW_EXAMPLES = 4
"""Python loops over so many sooner than numba finds the addresses of the kernels."""


class Labellings(NamedTuple):
    """An output for each of some examples, with its task loss."""

    codes: Array
    """End to end, each in its structure's own encoding."""
    offsets: Array
    losses: Array

    def split(self) -> list[Array]:
        return [self.codes[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def take(self, places: Array) -> Labellings:
        lengths = np.diff(self.offsets)[places]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        codes = _gather(self.codes, self.offsets[places], offsets)
        return Labellings(codes, offsets, self.losses[places])

    def followed_by(self, more: Labellings) -> Labellings:
        return Labellings(
            np.concatenate([self.codes, more.codes]),
            np.concatenate([self.offsets, self.offsets[-1] + more.offsets[1:]]),
            np.concatenate([self.losses, more.losses]),
        )


class Kernels(NamedTuple):
    """An oracle as compiled loops see it."""

    search: Any
    search_data: Any
    difference: Any
    leads: Any
    data: Any
    longest_code: int
    longest_difference: int
    slack: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Oracle:
    """A structure together with its examples. Outputs are held as short int32 *codes*."""

    search: Callable[..., tuple[int, float]]
    """``search(data, example, weights, margin, code)`` writes the best output into ``code``, and
    returns the code's length and the output's task loss Δ.

    Best is the highest w·Ψ(y) + margin Δ(y) or, under slack rescaling, Δ(y) (margin - w·ψ(y)).
    A margin of 0 always asks for plain prediction. It is a numba function or plain Python.
    """
    difference: Callable[..., int]
    """``difference(data, example, code, indices, values)`` writes ψ(y) = Ψ(truth) - Ψ(y) as pairs
    whose repeats add up, and returns their number. It is a numba function."""
    leads: Callable[..., None] | None = None
    """``leads(data, example, weights, codes, spans, out)`` writes w·ψ for each ``(start, stop)`` of
    ``codes`` in ``spans``. This numba function is optional: it speeds up ``bcfw`` where the outputs
    of an example share parts that need to be scored only once."""
    data: tuple[Any, ...]
    """Arrays and numbers. The kernels get them as a plain tuple."""
    examples: int
    size: int
    """The number of weights."""
    longest_code: int
    longest_difference: int
    exact: bool = True
    """Whether the search never misses the maximum. If it can, no gap is certified."""
    slack: bool = False
    impute: Callable[[Array], Oracle] | None = None
    """For a latent model: the oracle whose truths have the best hidden values for some weights."""

    @property
    def is_compiled(self) -> bool:
        return is_jitted(self.search)

    def decode(self, weights: Array, margin: float = 0.0, rows: Array | None = None) -> Labellings:
        """Search every example, or those in ``rows``, on all cores."""
        chosen = np.arange(self.examples) if rows is None else rows
        weights = np.require(weights, np.float64, ["C", "W"])

        def part(start: int, stop: int) -> tuple[Array, Array, Array]:
            if self.is_compiled and stop - start <= _FEW_EXAMPLES:
                loop = _search_rows.py_func  # type: ignore[attr-defined]
                return loop(self._kernels[0], chosen[start:stop], weights, float(margin))
            return self.run(_search_rows, chosen[start:stop], weights, float(margin))

        count = len(chosen)
        # Python gains nothing from threads, and a user's code need not be safe under them.
        parts = in_chunks(part, count) if self.is_compiled else [part(0, count)]
        codes, lengths, losses = map(np.concatenate, zip(*parts, strict=True))
        return Labellings(codes, np.concatenate([[0], np.cumsum(lengths)]), losses)

    def run(self, loop: Any, *arguments: Any) -> Any:
        """Call the compiled ``loop(kernels, *arguments)``."""
        kernels, kind = self._kernels
        key = loop, kind, _form(arguments)
        if key not in _loops:
            # Left to infer types, numba would compile for each kernel's identity and cache nothing.
            _loops[key] = loop.compile((kind, *map(numba.typeof, arguments)))
        return _loops[key](kernels, *arguments)

    def fingerprint(self) -> str:
        return Dataset([np.asarray(item) for item in self.data]).fingerprint()

    @functools.cached_property
    def _kernels(self) -> tuple[Kernels, Any]:
        search, search_data = self.search, tuple(self.data)
        if not self.is_compiled:
            _calling_back[id(self)] = self
            search, search_data = _call_back, (id(self),)
        data = tuple(self.data)
        limits = int(self.longest_code), int(self.longest_difference), bool(self.slack)
        kernels = Kernels(search, search_data, self.difference, self.leads, data, *limits)
        key = search, self.difference, self.leads, _form(data)
        if key not in _kinds:
            _kinds[key] = _kind_of(kernels)
        return kernels, _kinds[key]


# Working out numba's types takes far longer than tagging a sentence.
_kinds: dict[Any, Any] = {}
_loops: dict[Any, Callable[..., Any]] = {}


def _kind_of(kernels: Kernels) -> Any:
    index, real = types.int64, types.float64
    code, reals = types.int32[::1], real[::1]
    searched, given = numba.typeof(kernels.search_data), numba.typeof(kernels.data)
    fields = (
        _pointer(kernels.search, types.Tuple((index, real))(searched, index, reals, real, code)),
        searched,
        _pointer(kernels.difference, index(given, index, code, index[::1], reals)),
        _pointer(kernels.leads, types.none(given, index, reals, code, index[:, ::1], reals)),
        given,
    )
    return types.NamedTuple((*fields, index, index, types.boolean), Kernels)


def _form(argument: Any) -> Any:
    """What decides an argument's numba type, which is far slower to work out."""
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.ndim, argument.flags.num
    if isinstance(argument, tuple):
        return type(argument), *map(_form, argument)
    return type(argument)


def _pointer(function: Any, signature: Any) -> Any:
    """Compile a kernel, and return the type of a pointer to it."""
    if function is None:
        return types.none
    function.compile(signature.args)
    returned = types.unliteral(function.overloads[signature.args].signature.return_type)
    if returned != signature.return_type:
        raise TypeError(f"{function.__name__} must return {signature.return_type}, not {returned}.")
    return types.FunctionType(signature)


_calling_back: weakref.WeakValueDictionary[int, Oracle] = weakref.WeakValueDictionary()


def _search_in_python(
    key: int, example: int, weights: Array, margin: float, code: Array
) -> tuple[int, float]:
    oracle = _calling_back[key]
    return oracle.search(oracle.data, example, weights, margin, code)


@calling_python
def _call_back(
    data: tuple[int], example: int, weights: Array, margin: float, code: Array
) -> tuple[int, float]:
    key = data[0]
    with numba.objmode(length="int64", loss="float64"):
        length, loss = _search_in_python(key, example, weights, margin, code)
    return length, loss


@kernel
def _search_rows(
    kernels: Kernels, rows: Array, weights: Array, margin: float
) -> tuple[Array, Array, Array]:
    lengths, losses = np.empty(len(rows), np.int64), np.empty(len(rows))
    codes, used = np.empty(kernels.longest_code, np.int32), 0
    for place in range(len(rows)):
        codes = with_room(codes, used, kernels.longest_code)
        code = codes[used : used + kernels.longest_code]
        found = kernels.search(kernels.search_data, rows[place], weights, margin, code)
        lengths[place], losses[place] = found
        used += lengths[place]
    return codes[:used], lengths, losses


@kernel
def _gather(codes: Array, starts: Array, offsets: Array) -> Array:
    gathered = np.empty(offsets[-1], np.int32)
    for place in range(len(starts)):
        for entry in range(offsets[place + 1] - offsets[place]):
            gathered[offsets[place] + entry] = codes[starts[place] + entry]
    return gathered


@kernel
def with_room(array: Array, used: int, more: int) -> Array:
    """The array, or a larger one that begins like it, with room for ``more`` past ``used``."""
    if used + more <= len(array):
        return array
    larger = np.empty(2 * used + more, array.dtype)
    for place in range(used):
        larger[place] = array[place]
    return larger
