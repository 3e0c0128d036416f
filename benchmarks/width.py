"""Every interface on awkward inputs, beside the best peer; and growth at ten times the size."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from benchmarks.awkward import commands, estimators, files, networks, optimisers, series
from benchmarks.timing import milliseconds, race, ratio, table

NETWORK = [
    ("gradient, 83 steps, 13 by 29 inputs, 71 units", networks.network_gradient, 83, 13, 29, 71),
    ("gradient, one sequence of 200,000 steps", networks.network_gradient, 200_000, 1, 3, 24),
    ("gradient, a batch of 1, 330 units", networks.network_gradient, 400, 1, 90, 330),
    ("output, a batch of 1, 330 units", networks.network_output, 400, 1, 90, 330),
    ("output, a batch of 1, 700 units", networks.network_output, 100, 1, 90, 700),
    ("gradient, 6,000 sequences of 1 to 12 steps", networks.network_ragged, 6000),
    ("saving and loading 5 million weights", networks.save_and_load, 100_000),
]
MODULE = [
    ("gradient, 83 steps, 13 by 29 inputs, 71 units", networks.module_gradient, 83, 13, 29, 71),
    ("gradient, one sequence of 200,000 steps", networks.module_gradient, 200_000, 1, 3, 24),
    ("gradient, 6,000 packed sequences", networks.module_ragged, 6000),
]
FIT = [
    ("an epoch, 300 words", estimators.fit_words, 300),
    ("an epoch, 100,000 words", estimators.fit_words, 100_000),
    ("an epoch, 3,000 rows, a batch of 1", estimators.fit_table, 3000, 11, 3, 1),
    ("an epoch, a million rows", estimators.fit_table, 10**6, 11, 3, 200),
    ("an epoch, 50,000 rows, 700 labels", estimators.fit_table, 50_000, 37, 700, 200),
    ("an epoch, a data frame of 300,000 rows with text labels", estimators.fit_frame, 300_000),
    ("an epoch, 20,000 sequences of 1 to 12 steps", estimators.fit_ragged, 20_000),
    ("ten epochs, 2,000 rows of 5,000 columns", estimators.fit_table, 2000, 5000, 3, 50, 10),
    ("multiclass SVM, 20,000 rows, 7 labels", estimators.fit_multiclass, 20_000, 37, 7),
    ("multiclass SVM, 10,000 rows, 300 labels", estimators.fit_multiclass, 10_000, 37, 300),
    ("multi-label SVM, 5,000 rows, 150 labels", estimators.fit_multilabel, 5000, 37, 150),
    ("chain perceptron, 300 labels", estimators.fit_chain, 1000, 300),
    ("eqprop, 2,000 rows, a batch of 1", estimators.fit_energy, 2000, 53, [37, 29], 7, 1),
    ("eqprop, 200,000 rows", estimators.fit_energy, 200_000, 11, [45], 3, 200),
    ("eqprop, 5,000 rows, 300 labels", estimators.fit_energy, 5000, 37, [330], 300, 25),
    ("forecaster, 130 steps, 20 epochs", series.fit_forecaster, 130, 20),
    ("forecaster, 50,000 steps, an epoch", series.fit_forecaster, 50_000, 1),
]
PREDICT = [
    ("one row", estimators.predict_table, 1, 11, 3),
    ("a million rows", estimators.predict_table, 10**6, 11, 3),
    ("100,000 rows, 700 labels", estimators.predict_table, 10**5, 37, 700),
    ("multiclass SVM, a million rows", estimators.predict_multiclass, 10**6, 37, 7),
    ("kernel SVM, one row", estimators.predict_kernel, 1),
    ("kernel SVM, 30,000 rows", estimators.predict_kernel, 30_000),
    ("chain, one sentence of 12 tokens", estimators.predict_chain, 1, 12),
    ("chain, 20,000 sentences of 3 tokens", estimators.predict_chain, 20_000, 3),
    ("chain, one sequence of 100,000 tokens", estimators.predict_chain, 1, 100_000),
]
COMPARE = [
    ("2 layers on 20 seeds, 300 rows", estimators.compare_layers, 300, 20),
    ("2 layers on 6 seeds, 30,000 rows", estimators.compare_layers, 30_000, 6),
]
MINIMIZE = [
    ("cmaes, 3 parameters, 600 evaluations", optimisers.cmaes, 3, 600),
    ("cmaes, 150 parameters, 4,000 evaluations", optimisers.cmaes, 150, 4000),
    ("nelder_mead, 20 parameters, 4,000 evaluations", optimisers.nelder_mead, 20, 4000),
]
ROLLOUT = [
    ("Pendulum-v1, one policy", series.play, "Pendulum-v1", 1),
    ("Pendulum-v1, 77 policies", series.play, "Pendulum-v1", 77),
    ("Swimmer-v5, one policy", series.play, "Swimmer-v5", 1),
    ("Swimmer-v5, 13 policies", series.play, "Swimmer-v5", 13),
    ("Reacher-v5, 77 policies", series.play, "Reacher-v5", 77),
]
READ = [
    ("a CSV of 500 rows", files.read_csv, 500),
    ("a CSV of a million rows", files.read_csv, 10**6),
    ("the same with decimal commas, row names and gaps", files.read_european, 10**6),
    ("a million minutes as day/month/year", files.read_series, 10**6),
    ("a Parquet file of a million rows", files.read_parquet, 10**6),
    ("an SVM-light file of 200,000 rows", files.read_svmlight, 200_000),
    ("a UCR file of 5,000 recordings of 1,000 steps", files.read_recordings, 5000, 1000),
]
COMMAND = [
    ("train, 500 rows, 50 epochs", commands.command_train, 500, 50),
    ("the same with an empty cache", commands.command_train, 500, 50, True),
    ("train, a million rows, an epoch", commands.command_train, 10**6, 1),
    ("predict, 500 rows", commands.command_predict, 500),
    ("predict, a million rows", commands.command_predict, 10**6),
    ("train a multiclass SVM, 500 sparse rows", commands.command_svm, 500),
    ("the same with numba's cache empty", commands.command_svm, 500, True),
    ("train a multiclass SVM, 200,000 sparse rows", commands.command_svm, 200_000),
]
INTERFACES = {
    "Network": NETWORK,
    "module": MODULE,
    "fit": FIT,
    "predict": PREDICT,
    "compare": COMPARE,
    "minimize": MINIMIZE,
    "rollout": ROLLOUT,
    "read_data": READ,
    "command": COMMAND,
}
CASES = [(interface, *case) for interface, cases in INTERFACES.items() for case in cases]


def row(interface, task, case, *size):
    times = race(case(*size), rounds=3)
    ours, peer = times.pop("tectum"), min(times, key=times.get)
    return interface, task, milliseconds(ours), peer, ratio(times[peer] / ours)


def width() -> None:
    header = "interface", "task", "tectum ms", "best peer", "over the peer"
    table("Across the width", header, (row(*case) for case in CASES))


GROWING = [
    ("steps of one sequence, gradient", networks.network_gradient, 200_000, 1, 3, 24),
    ("steps of one sequence, output", networks.network_output, 200_000, 1, 3, 24),
    ("short sequences, gradient", networks.network_ragged, 30_000),
    ("words, an epoch", estimators.fit_words, 50_000, 500),
    ("rows, an epoch", estimators.fit_table, 300_000, 11, 3, 200),
    ("rows with 700 labels, an epoch", estimators.fit_table, 30_000, 37, 700, 200),
    ("rows with 700 labels, predict", estimators.predict_table, 50_000, 37, 700),
    ("rows, multiclass SVM", estimators.fit_multiclass, 10_000, 37, 7),
    ("sentences, chain perceptron", estimators.fit_chain, 2000, 50),
    ("rows of a CSV", files.read_csv, 300_000),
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
