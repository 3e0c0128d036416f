"""Every interface on awkward inputs, beside the nearest peer; and growth at ten times the size.

A case takes a size, and gives its contenders. All but tectum's are peers, whose fastest counts.
"""

import functools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pycrfsuite
import torch
from scipy import sparse
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from torch.nn.utils.rnn import pack_sequence, pad_sequence

import tectum
from benchmarks.timing import Contenders, milliseconds, race, ratio, table
from tectum_backend_torch import from_module, to_recurrent_module
from tectum_nn import NetworkClassifier
from tectum_ssvm import ChainSVM, MulticlassSVM

_folder = tempfile.TemporaryDirectory()
FOLDER = Path(_folder.name)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def blobs(count, width, classes):
    """Classes that overlap a little."""
    y = np.random.default_rng(count).permutation(count) % classes
    return normal(classes, width)[y] * (4 / width**0.5) + normal(count, width), y


def backwards(module, x):
    module.zero_grad()
    y = module(x)[0]
    y = y if isinstance(y, torch.Tensor) else y.data
    y.backward(y.detach())


def there_and_back(network, x):
    y, pullback = network.vjp(x)
    return pullback(y)


def network_gradient(steps, batch, inputs, units) -> Contenders:
    lstm, x = torch.nn.LSTM(inputs, units), normal(batch, steps, inputs)
    network, tensor = from_module(lstm), torch.tensor(x).transpose(0, 1).contiguous()
    return {
        "tectum": lambda: there_and_back(network, x),
        "nn.LSTM": lambda: backwards(lstm, tensor),
    }


def network_output(steps, batch, inputs, units) -> Contenders:
    lstm, x = torch.nn.LSTM(inputs, units), normal(batch, steps, inputs)
    network, tensor = from_module(lstm), torch.tensor(x).transpose(0, 1).contiguous()
    return {"tectum": lambda: network(x), "nn.LSTM": torch.no_grad()(lambda: lstm(tensor))}


def module_gradient(steps, batch, inputs, units) -> Contenders:
    lstm, x = torch.nn.LSTM(inputs, units), torch.tensor(normal(steps, batch, inputs))
    ours = to_recurrent_module(from_module(lstm))
    return {"tectum": lambda: backwards(ours, x), "nn.LSTM": lambda: backwards(lstm, x)}


def short_sequences(count):
    lengths = np.random.default_rng(0).integers(1, 13, count)
    return np.split(normal(lengths.sum(), 6), lengths.cumsum()[:-1])


def network_ragged(count) -> Contenders:
    """The peer's sequences are packed or padded already; tectum's are a list."""
    lstm, x = torch.nn.LSTM(6, 21), short_sequences(count)
    network, tensors = from_module(lstm), list(map(torch.tensor, x))
    packed, padded = pack_sequence(tensors, enforce_sorted=False), pad_sequence(tensors)
    return {
        "tectum": lambda: there_and_back(network, x),
        "nn.LSTM, packed": lambda: backwards(lstm, packed),
        "nn.LSTM, padded": lambda: backwards(lstm, padded),
    }


def module_ragged(count) -> Contenders:
    lstm, tensors = torch.nn.LSTM(6, 21), list(map(torch.tensor, short_sequences(count)))
    ours, packed = to_recurrent_module(from_module(lstm)), pack_sequence(tensors, False)
    return {"tectum": lambda: backwards(ours, packed), "nn.LSTM": lambda: backwards(lstm, packed)}


class LastStep(torch.nn.Module):
    def __init__(self, inputs, units):
        super().__init__()
        self.lstm = torch.nn.LSTM(inputs, units, batch_first=True)

    def forward(self, x):
        return self.lstm(x)[1][0][0]


def torch_epoch(layers, x, y, batch):
    model, (x, y) = torch.nn.Sequential(*layers()), map(torch.from_numpy, (x, y))
    adam = torch.optim.Adam(model.parameters(), fused=True)
    for rows in torch.randperm(len(y)).split(batch):
        adam.zero_grad()
        torch.nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        adam.step()
    return model


def classifier(layers, batch):
    trainer = f"adam(batch_size={batch})"
    return NetworkClassifier(layers, trainer=trainer, epochs=1, validation_fraction=0)


