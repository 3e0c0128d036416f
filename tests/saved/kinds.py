"""How each saved model was made, is used and is trained further. Its data are synthetic.

`python -m tests.saved.kinds` writes the files of new kinds. It never writes one again: they stand
for what users have saved. For a new format, add new names.
"""

import contextlib
import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tectum
from tectum import Dataset
from tectum._cli.app import main
from tectum._files import read_file
from tectum_evolve import Coevolution, Search
from tectum_ssvm import Structure, StructuredSVM

FOLDER = Path(__file__).parent
POINTS = np.loadtxt(FOLDER / "data" / "points.csv", delimiter=",", skiprows=1)[:24]
X, Y = POINTS[:, :3], POINTS[:, 3].astype(int)
CHAINS, TAGS = list(X.reshape(6, 4, 3)), list(Y.reshape(6, 4))


@dataclass(frozen=True)
class ThreeClasses(Structure):
    size = 9

    def joint_feature(self, x, y):
        return np.outer(np.arange(3) == y, x).ravel()

    def loss(self, truth, y):
        return float(truth != y)

    def argmax(self, w, x, truth=None):
        return int(np.argmax(w.reshape(3, 3) @ x + (0 if truth is None else np.arange(3) != truth)))


def load(path):
    return tectum.load(path, models=[ThreeClasses, Search, Coevolution])


def command(*words):
    """Run where the data are, so that no file holds a path."""
    with contextlib.chdir(FOLDER / "data"):
        try:
            main(list(map(str, words)))
        except SystemExit as ending:
            if ending.code:
                raise


@dataclass
class Trained:
    """By `tectum train`."""

    line: str

    @property
    def has_epochs(self):
        return "--epochs" in self.line

    def write(self, path):
        command("train", *self.line.split(), "--out", path)

    def answers(self, path):
        source = self.line.split()[0]
        model, schema = load(path), read_file(path).notes["schema"]
        with contextlib.chdir(FOLDER / "data"):
            data = tectum.read_data(source, **schema)
        if data.test is not None:  # an environment, for which the policy is shown some states
            return model.network_(np.linspace(-1, 1, 3 * model.network_.inputs).reshape(3, -1))
        return model.infer(data)

    def resume(self, path):
        command("train", self.line.split()[0], "--out", path, "--resume", "--epochs", 3)


@dataclass
class Fitted:
    """In Python."""

    model: object
    data: Dataset
    has_epochs = True

    def write(self, path):
        tectum.models.build(self.model).learn(self.data).save(path)

    def answers(self, path):
        return load(path).infer(self.data)

    def resume(self, path):
        load(path).set_params(epochs=3).learn(self.data, resume=True).save(path)


@dataclass
class Built:
    """Without `tectum.fit`."""

    make: Callable
    use: Callable
    has_epochs = False

    def write(self, path):
        self.make().save(path)

    def answers(self, path):
        return self.use(load(path))


def searched(search):
    search.tell((search.ask() ** 2).sum(axis=1))
    return search


def played(match):
    return match.play(lambda a, b: abs(b[0] - 2) - abs(a[0] - 2), match.generation + 1)


TIGHT = "(C=1,tol=1e-6,epochs=2)"
EDGES = [(0, 1), (1, 2), (0, 2), (2, 3)]
CELLS = ["bidirectional(gru(2))", "lstm(2, peepholes=True)", "layer_norm", "dense(2, tanh)"]

KINDS = {
    name: Trained(f"{line} --epochs 2")
    for name, line in {
        "bernoulli_rbm": "bits.csv --model bernoulli_rbm(3)",
        "classifier": "points.csv --layer dense(3,tanh)",
        "eqprop": "points.csv --model eqprop(energy=hopfield(3),persistent=True)",
        "eqprop_regressor": "points.csv --target a --model eqprop_regressor(energy=hopfield(3))",
        "forecaster": "series.csv --horizon 3 --layer gru(2)",
        "gaussian_rbm": "points.csv --model gaussian_rbm(3)",
        "latent_multiclass_svm": "points.csv --model latent_multiclass_svm(C=3,tol=1e-6)",
        "multiclass_svm": "points.csv --model multiclass_svm(tol=1e-6) --trainer one_slack",
        "policy": "Pendulum-v1 --model policy(max_steps=9) --layer dense(2) --trainer cmaes",
        "policy_by_values": "maze --trainer q_lambda --episodes 2",
        "regressor": "points.csv --target a --layer dense(3,tanh) --trainer rmsprop",
        "tagger": "words.conll --model tagger(tol=1e-6) --trainer perceptron",
        "tagger_with_layers": "words.conll --layer embedding(2) --layer gru(2)",
    }.items()
} | {
    "euclidean_lsh": Trained("points.csv --model euclidean_lsh(2)"),
    "gaussian_process": Trained("points.csv --target a --model gaussian_process"),
    "kernel_svm": Trained("points.csv --model kernel_svm(1,0.3)"),
    "minhash": Trained("bits.csv --model minhash(2)"),
    "chain_svm": Fitted(f"chain_svm{TIGHT}", Dataset(CHAINS, TAGS)),
    "graph_svm": Fitted(f"graph_svm{TIGHT}", Dataset([(one, EDGES) for one in CHAINS], TAGS)),
    "grid_svm": Fitted(
        f"grid_svm{TIGHT}", Dataset([*X.reshape(6, 2, 2, 3)], [*Y.reshape(6, 2, 2)])
    ),
    "multilabel_svm": Fitted(f"multilabel_svm{TIGHT}", Dataset(X, X > 0.3)),
    "structured_svm": Fitted(
        StructuredSVM(ThreeClasses(), 1, tol=1e-6, epochs=2), Dataset(list(X), Y.tolist())
    ),
    "network": Built(lambda: tectum.Network(3, CELLS), lambda network: network(CHAINS)),
    "energy_network": Built(
        lambda: tectum.models.build("energy_network(3, hopfield(4, linear_output=True), 2)"),
        lambda network: network(X),
    ),
    "search": Built(lambda: searched(Search("snes", [1, 2])), lambda one: searched(one).ask()),
    "coevolution": Built(
        lambda: played(Coevolution("snes", [0.0], hall_of_fame=2)), lambda one: played(one).ask()
    ),
}


def plain(nest):
    """As JSON would hold it, and cut to the first few examples."""
    if isinstance(nest, dict):
        return {name: plain(item) for name, item in nest.items()}
    if isinstance(nest, list | tuple | np.ndarray):
        return [plain(item) for item in nest[:12]]
    return nest.item() if isinstance(nest, np.generic) else nest


if __name__ == "__main__":
    warnings.simplefilter("ignore", tectum.ConvergenceWarning)
    record = FOLDER / "answers.json"
    answers = json.loads(record.read_text()) if record.exists() else {}
    for name in sorted(KINDS.keys() - answers.keys()):
        KINDS[name].write(path := FOLDER / f"{name}.safetensors")
        answers[name] = plain(KINDS[name].answers(path))
    lines = (f"{json.dumps(name)}: {json.dumps(answers[name])}" for name in sorted(answers))
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")
