"""``EnergyNetwork``: an energy, its weights and a backend."""

import os
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

import tectum
from tectum import Array, Backend, DataError, ModelFileError, Value
from tectum.settings import (
    Finite,
    check,
    require,
)
from tectum_eqprop._dynamics import Beta, Dynamics, EstimatorName, Relaxation
from tectum_eqprop._energy import Layers
from tectum_eqprop._equations import Equations
from tectum_eqprop._phases import Phase, estimate_gradient, run_phase
from tectum_eqprop._saving import design, probe
from tectum_eqprop._weights import WeightStore

_CHUNK = 512
"""Examples that relax at once outside training, which bounds the memory."""


class EnergyNetwork:
    """Layers that settle to a minimum of an energy while the input is clamped.

    ``loss`` gives the cost, summed over the outputs. With ``readout``, the output is a dense layer
    on the last hidden one, outside the dynamics; by default that is so for ``cross_entropy``
    alone. ``weights`` gives initial arrays by name, or as a list of the matrices.

    >>> net = EnergyNetwork(2, "hopfield([])", 1, weights=[[[0.5], [0.25]]], backend="numpy")
    >>> net([[1.0, 1.0]]).tolist()
    [[0.75]]
    """

    def __init__(
        self,
        inputs: int,
        energy: Any,
        outputs: int,
        *,
        loss: Any = "squared",
        readout: bool | None = None,
        relaxation: Relaxation | None = None,
        weights: Mapping[str, Any] | Sequence[Any] | None = None,
        seed: int | None = 0,
        backend: Any = "auto",
        dtype: DTypeLike = "float32",
    ) -> None:
        self.equations = Equations(inputs, energy, outputs, loss, readout)
        self.inputs, self.outputs = self.equations.inputs, self.equations.outputs
        self.relaxation = relaxation or Relaxation()
        self.dtype = np.dtype(dtype)
        self.backend = backend
        declared = self.equations.declare()
        self.layer_of = {name: wanted.layer for name, wanted in declared.items()}
        """The layer, counted from 1, whose learning rate each parameter takes."""
        self._store = WeightStore(declared, self.dtype, seed)
        if weights is not None:
            self._store.assign(weights)
        projected = self.compile(self._project, backend="numpy")(
            tuple(self.named_parameters.values())
        )
        self._store.flat[...] = np.concatenate(projected, axis=None)

    def _project(self, weights: Layers) -> Layers:
        return tuple(map(self.equations.energy.project, self._store.shapes, weights))

    @property
    def backend(self) -> Backend:
        return self._backend

    @backend.setter
    def backend(self, backend: Any) -> None:
        self._backend = tectum.compile(self._project, backend, dtype=self.dtype).backend
        self._compiled: dict[Hashable, tectum.Compiled] = {}

    @property
    def parameters(self) -> Array:
        """Every parameter, in one writable array."""
        return self._store.flat

    @property
    def named_parameters(self) -> dict[str, Array]:
        """Views of ``parameters``: ``W1``, ``b1``, ``W2`` and so on."""
        return self._store.views()

    def __call__(self, x: Any) -> Array:
        """The output after a free phase from zero, so it depends on nothing that came before."""
        ends = [(phase.output, phase.residual) for phase in self.phases(x)]
        output, residual = map(np.concatenate, zip(*ends, strict=True))
        if not np.isfinite(residual).all():
            raise tectum.DivergenceError(
                "The state diverged. Lower the step_size or the weights, or bound the energy below."
            )
        if complaint := self.relaxation.complaint(residual.mean()):
            warnings.warn(complaint, tectum.ConvergenceWarning, stacklevel=2)
        return output

    def relax(
        self,
        x: Any,
        start: Phase | Sequence[Any] | None = None,
        *,
        target: Any = None,
        beta: float = 0.0,
        steps: int | None = None,
    ) -> Phase:
        """One phase, from ``start`` or from zero. It is free unless ``beta`` nudges it.

        ``target`` is a vector of classes, or a row for each example.
        """
        chunks = self.phases(x, start, target=target, beta=beta, steps=steps)
        layers, *fields = zip(*chunks, strict=True)
        joined: list[Any] = [None if one[0] is None else np.concatenate(one) for one in fields]
        return Phase(tuple(map(np.concatenate, zip(*layers, strict=True))), *joined)

    def phases(
        self,
        x: Any,
        start: Phase | Sequence[Any] | None = None,
        *,
        target: Any = None,
        beta: float = 0.0,
        steps: int | None = None,
    ) -> Iterator[Phase]:
        """``relax``, for a few hundred examples at a time."""
        check(Finite, beta=beta)
        require(target is not None or not beta, "beta", beta, "0 without a target")
        x = self.read_inputs(x)
        start = self._read_state(start, len(x))
        targets = () if target is None else (self.equations.encode(target, len(x)),)
        relaxation = self.relaxation
        if steps is not None:
            relaxation = replace(relaxation, steps=steps, nudged_steps=steps)
        weights, controls = self.upload(*self.named_parameters.values()), relaxation.controls()
        relax, host = self._cached(run_phase), self.backend.to_numpy
        for first in range(0, len(x), _CHUNK):
            rows = slice(first, first + _CHUNK)
            some = (tuple(array[rows] for array in group) for group in (start, targets))
            layers, output, measures = relax(
                weights, controls, x[rows], *some, (beta,) if beta else ()
            )
            yield Phase(tuple(map(host, layers)), host(output), *host(measures).T)

    def estimate(
        self,
        x: Any,
        target: Any,
        free: Phase | Sequence[Any],
        *,
        beta: float,
        estimator: str = "centered",
    ) -> dict[str, Array]:
        """Nudge from a ``free`` state, and estimate the mean cost's gradient in each parameter.

        Here "random_sign" takes ``beta`` with the sign that it is given.
        """
        check(Beta, beta=beta)
        check(EstimatorName, estimator=estimator)
        x = self.read_inputs(x)
        state, target = self._read_state(free, len(x)), self.equations.encode(target, len(x))
        return self.gradient(
            estimate_gradient, x, state, target, beta, 1 / len(x), fixed=(estimator,)
        )

    def gradient(
        self,
        function: Callable[..., Layers],
        x: Array,
        *args: Any,
        fixed: tuple[Hashable, ...] = (),
    ) -> dict[str, Array]:
        """Run ``function(dynamics, *fixed, *args)``, which gives a value for each parameter."""
        weights = tuple(self.named_parameters.values())
        results = self._cached(function, *fixed)(weights, self.relaxation.controls(), x, *args)
        pairs = zip(self._store.shapes.items(), map(self.backend.to_numpy, results), strict=True)
        return {name: array.reshape(shape) for (name, shape), array in pairs}

    def read_inputs(self, x: Any) -> Array:
        x = np.asarray(x)
        if x.ndim != 2 or x.shape[1] != self.inputs or not len(x) or x.dtype.kind not in "biuf":
            raise DataError(f"x must be numbers of shape (examples, {self.inputs}), not {x.shape}.")
        if not np.isfinite([x.min(), x.max()]).all():
            raise DataError("x holds NaN or infinity.")
        return x

    def _read_state(self, state: Phase | Sequence[Any] | None, count: int) -> tuple[Array, ...]:
        if state is None:
            return ()
        layers = tuple(map(np.asarray, state.layers if isinstance(state, Phase) else state))
        shapes = [(count, width) for width in self.equations.free_widths]
        if [layer.shape for layer in layers] != shapes:
            raise DataError(f"A state is a Phase, or arrays of the shapes {shapes}.")
        return layers

    def upload(self, *arrays: Any) -> tuple[Any, ...]:
        """The arrays as buffers of the backend, which may share their memory."""
        return tuple(self.backend.asarray(array, self.dtype) for array in arrays)

    def compile(self, function: Callable[..., Any], backend: Any = None) -> tectum.Compiled:
        """Compile a function whose argument ``weights`` is a tuple of the parameters."""
        backend = backend or self.backend
        return tectum.compile(function, backend, dtype=self.dtype, matrices=["weights"])

    def dynamics(self, weights: Layers, controls: Layers, x: Value) -> Dynamics:
        named = dict(zip(self._store.shapes, weights, strict=True))
        return Dynamics(self.equations, self.relaxation.form, named, controls, x)

    def _cached(self, function: Callable[..., Any], *fixed: Hashable) -> tectum.Compiled:
        def traced(weights: Layers, controls: Layers, x: Value, *args: Any) -> Any:
            return function(self.dynamics(weights, controls, x), *fixed, *args)

        key = function, fixed, self.relaxation.form
        if key not in self._compiled:
            self._compiled[key] = self.compile(traced)
        return self._compiled[key]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens."""
        tectum.save(self, path)

    def export(self) -> dict[str, Any]:
        return {
            "design": design(self.equations, self.dtype),
            "relaxation": asdict(self.relaxation),
            "parameters": self.named_parameters,
            "probe": probe(self.equations, self.named_parameters),
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        # Shapes come first, so that a file's claims allocate no more than it holds.
        claimed = Equations(**{k: v for k, v in saved["design"].items() if k != "dtype"}).declare()
        shapes = {name: array.shape for name, array in saved["parameters"].items()}
        if shapes == {name: wanted.shape for name, wanted in claimed.items()}:
            network = cls(**saved["design"], relaxation=Relaxation(**saved["relaxation"]))
            network._store.assign(saved["parameters"])
            found = probe(network.equations, network.named_parameters)
            if np.allclose(found, saved["probe"], 1e-7, 1e-9, equal_nan=True):
                return network
        raise ModelFileError(
            f"The equations of {saved['design']['energy']} have changed since this model was "
            "saved, or the file is damaged. Use the version that saved it."
        )

    def describe(self) -> dict[str, Any]:
        """Facts for ``tectum show``."""
        size = {"parameters": self._store.flat.size, "backend": self.backend.name}
        return design(self.equations, self.dtype) | asdict(self.relaxation) | size

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}
