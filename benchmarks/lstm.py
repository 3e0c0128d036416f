"""The LSTM and the GRU beside PyTorch's own layers and a JAX scan."""

from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.passes import Workload, beside_torch
from benchmarks.peer_cells import CELLS
from benchmarks.timing import ODD_SIZES, SIZES, Size, best, milliseconds, race, ratio, table
from tectum_backend_torch import to_recurrent_module

TARGETS = dict(zip(SIZES, [(5, 2), (6, 4), (2.5, 4), (1.5, 3), (1.1, 1.5)], strict=True))
"""Over torch.nn.LSTM, and over JAX."""


def _lstm_rows() -> Iterator[tuple[object, ...]]:
    square = np.ones((2000, 2000), np.float32)
    rate = 2000**3 / race({"matmul": lambda: square @ square})["matmul"]
    for size in SIZES + ODD_SIZES:
        over_torch, over_jax = TARGETS.get(size, (None, None))
        plain, module = beside_torch(torch.nn.LSTM, size)
        peepholes = Workload.of(f"lstm({size.units}, peepholes=True)", size)
        limit = _multiply_adds(size) / rate
        for name, workload in ("no", plain), ("yes", peepholes):
            scans = workload.jax_scans(CELLS["lstm"])
            times = race({"tectum": workload.tectum, "torch": module, **scans})
            ours, theirs, scan = times["tectum"], times["torch"], best(times, "jax")
            yield (
                *(size, name, *map(milliseconds, (ours, theirs, scan))),
                *(ratio(theirs / ours, over_torch), ratio(scan / ours, over_jax)),
                f"{limit / ours:.0%}",
            )


def _multiply_adds(size: Size) -> int:
    return size.steps * size.batch * 4 * size.units * (2 * size.inputs + 3 * size.units)


def lstm() -> None:
    header = "steps, batch, inputs, units", "peepholes", "tectum ms", "nn.LSTM ms", "JAX ms"
    table("LSTM", (*header, "over nn.LSTM", "over JAX", "of the limit"), _lstm_rows())


def _gru_row(size: Size) -> tuple[object, ...]:
    after, module = beside_torch(torch.nn.GRU, size)
    before = Workload.of(f"gru({size.units})", size)
    times = race({"torch": module, "before": before.tectum, "after": after.tectum})
    ratios = (ratio(times["torch"] / times[form], 2) for form in ("before", "after"))
    return size, milliseconds(times["torch"]), *ratios


def gru() -> None:
    header = "steps, batch, inputs, units", "nn.GRU ms", "gru", "gru(reset_after=True)"
    table("GRU", header, map(_gru_row, SIZES + ODD_SIZES))


def _module_row(size: Size) -> tuple[object, ...]:
    workload = Workload.of(f"lstm({size.units}, peepholes=True)", size)
    ours = workload.torch_module(to_recurrent_module(workload.network))
    times = race({"tectum": ours, "torch": beside_torch(torch.nn.LSTM, size)[1]})
    target = 1 if size.units <= 128 else None
    return size, *map(milliseconds, times.values()), ratio(times["torch"] / times["tectum"], target)


def module() -> None:
    header = "steps, batch, inputs, units", "tectum ms", "nn.LSTM ms", "over nn.LSTM"
    table("A peephole LSTM as a PyTorch module", header, map(_module_row, SIZES + ODD_SIZES))
