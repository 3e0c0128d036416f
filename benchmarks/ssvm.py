"""Structured SVMs against python-crfsuite.

``ocr`` and ``conll`` take ``limit``, the most examples to use, for a quick trial. Each contender
runs once, after a small run that loads tectum's compiled code.
"""

import gzip
import multiprocessing
import re
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pycrfsuite

import tectum
from benchmarks.timing import ratio, table
from tectum_ssvm import (
    ChainSVM,
    Tagger,
    chunk_scores,
    read_conll,
)

DATA = Path(__file__).parents[2] / "shared" / "data"
TRAIN, TEST = DATA / "conll2000" / "train.txt.gz", DATA / "conll2000" / "test.txt.gz"
OCR_OPTIMUM = 246.174, 246.176
CHUNKING = [
    (column, range(start, start + size))
    for column, size, reach in [(0, 1, 2), (0, 2, 1), (1, 1, 2), (1, 2, 2), (1, 3, 2)]
    for start in range(-reach, reach + 2 - size)
]
"""The column and the offsets of each of the 19 standard patterns."""
CONTESTS = [
    ("L-BFGS", {"algorithm": "lbfgs"}, 10, [{}, {"tol": 0.1}]),
    (
        "10 perceptron passes",
        {"algorithm": "ap", "max_iterations": 10},
        3,
        [{"epochs": 1, "trainer": "bcfw(passes=6)"}],
    ),
]
"""A peer, its settings, the target for our solver's speed over it, and our settings."""


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def cut(rows, lengths):
    return np.split(rows, np.cumsum(lengths)[:-1])


class Crfsuite:
    """The peer, with its data loaded, so that ``train`` is the solver alone."""

    def __init__(self, X, y, algorithm="lbfgs", **settings):
        self.folder = tempfile.TemporaryDirectory()
        self.trainer = pycrfsuite.Trainer(algorithm, settings, verbose=False)
        for items, labels in zip(X, y, strict=True):
            self.trainer.append(items, list(map(str, labels)))

    def train(self):
        path = f"{self.folder.name}/model"
        self.trainer.train(path)
        self.tagger = pycrfsuite.Tagger()
        self.tagger.open(path)
        return self

    def predict(self, X):
        return [self.tagger.tag(items) for items in X]


def ocr(limit=None):
    with np.load(DATA / "ssvm" / "ocr.npz") as data:
        words = cut(data["pixels"].astype(float), data["lengths"])
        labels, is_small = cut(data["labels"], data["lengths"]), data["folds"] == 1
    small, large = (
        [[part[i] for i in np.flatnonzero(chosen)[:limit]] for part in (words, labels)]
        for chosen in (is_small, ~is_small)
    )

    def solver(trainer, tol):
        model = ChainSVM(C=0.1, tol=1, trainer=trainer, fit_intercept=False, epochs=5000)
        model.fit(small[0][:5], small[1][:5])
        _, seconds = timed(model.set_params(tol=tol).fit, *small)
        high, low = model.objective_, model.objective_ * (1 - model.gap_)
        holds = low <= OCR_OPTIMUM[1] and high >= OCR_OPTIMUM[0]
        proof = ("", "") if np.isnan(low) else (f"{low:.3f}", "yes" if holds else "NO")
        return trainer, tol, model.run_.epoch, f"{seconds:.2f}", f"{high:.3f}", *proof

    runs = [("bcfw", 1e-2), ("bcfw", 1e-3), ("bcfw", 1e-5)]
    runs += [("n_slack", 1e-3), ("one_slack", 1e-3), ("bmrm", 1e-3), ("subgradient", 1e-2)]
    table(
        "OCR fold 1, C = 0.1, no intercept",
        ["trainer", "tol", "epochs", "seconds", "objective", "dual", "246.175 lies between"],
        (solver(*run) for run in runs),
    )

    def pixels(part):
        return [[list(map(str, np.flatnonzero(letter))) for letter in word] for word in part[0]]

    def accuracy(predicted):
        return f"{np.mean(np.concatenate(predicted).astype(int) == np.concatenate(small[1])):.2%}"

    peer, theirs = timed(Crfsuite(pixels(large), large[1]).train)
    model, ours = timed(ChainSVM(C=0.1).fit, *large)
    table(
        "OCR, trained on nine folds",
        ["model", "letters right", "seconds", "speed-up"],
        [
            ["CRFsuite, L-BFGS", accuracy(peer.predict(pixels(small))), f"{theirs:.1f}", ""],
            ["ChainSVM", accuracy(model.predict(small[0])), f"{ours:.2f}", ratio(theirs / ours, 8)],
        ],
    )


