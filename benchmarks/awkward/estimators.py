"""The estimators, and ``compare``. A fit is timed whole, set-up included."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pycrfsuite
import torch
from scipy import sparse
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC
from torch.nn.utils.rnn import pad_sequence

import tectum
from benchmarks.awkward.data import FOLDER, blobs, normal, short_sequences
from benchmarks.eqprop import TorchLoop
from benchmarks.timing import Contenders
from tectum_classic import KernelSVM
from tectum_eqprop import EqProp, EqPropClassifier
from tectum_nn import NetworkClassifier, compare
from tectum_ssvm import ChainSVM, MulticlassSVM, MultiLabelSVM


class LastStep(torch.nn.Module):
    def __init__(self, inputs, units):
        super().__init__()
        self.lstm = torch.nn.LSTM(inputs, units, batch_first=True)

    def forward(self, x):
        return self.lstm(x)[1][0][0]


def torch_fit(layers, x, y, batch, epochs=1):
    model, (x, y) = torch.nn.Sequential(*layers()), map(torch.from_numpy, (x, y))
    adam = torch.optim.Adam(model.parameters(), fused=True)
    for rows in (rows for _ in range(epochs) for rows in torch.randperm(len(y)).split(batch)):
        adam.zero_grad()
        torch.nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        adam.step()
    return model


def classifier(layers, batch, epochs=1):
    trainer = f"adam(batch_size={batch})"
    return NetworkClassifier(layers, trainer=trainer, epochs=epochs, validation_fraction=0)


def fit_words(words, count=6000) -> Contenders:
    rng = np.random.default_rng(0)
    x, y = rng.zipf(1.3, (count, 30)) % words, np.arange(count) % 5
    model, columns = classifier([f"embedding({words}, 48)", "lstm(40)"], 32), x[..., None]

    def layers():
        return torch.nn.Embedding(words, 48), LastStep(48, 40), torch.nn.Linear(40, 5)

    return {
        "tectum": lambda: model.fit(columns, y),
        "PyTorch": lambda: torch_fit(layers, x, y, 32),
    }


def sklearn_fit(x, y, batch, epochs=1):
    with warnings.catch_warnings(action="ignore"):
        return MLPClassifier((70,), batch_size=batch, max_iter=epochs).fit(x, y)


def fit_table(count, width, classes, batch, epochs=1) -> Contenders:
    (x, y), model = blobs(count, width, classes), classifier(["dense(70, relu)"], batch, epochs)

    def layers():
        return torch.nn.Linear(width, 70), torch.nn.ReLU(), torch.nn.Linear(70, classes)

    return {
        "tectum": lambda: model.fit(x, y),
        "PyTorch": lambda: torch_fit(layers, x, y, batch, epochs),
        "MLPClassifier": lambda: sklearn_fit(x, y, batch, epochs),
    }


def predict_table(count, width, classes) -> Contenders:
    (x, y), rows = blobs(2000, width, classes), normal(count, width)
    ours, theirs = classifier(["dense(70, relu)"], 200).fit(x, y), sklearn_fit(x, y, 200)
    return {"tectum": lambda: ours.predict(rows), "MLPClassifier": lambda: theirs.predict(rows)}


def fit_multiclass(count, width, classes) -> Contenders:
    """To the same objective, within tectum's default gap."""
    x, y = blobs(count, width, classes)
    x = x.astype(float)
    ours = MulticlassSVM(C=0.1, fit_intercept=False)
    theirs = LinearSVC(C=0.1, fit_intercept=False, multi_class="crammer_singer", tol=0.1)
    return {"tectum": lambda: ours.fit(x, y), "LinearSVC": lambda: theirs.fit(x, y)}


def chains(count, length, labels):
    """Sentences with 8 active features a token, in each side's form, and their fits."""
    rng = np.random.default_rng(0)
    y = rng.integers(labels, size=(count, length))
    active = (y[..., None] * 7 + rng.integers(40, size=(count, length, 8))) * 8 + np.arange(8)
    shape, starts = (length, int(active.max()) + 1), 8 * np.arange(length + 1)
    x = [sparse.csr_array((np.ones(8 * length), one.ravel(), starts), shape) for one in active]
    items = list(map(pycrfsuite.ItemSequence, active.astype(str).tolist()))
    theirs = pycrfsuite.Trainer("ap", {"max_iterations": 5}, verbose=False)
    for sentence, tags in zip(items, y.astype(str).tolist(), strict=True):
        theirs.append(sentence, tags)

    def fit():
        with warnings.catch_warnings(action="ignore"):
            return ChainSVM(trainer="perceptron", epochs=5).fit(x, list(y))

    return x, items, {"tectum": fit, "CRFsuite": lambda: theirs.train(str(FOLDER / "chain"))}


