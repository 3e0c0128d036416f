"""What a user waits for: one step of a stream, a first gradient, and the import."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.timing import race, ratio, require_same, table
from tectum_backend_torch import from_module

_FIRST_GRADIENT = """
import time, numpy as np, tectum
began = time.perf_counter()
y, pullback = tectum.Network(16, ["{spec}"]).vjp(np.ones((32, 100, 16)))
pullback(y)
print(time.perf_counter() - began)
"""
_IMPORT = """
import time, numpy
began = time.perf_counter()
import tectum
print(time.perf_counter() - began)
"""


def _stream_row(units: int) -> tuple[object, ...]:
    layer, cell = torch.nn.LSTM(8, units), torch.nn.LSTMCell(8, units)
    cell.load_state_dict({name[:-3]: weight for name, weight in layer.state_dict().items()})
    x = np.random.default_rng(0).standard_normal((1, 8), np.float32)
    stream, tensor, state = from_module(layer).stream(), torch.tensor(x), None

    def torch_step() -> torch.Tensor:
        nonlocal state
        state = cell(tensor, state)
        return state[0]

    with torch.no_grad():
        for _ in range(3):
            require_same(stream(x), torch_step())
        ours, theirs = race({"tectum": lambda: stream(x), "torch": torch_step}).values()
    target = 3 if units == 32 else None
    return units, f"{1e6 * ours:.1f}", f"{1e6 * theirs:.1f}", ratio(theirs / ours, target)


def stream() -> None:
    header = "units", "tectum µs", "nn.LSTMCell µs", "over nn.LSTMCell"
    table("One step of a stream, 8 inputs", header, map(_stream_row, (32, 100, 512)))


def _seconds(script: str, cache: str) -> float:
    environment = os.environ | {"TECTUM_CACHE": cache}
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def _start_rows() -> Iterator[tuple[object, ...]]:
    for spec in "lstm(32, peepholes=True)", "layernorm_lstm(50)", "mogrifier_lstm(50)":
        script, runs = _FIRST_GRADIENT.format(spec=spec), []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as used:
                _seconds(_FIRST_GRADIENT.format(spec="rnn(3)"), used)
                runs.append([_seconds(script, cache) for cache in (empty, used, used)])
        yield spec, *(f"{statistics.median(column):.2f}" for column in zip(*runs, strict=True))


def start() -> None:
    header = "cell", "empty cache", "new cell", "cached cell"
    table("Seconds to a first gradient in a new process (at most 1)", header, _start_rows())
    extra = statistics.median(_seconds(_IMPORT, "") for _ in range(9))
    print(f"\n`import tectum` takes {extra:.3f} s after `import numpy` (at most 0.1).")