def attributes(sentence):
    columns, length = list(zip(*sentence, strict=True)), len(sentence)
    items = [[] for _ in sentence]
    for number, (column, offsets) in enumerate(CHUNKING):
        values, start, stop = columns[column], offsets.start, offsets.stop
        for t in range(max(0, -start), min(length, length + 1 - stop)):
            items[t].append(f"{number}={'|'.join(values[t + start : t + stop])}")
    items[0].append("__BOS__")
    items[-1].append("__EOS__")
    return items


def crfsuite_on_conll(limit, algorithm, **settings):
    """F1, and the seconds for the solver, for tagging words, and from file to file."""

    def read(path):
        blocks = gzip.decompress(path.read_bytes()).decode().strip().split("\n\n")[:limit]
        sentences = [[line.split() for line in block.splitlines()] for block in blocks]
        return sentences, [[row[-1] for row in sentence] for sentence in sentences]

    began = time.perf_counter()
    (X, y), (X_test, y_test) = read(TRAIN), read(TEST)
    peer, solving = timed(Crfsuite(map(attributes, X), y, algorithm, **settings).train)
    predicted, tagging = timed(peer.predict, map(attributes, X_test))
    write_tags(predicted, peer.folder.name)
    whole = time.perf_counter() - began
    return chunk_scores(y_test, predicted)["f1"], solving, tagging, whole


def tectum_on_conll(limit, **settings):
    """The same figures, and this process's peak memory in MB."""
    warnings.simplefilter("ignore", tectum.ConvergenceWarning)  # a short run is meant to be short
    Tagger().fit([["a", "b"]], [["O", "B-NP"]]).predict([["a"]])
    began = time.perf_counter()
    train, test = read_conll(TRAIN), read_conll(TEST)
    tagger = Tagger("chunking", **settings).fit(train.x[:limit], train.y[:limit])
    predicted, tagging = timed(tagger.predict, test.x[:limit])
    with tempfile.TemporaryDirectory() as folder:
        tectum.save(tagger, f"{folder}/model")
        write_tags(predicted, folder)
        whole = time.perf_counter() - began
    # getrusage would report the peak of the parent process, if that were higher.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
    return chunk_scores(test.y[:limit], predicted)["f1"], tagger.run_.seconds, tagging, whole, peak


def write_tags(predicted, folder):
    Path(folder, "tags").write_text("\n\n".join("\n".join(tags) for tags in predicted))


def conll_settings(limit=None):
    """What the settings of ``conll`` rest on: F1 on a tenth of the training sentences."""
    data = read_conll(TRAIN)
    kept, held = data.take(np.arange(len(data))[:limit]).split(0.1, seed=0)
    warnings.simplefilter("ignore", tectum.ConvergenceWarning)
    candidates = [{"C": cost, "tol": tol} for cost in (0.03, 0.1, 0.3) for tol in (0.1, 0.05)]
    candidates += [{"C": 0.1, "epochs": 1, "trainer": f"bcfw(passes={n})"} for n in (4, 5, 6, 8)]

    def rows():
        for settings in candidates:
            tagger = Tagger("chunking", **settings).fit(kept.x, kept.y)
            yield label(settings), tagger.score(held.x, held.y), tagger.run_.seconds
        for name, settings, *_ in CONTESTS:
            peer, seconds = timed(Crfsuite(map(attributes, kept.x), kept.y, **settings).train)
            predicted = peer.predict(map(attributes, held.x))
            yield f"CRFsuite, {name}", chunk_scores(held.y, predicted)["f1"], seconds

    shown = ((name, f"{100 * f1:.2f}", f"{seconds:.1f}") for name, f1, seconds in rows())
    table("CoNLL-2000, on held-out training sentences", ["model", "F1", "seconds"], shown)


def label(settings):
    return f"Tagger({', '.join(f'{key}={value!r}' for key, value in settings.items())})"


def conll(limit=None):
    def contest(name, peer_settings, target, entries):
        f1, *theirs = crfsuite_on_conll(limit, **peer_settings)
        yield f"CRFsuite, {name}", f"{100 * f1:.2f}", *(f"{t:.2f}" for t in theirs), ""
        for settings in entries:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                f1, *ours, peak = fresh.submit(tectum_on_conll, limit, **settings).result()
            cells = [
                f"{own:.2f}, {ratio(peer / own, goal)}"
                for own, peer, goal in zip(ours, theirs, (target, 2, None), strict=True)
            ]
            yield label(settings), f"{100 * f1:.2f}", *cells, f"{peak:.0f}"

    table(
        "CoNLL-2000, in seconds. Tagging includes making the features",
        ["model", "F1", "solver", "tagging", "file to file", "peak MB"],
        (row for one in CONTESTS for row in contest(*one)),
    )
