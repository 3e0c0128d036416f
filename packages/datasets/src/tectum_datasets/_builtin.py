"""The built-in data sets. Each is seeded, and comes with test data of its own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tectum import Array, Dataset
from tectum.reading import check_size
from tectum_datasets._schema import Schema, Task, numbered

Draw = Callable[[np.random.Generator], tuple[Any, Any]]

SYMBOLS = "BTPSXVE"
REBER_ARCS = {
    1: {"P": 3, "T": 2},
    2: {"S": 2, "X": 4},
    3: {"T": 3, "V": 5},
    4: {"S": 6, "X": 3},
    5: {"P": 4, "V": 6},
}


def digits(*, seed: int = 0) -> Dataset:
    """Handwritten digits as 8 rows of 8 values from 0 to 16, with a fifth held out for testing.

    These are the 1,797 images by Alpaydin and Kaynak (UCI) that scikit-learn ships.

    >>> digits().x.shape[1:]
    (8, 8)
    """
    from sklearn.datasets import load_digits

    source = load_digits()
    x = source.images.astype(np.float32)
    data = _dataset(x, source.target, "classification", numbered("pixel", 8), ("digit",))
    train, test = data.split(0.2, seed)
    return replace(train, test=test)


def xor(*, examples: int = 200, noise: float = 0.1, seed: int = 0) -> Dataset:
    """The four cases of exclusive or in turn, with Gaussian noise on the inputs.

    >>> xor(examples=4, noise=0).y
    array([0, 1, 1, 0])
    """
    _check_sizes(examples=examples, inputs=2)

    def draw(rng: np.random.Generator) -> tuple[Array, Array]:
        a, b = np.divmod(np.arange(examples) % 4, 2)
        return rng.normal(np.stack([a, b], axis=1), noise).astype(np.float32), a ^ b

    return _drawn(draw, seed, "classification", ("a", "b"), ("xor",))


def adding(length: int = 100, *, examples: int = 2000, seed: int = 0) -> Dataset:
    """Add the two marked values of a sequence. Always answering 1 has a squared error of 1/6.

    This is the form of Arjovsky et al. (2016): values in [0, 1), and a mark in each half.
    """
    _check_sizes(examples=examples, length=length, inputs=2)
    if length < 2:
        raise ValueError("length must be 2 or more")

    def draw(rng: np.random.Generator) -> tuple[Array, Array]:
        values = rng.random((examples, length), np.float32)
        marks = rng.integers([0, length // 2], [length // 2, length], (examples, 2))
        markers = np.zeros_like(values)
        np.put_along_axis(markers, marks, 1, axis=1)
        return np.stack([values, markers], axis=2), (values * markers).sum(axis=1)

    return _drawn(draw, seed, "regression", ("value", "marker"), ("sum",))


def joint_recall(width: int = 4, *, length: int = 8, examples: int = 200, seed: int = 0) -> Dataset:
    """Give back, after the last step, the ``width`` values in [0, 1) that the first step showed."""
    _check_sizes(examples=examples, length=length, width=width)
    return _recall(np.zeros(width, int), length, examples, seed)


def separate_recall(
    width: int = 4, *, length: int = 8, examples: int = 200, seed: int = 0
) -> Dataset:
    """Give back, after the last step, ``width`` values; step k showed value k on input k."""
    _check_sizes(examples=examples, length=length, width=width)
    if width > length:
        raise ValueError(f"{width} values need a length of {width} or more")
    return _recall(np.arange(width), length, examples, seed)


def _recall(shown_at: Array, length: int, examples: int, seed: int) -> Dataset:
    width = len(shown_at)

    def draw(rng: np.random.Generator) -> tuple[Array, Array]:
        values = rng.random((examples, width), np.float32)
        x = np.zeros((examples, length, width), np.float32)
        x[:, shown_at, np.arange(width)] = values
        return x, values

    return _drawn(draw, seed, "regression", numbered("shown", width), numbered("recalled", width))


def reber(*, examples: int = 256, seed: int = 0) -> Dataset:
    """The embedded Reber grammar (Hochreiter and Schmidhuber, 1997), with one-hot symbols.

    Which symbol comes next is a coin toss, so a step's label is the set of those that may: a model
    that knows the grammar is right at every step. No test string is a training string.

    >>> data = reber()
    >>> data.y[0][:3].tolist()
    ['PT', 'B', 'PT']
    """
    _check_sizes(examples=examples, length=12, inputs=len(SYMBOLS))
    strings = _embedded_reber(np.random.default_rng(seed))
    train = list(islice(strings, examples))
    seen = set(train)
    test = list(islice((string for string in strings if string not in seen), examples))
    one_hot = np.eye(len(SYMBOLS), dtype=np.float32)

    def encode(chosen: list[tuple[str, tuple[str, ...]]]) -> Dataset:
        x = [one_hot[[SYMBOLS.index(symbol) for symbol in text]] for text, _ in chosen]
        y = [np.array(successors, "U2") for _, successors in chosen]
        return _dataset(x, y, "classification", tuple(SYMBOLS), ("next",), per_step=True)

    return replace(encode(train), test=encode(test))


def _embedded_reber(rng: np.random.Generator) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Strings without their final E, and the symbols that may follow each of their symbols."""
    while True:
        outer, node = "PT"[rng.integers(2)], 1
        text, successors = f"B{outer}B", ["PT", "B"]
        while arcs := REBER_ARCS.get(node):
            successors.append("".join(arcs))
            text += successors[-1][rng.integers(2)]
            node = arcs[text[-1]]
        yield f"{text}E{outer}", (*successors, "E", outer, "E")


def _drawn(
    draw: Draw,
    seed: int,
    task: Task,
    inputs: tuple[str, ...],
    targets: tuple[str, ...],
) -> Dataset:
    rng = np.random.default_rng(seed)
    train, test = (_dataset(*draw(rng), task, inputs, targets) for _ in range(2))
    return replace(train, test=test)


def _dataset(
    x: Any,
    y: Any,
    task: Task,
    inputs: tuple[str, ...],
    targets: tuple[str, ...],
    *,
    per_step: bool = False,
) -> Dataset:
    return Schema(inputs, targets, task=task, per_step=per_step).dataset(x, y)


def _check_sizes(**sizes: int) -> None:
    values = 1
    for name, size in sizes.items():
        if not isinstance(size, int | np.integer) or size < 1:
            raise ValueError(f"{name} must be a whole number above 0")
        values *= int(size)
    check_size("This data set", 8 * values)
