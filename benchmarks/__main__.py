"""``python -m benchmarks [NAME ...]`` prints the tables of docs/performance.md."""

import sys

from benchmarks import (
    cells,
    eqprop,
    evolve,
    gpu,
    latency,
    lstm,
    poles,
    rl,
    ssvm,
    ssvm_structures,
    training,
)

BENCHMARKS = {
    "lstm": lstm.lstm,
    "gru": lstm.gru,
    "fit": training.fit,
    "stream": latency.stream,
    "start": latency.start,
    "module": lstm.module,
    "cells": cells.cells,
    "eqprop": eqprop.eqprop,
    "ocr": ssvm.ocr,
    "conll": ssvm.conll,
    "conll_settings": ssvm.conll_settings,
    "structures": ssvm_structures.structures,
    "bbob": evolve.bbob,
    "rollouts": poles.pole_rollouts,
    "double_pole": poles.double_pole,
    "control": rl.classic_control,
}
ON_REQUEST = {"gpu": gpu.gpu}

if __name__ == "__main__":
    names = sys.argv[1:] or list(BENCHMARKS)
    known = BENCHMARKS | ON_REQUEST
    if unknown := set(names) - known.keys():
        sys.exit(f"No benchmark is called {min(unknown)}. There are: {', '.join(known)}.")
    for name in names:
        known[name]()
