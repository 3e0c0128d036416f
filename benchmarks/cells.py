"""Every cell beside the same equations as a PyTorch loop and as a JAX scan."""

import functools
from collections.abc import Callable

import tectum
from benchmarks.passes import Workload
from benchmarks.peer_cells import CELLS
from benchmarks.timing import SIZES, Size, race, ratio, table


def spec(name: str, units: int) -> str:
    """Blocks hold 8 cells (or all, if fewer), and a projection halves the width."""
    second = {"multicell_lstm": max(units // 8, 1), "projected_lstm": max(units // 2, 1)}
    return f"{name}({units}, {second[name]})" if name in second else f"{name}({units})"


def multiply_adds(network: tectum.Network) -> int:
    """For each step: every matrix is used three times, less once if it only reads the input."""
    cell = CELLS[tectum.layers.name_of(type(network.layers[0]))]
    lifted = {f"0.{name}.weight0" for name in cell.reads_x}
    matrices = {name: p for name, p in network.named_parameters.items() if p.ndim == 2}
    return sum(p.size * (2 if name in lifted else 3) for name, p in matrices.items())


@functools.cache
def _measure(name: str, size: Size) -> tuple[float, float]:
    workload, plain = (Workload.of(spec(cell, size.units), size) for cell in (name, "lstm"))
    peers = {**workload.torch_loops(CELLS[name]), **workload.jax_scans(CELLS[name])}
    times = race({"tectum": workload.tectum, "plain": plain.tectum, **peers}, rounds=3)
    work = multiply_adds(workload.network) / multiply_adds(plain.network)
    return min(times[peer] for peer in peers) / times["tectum"], times["tectum"] / times[
        "plain"
    ] / work


def cells() -> None:
    def show(title: str, entry: Callable[[str, Size], str]) -> None:
        rows = ((name, *(entry(name, size) for size in SIZES)) for name in CELLS)
        table(title, ("cell", *map(str, SIZES)), rows)

    def speed(name: str, size: Size) -> str:
        return ratio(_measure(name, size)[0], 2 if size.units <= 128 else 1)

    def cost(name: str, size: Size) -> str:
        relative = _measure(name, size)[1]
        return f"{relative:.2f}" + " (missed)" * (relative > 1.5)

    show("Each cell over the best of a PyTorch loop and a JAX scan", speed)
    show("Time for each multiply-add, relative to the plain LSTM (at most 1.5)", cost)
