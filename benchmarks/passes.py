"""One forward and backward pass of a recurrent layer, in tectum and in each peer.

Making a peer checks that it computes the same outputs and gradient as tectum.
"""

import functools
from collections.abc import Callable

import jax
import numpy as np
import torch

import tectum
from benchmarks import peer_cells
from benchmarks.timing import Contenders, Size, on_host, require_same
from tectum_backend_torch import from_module


class Workload:
    def __init__(self, network: tectum.Network, size: Size) -> None:
        rng, leading = np.random.default_rng(0), (size.batch, size.steps)
        self.network = network
        self.x = rng.standard_normal((*leading, network.inputs), np.float32)
        self.dy = rng.standard_normal((*leading, network.outputs), np.float32)
        stamps = rng.random((*leading, 1), np.float32).cumsum(1)
        self.side = dict.fromkeys(network.side_inputs, stamps)

    @classmethod
    def of(cls, spec: str, size: Size) -> "Workload":
        return cls(tectum.Network(size.inputs, [spec], backend="cpu"), size)

    def tectum(self) -> tuple[np.ndarray, np.ndarray]:
        y, pullback = self.network.vjp(self.x, side=self.side)
        return y, pullback(self.dy)

    def _require_same_gradients(self, gradients: dict[str, object]) -> None:
        for name, ours in self.network.name_parameters(self.tectum()[1]).items():
            # In the norm, since rounding puts a few steps on the other side of a cell's kinks.
            assert np.linalg.norm(ours - on_host(gradients[name])) < 0.03 * np.linalg.norm(ours)

    def torch_module(self, module: torch.nn.Module) -> Callable[[], object]:
        """In PyTorch's own layout, time first."""
        x, dy = (torch.tensor(array).transpose(0, 1).contiguous() for array in (self.x, self.dy))

        def run() -> None:
            module.zero_grad()
            module(x)[0].backward(dy)

        return run

    def torch_loops(self, cell: peer_cells.Cell) -> Contenders:
        named = self.network.named_parameters.items()
        weights = {name: torch.tensor(array, requires_grad=True) for name, array in named}
        x, dy = torch.tensor(self.x), torch.tensor(self.dy)
        side = {name: torch.tensor(array) for name, array in self.side.items()}

        def run(lift: bool) -> tuple[torch.Tensor, ...]:
            y = peer_cells.run_torch(cell, weights, x, lift=lift, **side)
            return torch.autograd.grad(y, list(weights.values()), dy)

        self._require_same_gradients(dict(zip(weights, run(True), strict=True)))
        return {f"loop {lift}": functools.partial(run, lift) for lift in (True, False)}

    def jax_scans(self, cell: peer_cells.Cell) -> Contenders:
        """With the input's products inside the scan and lifted out of it, time first."""
        weights, x, dy, side = jax.device_put(
            (
                self.network.named_parameters,
                self.x.swapaxes(0, 1),
                self.dy.swapaxes(0, 1),
                self.side,
            )
        )

        @functools.partial(jax.jit, static_argnums=0)
        def both_ways(lift: bool, weights: dict, x: jax.Array, dy: jax.Array, side: dict) -> tuple:
            def forward(weights: dict) -> jax.Array:
                ys = peer_cells.run_jax(cell, weights, x.swapaxes(0, 1), lift=lift, **side)
                return ys.swapaxes(0, 1)

            y, pullback = jax.vjp(forward, weights)
            return y, pullback(dy)[0]

        def run(lift: bool) -> tuple:
            return jax.block_until_ready(both_ways(lift, weights, x, dy, side))

        self._require_same_gradients(run(True)[1])
        return {f"jax {lift}": functools.partial(run, lift) for lift in (True, False)}


def beside_torch(kind: type[torch.nn.RNNBase], size: Size) -> tuple[Workload, Callable[[], object]]:
    """One of PyTorch's own layers, and a network with the same weights."""
    torch.manual_seed(0)
    module = kind(size.inputs, size.units)
    workload = Workload(from_module(module), size)
    theirs = module(torch.tensor(workload.x).transpose(0, 1))[0].transpose(0, 1)
    require_same(workload.tectum()[0], theirs.detach())
    return workload, workload.torch_module(module)
