"""Every interface on awkward inputs, beside the best peer; and growth at ten times the size."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from benchmarks.awkward.commands import command_predict, command_svm, command_train
from benchmarks.awkward.estimators import (
    compare_layers,
    fit_chain,
    fit_energy,
    fit_multiclass,
    fit_multilabel,
    fit_ragged,
    fit_table,
    fit_words,
    predict_table,
)
from benchmarks.awkward.files import (
    read_csv,
    read_european,
    read_parquet,
    read_series,
    read_svmlight,
)
from benchmarks.awkward.networks import (
    module_gradient,
    module_ragged,
    network_gradient,
    network_output,
    network_ragged,
    save_and_load,
)
from benchmarks.timing import milliseconds, race, ratio, table

CASES = [
    ("Network", "gradient, 83 steps, 13 by 29 inputs, 71 units", network_gradient, 83, 13, 29, 71),
    ("Network", "gradient, one sequence of 200,000 steps", network_gradient, 200_000, 1, 3, 24),
    ("Network", "gradient, a batch of 1, 330 units", network_gradient, 400, 1, 90, 330),
    ("Network", "output, a batch of 1, 330 units", network_output, 400, 1, 90, 330),
    ("Network", "output, a batch of 1, 700 units", network_output, 100, 1, 90, 700),
    ("Network", "gradient, 6,000 sequences of 1 to 12 steps", network_ragged, 6000),
    ("Network", "saving and loading 5 million weights", save_and_load, 100_000),
    ("module", "gradient, 83 steps, 13 by 29 inputs, 71 units", module_gradient, 83, 13, 29, 71),
    ("module", "gradient, one sequence of 200,000 steps", module_gradient, 200_000, 1, 3, 24),
    ("module", "gradient, 6,000 packed sequences", module_ragged, 6000),
    ("estimator", "an epoch, 300 words", fit_words, 300),
    ("estimator", "an epoch, 100,000 words", fit_words, 100_000),
    ("estimator", "an epoch, 3,000 rows, a batch of 1", fit_table, 3000, 11, 3, 1),
    ("estimator", "an epoch, a million rows", fit_table, 10**6, 11, 3, 200),
    ("estimator", "an epoch, 50,000 rows, 700 labels", fit_table, 50_000, 37, 700, 200),
    ("estimator", "ten epochs, 2,000 rows of 5,000 columns", fit_table, 2000, 5000, 3, 50, 10),
    ("estimator", "an epoch, 20,000 sequences of 1 to 12 steps", fit_ragged, 20_000),
    ("estimator", "predict, one row", predict_table, 1, 11, 3),
    ("estimator", "predict, a million rows", predict_table, 10**6, 11, 3),
    ("estimator", "predict, 100,000 rows, 700 labels", predict_table, 10**5, 37, 700),
    ("estimator", "multiclass SVM, 20,000 rows, 7 labels", fit_multiclass, 20_000, 37, 7),
    ("estimator", "multiclass SVM, 10,000 rows, 300 labels", fit_multiclass, 10_000, 37, 300),
    ("estimator", "chain perceptron, 300 labels", fit_chain, 1000, 300),
    ("estimator", "multi-label SVM, 5,000 rows, 150 labels", fit_multilabel, 5000, 37, 150),
    ("estimator", "eqprop, 2,000 rows, a batch of 1", fit_energy, 2000, 53, [37, 29], 7, 1),
    ("estimator", "eqprop, 200,000 rows", fit_energy, 200_000, 11, [45], 3, 200),
    ("estimator", "eqprop, 5,000 rows, 300 labels", fit_energy, 5000, 37, [330], 300, 25),
    ("compare", "2 layers on 20 seeds, 300 rows", compare_layers, 300, 20),
    ("compare", "2 layers on 4 seeds, 30,000 rows", compare_layers, 30_000, 4),
    ("read_data", "a CSV of a million rows", read_csv, 10**6),
    ("read_data", "the same with decimal commas, row names and gaps", read_european, 10**6),
    ("read_data", "a million minutes as day/month/year", read_series, 10**6),
    ("read_data", "a Parquet file of a million rows", read_parquet, 10**6),
    ("read_data", "an svmlight file of 200,000 rows", read_svmlight, 200_000),
    ("command", "train, 500 rows, 50 epochs", command_train, 500, 50),
    ("command", "the same with an empty cache", command_train, 500, 50, True),
    ("command", "train, a million rows, an epoch", command_train, 10**6, 1),
    ("command", "predict, 500 rows", command_predict, 500),
    ("command", "predict, a million rows", command_predict, 10**6),
    ("command", "multiclass SVM, 500 sparse rows", command_svm, 500),
    ("command", "multiclass SVM, 200,000 sparse rows", command_svm, 200_000),
]


def row(interface, task, case, *size):
    times = race(case(*size), rounds=3)
    ours, peer = times.pop("tectum"), min(times, key=times.get)
    return interface, task, milliseconds(ours), peer, ratio(times[peer] / ours)


def width() -> None:
    header = "interface", "task", "tectum ms", "best peer", "over the peer"
    table("Across the width", header, (row(*case) for case in CASES))


GROWING = [
    ("steps of one sequence, gradient", network_gradient, 200_000, 1, 3, 24),
    ("steps of one sequence, output", network_output, 200_000, 1, 3, 24),
    ("short sequences, gradient", network_ragged, 30_000),
    ("words, an epoch", fit_words, 50_000, 500),
    ("rows, an epoch", fit_table, 300_000, 11, 3, 200),
    ("rows with 700 labels, an epoch", fit_table, 30_000, 37, 700, 200),
    ("rows with 700 labels, predict", predict_table, 50_000, 37, 700),
    ("rows, multiclass SVM", fit_multiclass, 10_000, 37, 7),
    ("sentences, chain perceptron", fit_chain, 2000, 50),
    ("rows of a CSV", read_csv, 300_000),
]


def _cost(case, size, *others):
    """The seconds of a call, and how far it raises the memory of a process. Linux only."""
    case(min(size, 1500), *others)["tectum"]()
    call = case(size, *others)["tectum"]
    before = psutil.Process().memory_info().rss
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    began = time.perf_counter()
    call()
    seconds, status = time.perf_counter() - began, Path("/proc/self/status").read_text()
    return seconds, int(status.partition("VmHWM:")[2].split()[0]) / 2**10 - before / 2**20


def growth_row(name, case, size, *others):
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        small, large = (pool.submit(_cost, case, n, *others).result() for n in (size, 10 * size))
    seconds, memory = f"{small[0]:.2f}, {large[0]:.2f}", f"{small[1]:.0f}, {large[1]:.0f}"
    return f"{size:,} {name}", seconds, memory


def growth() -> None:
    header = "job", "seconds at 1x and 10x", "MiB at 1x and 10x"
    table("Growth", header, (growth_row(*case) for case in GROWING))
