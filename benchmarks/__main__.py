"""``python -m benchmarks [NAME ...]`` prints the tables of the docs."""

import pkgutil
import sys

# By name, so that one benchmark does not wait for the imports of all the others.
BENCHMARKS = {
    "lstm": "lstm:lstm",
    "gru": "lstm:gru",
    "fit": "training:fit",
    "stream": "latency:stream",
    "start": "latency:start",
    "module": "lstm:module",
    "cells": "cells:cells",
    "width": "width:width",
    "growth": "width:growth",
    "forecast_errors": "forecasting:forecast_errors",
    "forecast_fit": "forecasting:forecast_fit",
    "vowel_scores": "recordings:vowel_scores",
    "vowel_fit": "recordings:vowel_fit",
    "eqprop": "eqprop:eqprop",
    "ocr": "ssvm:ocr",
    "conll": "ssvm:conll",
    "conll_settings": "ssvm:conll_settings",
    "structures": "ssvm_structures:structures",
    "bbob": "evolve:bbob",
    "rollouts": "poles:pole_rollouts",
    "double_pole": "poles:double_pole",
    "control": "rl:classic_control",
    "mujoco": "mujoco_tasks:steps_per_second",
    "ars": "mujoco_tasks:ars",
    "acrobot": "robots:acrobot",
    "johnnie": "robots:johnnie",
    "lsh": "classic:lsh",
    "rbm": "classic:rbm",
    "kernel_svm": "classic:kernel_svm",
}
ON_REQUEST = {"gpu": "gpu:gpu"}

if __name__ == "__main__":
    names, known = sys.argv[1:] or list(BENCHMARKS), BENCHMARKS | ON_REQUEST
    if unknown := set(names) - known.keys():
        sys.exit(f"No benchmark is called {min(unknown)}. There are: {', '.join(known)}.")
    for name in names:
        pkgutil.resolve_name(f"benchmarks.{known[name]}")()