def fit_words(words, count=6000) -> Contenders:
    rng = np.random.default_rng(0)
    x, y = rng.zipf(1.3, (count, 30)) % words, np.arange(count) % 5
    model, columns = classifier([f"embedding({words}, 48)", "lstm(40)"], 32), x[..., None]

    def layers():
        return torch.nn.Embedding(words, 48), LastStep(48, 40), torch.nn.Linear(40, 5)

    return {
        "tectum": lambda: model.fit(columns, y),
        "PyTorch": lambda: torch_epoch(layers, x, y, 32),
    }


def sklearn_epoch(x, y, batch):
    with warnings.catch_warnings(action="ignore"):
        return MLPClassifier((70,), batch_size=batch, max_iter=1).fit(x, y)


def fit_table(count, width, classes, batch) -> Contenders:
    (x, y), model = blobs(count, width, classes), classifier(["dense(70, relu)"], batch)

    def layers():
        return torch.nn.Linear(width, 70), torch.nn.ReLU(), torch.nn.Linear(70, classes)

    return {
        "tectum": lambda: model.fit(x, y),
        "PyTorch": lambda: torch_epoch(layers, x, y, batch),
        "MLPClassifier": lambda: sklearn_epoch(x, y, batch),
    }


def predict_table(count, width, classes) -> Contenders:
    (x, y), rows = blobs(2000, width, classes), normal(count, width)
    ours, theirs = classifier(["dense(70, relu)"], 200).fit(x, y), sklearn_epoch(x, y, 200)
    return {"tectum": lambda: ours.predict(rows), "MLPClassifier": lambda: theirs.predict(rows)}


def fit_multiclass(count, width, classes) -> Contenders:
    """To the same objective, within tectum's default gap."""
    x, y = blobs(count, width, classes)
    x = x.astype(float)
    ours = MulticlassSVM(C=0.1, fit_intercept=False)
    theirs = LinearSVC(C=0.1, fit_intercept=False, multi_class="crammer_singer", tol=0.1)
    return {"tectum": lambda: ours.fit(x, y), "LinearSVC": lambda: theirs.fit(x, y)}


def fit_chain(count, labels) -> Contenders:
    """Five passes each, over sentences of 12 tokens with 8 active features."""
    rng = np.random.default_rng(0)
    y = rng.integers(labels, size=(count, 12))
    active = (y[..., None] * 7 + rng.integers(40, size=(count, 12, 8))) * 8 + np.arange(8)
    shape, starts = (12, int(active.max()) + 1), np.arange(0, 97, 8)
    x = [sparse.csr_array((np.ones(96), one.ravel(), starts), shape) for one in active]
    ours = ChainSVM(trainer="perceptron", epochs=5)
    theirs = pycrfsuite.Trainer("ap", {"max_iterations": 5}, verbose=False)
    for items, tags in zip(active.astype(str).tolist(), y.astype(str).tolist(), strict=True):
        theirs.append(items, tags)

    def fit():
        with warnings.catch_warnings(action="ignore"):
            ours.fit(x, list(y))

    return {"tectum": fit, "CRFsuite": lambda: theirs.train(str(FOLDER / "chain"))}


@functools.cache
def csv_file(count):
    x, y = blobs(count, 11, 3)
    path = FOLDER / f"{count}.csv"
    frame = pd.DataFrame(x.round(4), columns=list("abcdefghijk"))
    frame.assign(kind=np.array(["low", "mid", "high"])[y]).to_csv(path, index=False)
    return str(path)


def read_csv(count) -> Contenders:
    path = csv_file(count)
    return {"tectum": lambda: tectum.read_data(path), "pandas": lambda: pd.read_csv(path)}


