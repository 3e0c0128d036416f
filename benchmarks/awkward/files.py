"""The readers. Like ``read_data``, a peer has to end with arrays of inputs and targets."""

import functools

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import tectum
from benchmarks.awkward.data import FOLDER, blobs, normal
from benchmarks.timing import Contenders


def table(count):
    x, y = blobs(count, 11, 3)
    frame = pd.DataFrame(x.round(4), columns=list("abcdefghijk"))
    return frame.assign(kind=np.array(["low", "mid", "high"])[y])


def arrays(frame):
    return frame.pop(frame.columns[-1]).to_numpy(), frame.to_numpy()


@functools.cache
def csv_file(count):
    table(count).to_csv(path := str(FOLDER / f"{count}.csv"), index=False)
    return path


@functools.cache
def svmlight_file(count):
    rng, y = np.random.default_rng(0), np.arange(count) % 9
    features = np.sort(rng.integers(500, size=(count, 20)) + 500 * np.arange(20))
    features[:, 0] = (features[:, 0] % 80) + 50 * y
    starts, values = np.arange(count + 1, dtype="i4") * 20, rng.random(features.size).round(3)
    x = sparse.csr_array((values, features.ravel().astype("i4"), starts))
    dump_svmlight_file(x, y, path := str(FOLDER / f"{count}.svm"), zero_based=False)
    return path


def read_csv(count) -> Contenders:
    path = csv_file(count)
    return {"tectum": lambda: tectum.read_data(path), "pandas": lambda: arrays(pd.read_csv(path))}


def read_european(count) -> Contenders:
    """With semicolons, decimal commas, row names, and a gap in one cell of a hundred."""
    frame, path, spelling = table(count), FOLDER / "european.csv", {"sep": ";", "decimal": ","}
    frame.iloc[:, :-1] = frame.iloc[:, :-1].mask(normal(count, 11) > 2.3)
    frame.to_csv(path, **spelling)
    return {
        "tectum": lambda: tectum.read_data(path, missing=0),
        "pandas": lambda: arrays(pd.read_csv(path, index_col=0, **spelling).fillna(0)),
    }


def read_series(count) -> Contenders:
    frame, path, spelling = table(count).iloc[:, :3], FOLDER / "series.csv", "%d/%m/%Y %H:%M"
    frame.index = pd.date_range("2020-01-01", periods=count, freq="min", name="time")
    frame.to_csv(path, date_format=spelling)
    dates = {"index_col": 0, "parse_dates": True, "date_format": spelling}
    return {
        "tectum": lambda: tectum.read_data(path, time="time"),
        "pandas": lambda: arrays(pd.read_csv(path, **dates)),
    }


def read_parquet(count) -> Contenders:
    table(count).to_parquet(path := FOLDER / "table.parquet")
    return {
        "tectum": lambda: tectum.read_data(path),
        "pandas": lambda: arrays(pd.read_parquet(path)),
    }


def read_svmlight(count) -> Contenders:
    path = svmlight_file(count)
    return {
        "tectum": lambda: tectum.read_data(path),
        "scikit-learn": lambda: load_svmlight_file(path),
    }


def read_recordings(count, steps) -> Contenders:
    path = FOLDER / "Noise_TRAIN.tsv"
    np.savetxt(path, np.c_[np.arange(count) % 3, normal(count, steps)], "%.6g", "\t")
    return {
        "tectum": lambda: tectum.read_data(path),
        "pandas": lambda: arrays(pd.read_csv(path, sep="\t", header=None)),
    }