def fit_chain(count, labels) -> Contenders:
    return chains(count, 12, labels)[2]


def predict_chain(count, length) -> Contenders:
    x, items, fits = chains(count, length, 9)
    (ours, _), theirs = (fit() for fit in fits.values()), pycrfsuite.Tagger()
    theirs.open(str(FOLDER / "chain"))
    return {"tectum": lambda: ours.predict(x), "CRFsuite": lambda: list(map(theirs.tag, items))}


def fit_ragged(count) -> Contenders:
    """The peer's sequences are padded already, and it reads the last step of the padding."""
    x, y = short_sequences(count), np.arange(count) % 4
    padded = pad_sequence(list(map(torch.tensor, x)), batch_first=True).numpy()
    model = classifier(["lstm(21)"], 50)
    return {
        "tectum": lambda: model.fit(x, y),
        "PyTorch": lambda: torch_fit(
            lambda: (LastStep(6, 21), torch.nn.Linear(21, 4)), padded, y, 50
        ),
    }


def fit_energy(count, width, hidden, classes, batch) -> Contenders:
    (x, y), rates = blobs(count, width, classes), [0.01] * (len(hidden) + 1)
    x = 1 / (1 + np.exp(-x))
    trainer = EqProp(rates=rates, batch_size=batch, estimator="random_sign")
    settings = {"steps": 20, "nudged_steps": 4, "step_size": 0.5, "persistent": True}
    model = EqPropClassifier(
        f"hopfield({hidden})", trainer=trainer, epochs=1, validation_fraction=0, **settings
    )

    def fit():
        with warnings.catch_warnings(action="ignore"):
            return model.fit(x, y)

    loop = TorchLoop(fit().network_, trainer, x, y)
    return {"tectum": fit, "PyTorch": lambda: loop.epoch(itertools.cycle([1, -1]))}


def fit_multilabel(count, width, labels) -> Contenders:
    """A label's score counts both ways, so LinearSVC has the same objective at four times the C."""
    x = normal(count, width).astype(float)
    y = (x @ normal(width, labels) + 2 * normal(count, labels) > width**0.5).astype(int)
    ours = MultiLabelSVM(C=0.1, edges="independent")
    theirs = OneVsRestClassifier(LinearSVC(C=0.4, loss="hinge", tol=0.1))
    return {"tectum": lambda: ours.fit(x, y), "LinearSVC": lambda: theirs.fit(x, y)}


def compare_layers(count, seeds) -> Contenders:
    """Two widths on each seed's split, for ten epochs, on all cores."""
    (x, y), widths = blobs(count, 13, 5), (9, 45)
    data, layers = tectum.Dataset(x, y, "classification"), [f"dense({n}, relu)" for n in widths]
    splits = ShuffleSplit(seeds, test_size=0.2, random_state=0)

    def theirs():
        with warnings.catch_warnings(action="ignore"):
            for units in widths:
                model = MLPClassifier((units,), batch_size=32, max_iter=10, early_stopping=True)
                cross_val_score(model, x, y, cv=splits, n_jobs=-1)

    return {
        "tectum": lambda: compare(data, layers=layers, seeds=seeds, epochs=10),
        "cross_val_score": theirs,
    }


def fit_frame(count) -> Contenders:
    x, y = blobs(count, 11, 30)
    x, y = pd.DataFrame(x).add_prefix("x"), "class " + pd.Series(y).astype(str)
    model = classifier(["dense(70, relu)"], 200)
    return {"tectum": lambda: model.fit(x, y), "MLPClassifier": lambda: sklearn_fit(x, y, 200)}


def predict_multiclass(count, width, classes) -> Contenders:
    (x, y), rows = blobs(3000, width, classes), normal(count, width).astype(float)
    ours, theirs = MulticlassSVM().fit(x, y), LinearSVC().fit(x, y)
    return {"tectum": lambda: ours.predict(rows), "LinearSVC": lambda: theirs.predict(rows)}


def predict_kernel(count) -> Contenders:
    (x, y), rows = blobs(3000, 23, 6), normal(count, 23).astype(float)
    ours, theirs = KernelSVM(1, 0.05, scale=False).fit(x, y), SVC(C=1, gamma=0.05).fit(x, y)
    return {"tectum": lambda: ours.predict(rows), "SVC": lambda: theirs.predict(rows)}