_SKLEARN_TRAIN = """
import sys, joblib, pandas
from sklearn import model_selection, neural_network, pipeline, preprocessing
x = pandas.read_csv(sys.argv[1]); y = x.pop("kind")
x, test_x, y, test_y = model_selection.train_test_split(x, y, test_size=0.2)
settings = {"batch_size": 32, "max_iter": int(sys.argv[3]), "n_iter_no_change": 20}
mlp = neural_network.MLPClassifier((64,), early_stopping=True, **settings)
model = pipeline.make_pipeline(preprocessing.StandardScaler(), mlp).fit(x, y)
print(model.score(x, y), model.score(test_x, test_y)); joblib.dump(model, sys.argv[2])
"""
_SKLEARN_PREDICT = """
import sys, joblib, pandas
labels = joblib.load(sys.argv[2]).predict(pandas.read_csv(sys.argv[1]).drop(columns="kind"))
pandas.DataFrame({"kind": labels}).to_csv(sys.stdout)
"""


def python(*arguments, cold=False):
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | ({"TECTUM_CACHE": empty} if cold else {})
        environment.pop("PYTHONUNBUFFERED", None)  # under which pandas writes a line at a time
        command = sys.executable, *map(str, arguments)
        subprocess.run(command, env=environment, check=True, capture_output=True)


def command_train(count, epochs, cold=False) -> Contenders:
    path, ours, theirs = csv_file(count), FOLDER / "ours.safetensors", FOLDER / "theirs"
    train = "-m", "tectum", "train", path, "--epochs", epochs, "--out", ours, "--force"
    return {
        "tectum": lambda: python(*train, cold=cold),
        "pandas, scikit-learn": lambda: python("-c", _SKLEARN_TRAIN, path, theirs, epochs),
    }


def command_predict(count) -> Contenders:
    for train in command_train(500, 1).values():
        train()
    path = csv_file(count)
    return {
        "tectum": lambda: python("-m", "tectum", "predict", FOLDER / "ours.safetensors", path),
        "pandas, scikit-learn": lambda: python("-c", _SKLEARN_PREDICT, path, FOLDER / "theirs"),
    }


CASES = [
    ("Network", "gradient, 83 steps, 13 by 29 inputs, 71 units", network_gradient, 83, 13, 29, 71),
    ("Network", "gradient, one sequence of 200,000 steps", network_gradient, 200_000, 1, 3, 24),
    ("Network", "gradient, a batch of 1, 330 units", network_gradient, 400, 1, 90, 330),
    ("Network", "output, a batch of 1, 330 units", network_output, 400, 1, 90, 330),
    ("Network", "output, a batch of 1, 700 units", network_output, 100, 1, 90, 700),
    ("Network", "gradient, 6,000 sequences of 1 to 12 steps", network_ragged, 6000),
    ("module", "gradient, 83 steps, 13 by 29 inputs, 71 units", module_gradient, 83, 13, 29, 71),
    ("module", "gradient, one sequence of 200,000 steps", module_gradient, 200_000, 1, 3, 24),
    ("module", "gradient, 6,000 packed sequences", module_ragged, 6000),
    ("estimator", "an epoch, 300 words", fit_words, 300),
    ("estimator", "an epoch, 100,000 words", fit_words, 100_000),
    ("estimator", "an epoch, 3,000 rows, a batch of 1", fit_table, 3000, 11, 3, 1),
    ("estimator", "an epoch, a million rows", fit_table, 10**6, 11, 3, 200),
    ("estimator", "an epoch, 50,000 rows, 700 labels", fit_table, 50_000, 37, 700, 200),
    ("estimator", "predict, one row", predict_table, 1, 11, 3),
    ("estimator", "predict, a million rows", predict_table, 10**6, 11, 3),
    ("estimator", "predict, 100,000 rows, 700 labels", predict_table, 10**5, 37, 700),
    ("estimator", "multiclass SVM, 20,000 rows, 7 labels", fit_multiclass, 20_000, 37, 7),
    ("estimator", "multiclass SVM, 10,000 rows, 300 labels", fit_multiclass, 10_000, 37, 300),
    ("estimator", "chain perceptron, 300 labels", fit_chain, 1000, 300),
    ("read_data", "a CSV of a million rows", read_csv, 10**6),
    ("command", "train, 500 rows, 50 epochs", command_train, 500, 50),
    ("command", "the same with an empty cache", command_train, 500, 50, True),
    ("command", "train, a million rows, an epoch", command_train, 10**6, 1),
    ("command", "predict, 500 rows", command_predict, 500),
    ("command", "predict, a million rows", command_predict, 10**6),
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
