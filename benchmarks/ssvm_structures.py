"""The built-in structured SVMs on real data, each beside its target."""

import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import hamming_loss
from sklearn.svm import LinearSVC

from benchmarks.timing import table
from tectum_ssvm import GridSVM, MulticlassSVM, MultiLabelSVM

DATA = Path(__file__).parents[2] / "shared" / "data" / "ssvm"


def timed(model, X, y):
    """The seconds that ``fit`` takes, once the kernels are compiled."""
    model.__sklearn_clone__().set_params(tol=0.9).fit(X[:20], y[:20])
    began = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - began


def chosen(models, X, y, loss):
    """The model that does best on every fourth training example, when trained on the others."""
    kept = [[item for i, item in enumerate(part) if i % 4] for part in (X, y)]
    return min(models, key=lambda model: loss(model.fit(*kept), X[::4], y[::4]))


def crammer_singer(coef, X, y, C):  # noqa: N803
    scores = X @ coef.T
    margins = scores - scores[np.arange(len(y)), y, None] + (y[:, None] != np.arange(len(coef)))
    return (coef**2).sum() / 2 + C * margins.max(axis=1).sum()


def multiclass():
    X, y = load_digits(return_X_y=True)
    X, settings = X / 16, {"C": 0.1, "fit_intercept": False, "tol": 1e-6}
    ours = MulticlassSVM(**settings)
    theirs = LinearSVC(**settings, multi_class="crammer_singer", max_iter=10**6, random_state=0)
    seconds, their_seconds = timed(ours, X, y), timed(theirs, X, y)
    objective, target = (crammer_singer(model.coef_, X, y, 0.1) for model in (ours, theirs))
    target = f"{target:.4f} (LinearSVC, {their_seconds:.2f} s)"
    yield "digits", "C=0.1", f"objective {objective:.4f}", target, f"{seconds:.2f}"


def scene():
    data = np.load(DATA / "scene.npz")
    X, y = data["X_train"], data["y_train"]

    def loss(model, X, y):
        return hamming_loss(y, model.predict(X))

    for edges in "independent", "tree", "full":
        model = chosen([MultiLabelSVM(C, edges=edges) for C in (0.01, 0.03, 0.1, 0.3)], X, y, loss)
        seconds = timed(model, X, y)
        result = f"Hamming loss {loss(model, data['X_test'], data['y_test']):.4f}"
        yield "scene", f"{edges}, C={model.C}", result, "0.112", f"{seconds:.2f}"


def read_snakes(part):
    """Grids of one-hot colours, and their labels."""
    data = np.load(DATA / "snakes.npz")
    colours, shapes = data[f"X_{part}"], data[f"shapes_{part}"]
    one_hot = (colours[:, None] == np.unique(data["X_train"], axis=0)).all(axis=2)
    cuts = np.cumsum(shapes.prod(axis=1))[:-1]
    pieces = np.split(one_hot, cuts), np.split(data[f"y_{part}"], cuts)
    return [
        [flat.reshape(*shape, *flat.shape[1:]) for flat, shape in zip(grids, shapes, strict=True)]
        for grids in pieces
    ]


def snakes():
    X, y = read_snakes("train")
    models = [GridSVM(C, window=3, edge_features="ends") for C in (0.01, 0.1, 1)]
    model = chosen(models, X, y, lambda model, X, y: -model.score(X, y))
    seconds = timed(model, X, y)
    result = f"accuracy {model.score(*read_snakes('test')):.2%}"
    yield "snakes", f"3x3 window, C={model.C}", result, "99% within 60 s", f"{seconds:.2f}"


def structures():
    rows = (row for part in (multiclass, scene, snakes) for row in part())
    table("Built-in structured SVMs", ["data", "settings", "result", "target", "seconds"], rows)
