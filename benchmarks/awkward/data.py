"""Made-up data, and a folder for files."""

import tempfile
from pathlib import Path

import numpy as np

_folder = tempfile.TemporaryDirectory()
FOLDER = Path(_folder.name)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def blobs(count, width, classes):
    """Classes that overlap a little."""
    y = np.random.default_rng(count).permutation(count) % classes
    return normal(classes, width)[y] * (4 / width**0.5) + normal(count, width), y


def short_sequences(count):
    lengths = np.random.default_rng(0).integers(1, 13, count)
    return np.split(normal(lengths.sum(), 6), lengths.cumsum()[:-1])
