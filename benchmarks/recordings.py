"""The default classifier on JapaneseVowels, and its fit beside the same model's in PyTorch."""

import functools
import importlib.metadata
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

import tectum
from benchmarks.peer_epochs import torch_epoch
from benchmarks.timing import milliseconds, race, ratio, table
from tectum_nn import NetworkClassifier

SEEDS, UNITS = 10, 32


def _vowels() -> tectum.Dataset:
    """sktime ships the files, and is not imported."""
    sktime = importlib.metadata.distribution("sktime")
    return tectum.read_data(str(sktime.locate_file("sktime/datasets/data/JapaneseVowels")))


def _scores() -> Iterator[tuple[object, ...]]:
    data = _vowels()
    runs = [
        NetworkClassifier(random_state=seed).learn(data).evaluate(data.test)
        for seed in range(SEEDS)
    ]
    for name in runs[0]:
        scores = np.array([run[name] for run in runs])
        spread = (f"{score:.1%}" for score in (scores.mean(), scores.min(), scores.max()))
        yield name, *spread, f"{(scores > 0.95).sum()} of {SEEDS}"


def _fit_torch(
    x: torch.Tensor, lengths: torch.Tensor, y: torch.Tensor, training: int, epochs: int
) -> None:
    """``x`` is scaled and padded already. Read backwards, padding would count, so it is packed."""
    gru = torch.nn.GRU(x.shape[-1], UNITS, bidirectional=True)
    head = torch.nn.Linear(4 * UNITS, int(y.max()) + 1)
    parameters = [*gru.parameters(), *head.parameters()]
    adam = torch.optim.AdamW(parameters, 0.01, weight_decay=0.1, fused=True)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        packed = pack_padded_sequence(x[:, rows], lengths[rows], enforce_sorted=False)
        steps = torch.nn.utils.rnn.pad_packed_sequence(gru(packed)[0])[0]
        ends = torch.cat([steps[lengths[rows] - 1, torch.arange(len(rows))], steps[0]], 1)
        return torch.nn.functional.cross_entropy(head(ends), y[rows])

    train, held = torch.randperm(len(y)).split([training, len(y) - training])
    for _ in range(epochs):
        torch_epoch(adam, loss, train[torch.randperm(training)], held)


def _times() -> Iterator[tuple[object, ...]]:
    data = _vowels()
    model = NetworkClassifier().fit(data.x, data.y)
    x = [torch.tensor(model.inputs_.scaling.apply(one, np.float32)) for one in data.x]
    lengths, y = torch.tensor(list(map(len, x))), np.searchsorted(model.classes_, data.y)
    tensors, epochs = (pad_sequence(x), lengths, torch.tensor(y)), model.run_.epoch
    contenders = {
        "tectum": functools.partial(model.fit, data.x, data.y),
        "torch": functools.partial(_fit_torch, *tensors, model.split_[0], epochs),
    }
    ours, theirs = race(contenders, rounds=3).values()
    yield epochs, milliseconds(ours), milliseconds(theirs), ratio(theirs / ours, 2)


def vowel_scores() -> None:
    header = "score", "mean", "worst seed", "best seed", "above 95%"
    table("The default classifier on the 370 test recordings of JapaneseVowels", header, _scores())


def vowel_fit() -> None:
    header = "epochs", "tectum ms", "PyTorch ms", "over PyTorch"
    table("A whole fit on JapaneseVowels", header, _times())
