"""The CUDA backend beside PyTorch and JAX on the same GPU, all in true float32.

Every contender has its weights and data on the GPU, and is timed until the GPU has finished.
"""

import jax
import torch

import tectum
from benchmarks import eqprop
from benchmarks.passes import Workload, beside_torch
from benchmarks.peer_cells import CELLS
from benchmarks.timing import SIZES, Contenders, Size, best, milliseconds, race, ratio, table
from tectum_backend_torch import to_recurrent_module

BACKEND, DEVICE = "cupy", "cuda"
GPU_SIZES = (*SIZES, Size(1000, 256, 64, 64))
CELL_SPECS = {
    "lstm": "lstm({}, peepholes=True)",
    "layernorm_lstm": "layernorm_lstm({})",
    "mogrifier_lstm": "mogrifier_lstm({})",
}


def _race(contenders: Contenders) -> dict[str, float]:
    def awaited(call):
        return lambda: (call(), torch.cuda.synchronize())

    return race({name: awaited(call) for name, call in contenders.items()})


def _as_module(workload: Workload):
    """From here on, the workload checks its peers against the GPU's results."""
    workload.network.backend = BACKEND
    return workload.torch_module(to_recurrent_module(workload.network))


def _cell_row(name: str, size: Size) -> tuple[object, ...]:
    workload = Workload(tectum.Network(size.inputs, [CELL_SPECS[name].format(size.units)]), size)
    with torch.device(DEVICE):
        contenders = {"tectum": _as_module(workload), **workload.torch_loops(CELLS[name])}
    times = _race({**contenders, **workload.jax_scans(CELLS[name])})
    over_loop, over_jax = (best(times, peer) / times["tectum"] for peer in ("loop", "jax"))
    return name, size, milliseconds(times["tectum"]), ratio(over_loop, 20), ratio(over_jax, 2)


def _lstm_row(size: Size) -> tuple[object, ...]:
    with torch.device(DEVICE):
        workload, cudnn = beside_torch(torch.nn.LSTM, size)
        contenders = {"tectum": _as_module(workload), "cudnn": cudnn}
    ours, theirs = _race(contenders).values()
    target = 2 if size.units <= 64 else 0.67 if size.units == 512 else None
    return size, milliseconds(ours), milliseconds(theirs), ratio(theirs / ours, target)


def _eqprop_row() -> tuple[object, ...]:
    with torch.device(DEVICE):
        contenders = eqprop.contenders("net2", BACKEND)
    ours, theirs = _race(contenders).values()
    return "net2", milliseconds(ours), milliseconds(theirs), ratio(theirs / ours, 10)


def gpu() -> None:
    tectum.backends.build(BACKEND)
    if not torch.cuda.is_available() or jax.default_backend() != "gpu":
        raise SystemExit("This needs CUDA builds of PyTorch and JAX, which `make gpu` installs.")
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    jax.config.update("jax_default_matmul_precision", "highest")
    print(torch.cuda.get_device_name())
    tables()


def tables() -> None:
    sizes = "steps, batch, inputs, units"
    cells = (_cell_row(name, size) for name in CELL_SPECS for size in GPU_SIZES)
    table("Cells", ("cell", sizes, "tectum ms", "over a PyTorch loop", "over JAX"), cells)
    table("LSTM", (sizes, "tectum ms", "cuDNN ms", "over cuDNN"), map(_lstm_row, GPU_SIZES))
    header = "network", "tectum ms", "PyTorch ms", "over PyTorch"
    table("Equilibrium propagation", header, [_eqprop_row()])
