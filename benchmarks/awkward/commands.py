"""Commands, each in a new process, beside a script that does the same job."""

import os
import subprocess
import sys
import tempfile

from benchmarks.awkward.data import FOLDER
from benchmarks.awkward.files import csv_file, svmlight_file
from benchmarks.timing import Contenders

_CACHES = "TECTUM_CACHE", "NUMBA_CACHE_DIR"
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


_SKLEARN_SVM = """
import sys
from sklearn import datasets, model_selection, svm
x, y = datasets.load_svmlight_file(sys.argv[1])
x, test_x, y, test_y = model_selection.train_test_split(x, y, test_size=0.2)
model = svm.LinearSVC(C=0.1, multi_class="crammer_singer", tol=0.1).fit(x, y)
print(model.score(x, y), model.score(test_x, test_y))
"""


def python(*arguments, cold=False):
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | dict.fromkeys(_CACHES if cold else (), empty)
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


def command_svm(count, cold=False) -> Contenders:
    path = svmlight_file(count)
    return {
        "tectum": lambda: python(
            "-m", "tectum", "train", path, "--model", "multiclass_svm", cold=cold
        ),
        "scikit-learn": lambda: python("-c", _SKLEARN_SVM, path),
    }
