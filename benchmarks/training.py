"""A whole ``fit`` of an LSTM classifier beside the same model and Adam in PyTorch."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from benchmarks.timing import ODD_SIZES, SIZES, Size, best, milliseconds, race, ratio, table
from tectum_nn import NetworkClassifier

CLASSES, BATCHES, EPOCHS = 10, 30, 5


def _fit_torch(
    size: Size, x: torch.Tensor, lengths: torch.Tensor, y: torch.Tensor, pack: bool
) -> None:
    """``x`` is padded already, and time comes first. Padding often beats packing on a CPU."""
    lstm, head = torch.nn.LSTM(size.inputs, size.units), torch.nn.Linear(size.units, CLASSES)
    adam = torch.optim.Adam([*lstm.parameters(), *head.parameters()], 0.01, fused=True)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(y)).split(size.batch):
            steps = lengths[rows]
            batch = x[: steps.max(), rows]
            if pack:
                last = lstm(pack_padded_sequence(batch, steps, enforce_sorted=False))[1][0][0]
            elif steps.min() == len(batch):
                last = lstm(batch)[1][0][0]
            else:
                last = lstm(batch)[0][steps - 1, torch.arange(len(rows))]
            adam.zero_grad()
            torch.nn.functional.cross_entropy(head(last), y[rows]).backward()
            adam.step()


def _rows() -> Iterator[tuple[object, ...]]:
    rng = np.random.default_rng(0)
    for size in (size for size in SIZES + ODD_SIZES[:3] if size.units <= 128):
        count = BATCHES * max(size.batch, 8)
        labels = rng.permutation(count) % CLASSES
        for name, shortest in ("equal", size.steps), ("ragged", 1 + size.steps // 10):
            lengths = rng.integers(shortest, size.steps + 1, count)
            x = [rng.standard_normal((length, size.inputs), np.float32) for length in lengths]
            model = NetworkClassifier(
                [f"lstm({size.units})"],
                trainer=f"adam(lr=0.01, batch_size={size.batch})",
                epochs=EPOCHS,
                validation_fraction=0,
            )
            tensors = (
                pad_sequence(list(map(torch.tensor, x))),
                *map(torch.tensor, (lengths, labels)),
            )
            contenders = {"tectum": functools.partial(model.fit, x, labels)}
            for pack in {False, name == "ragged"}:
                contenders[f"torch {pack}"] = functools.partial(_fit_torch, size, *tensors, pack)
            times = race(contenders, rounds=3)
            ours, theirs = times["tectum"] / EPOCHS, best(times, "torch") / EPOCHS
            yield size, name, milliseconds(ours), milliseconds(theirs), ratio(theirs / ours, 2)


def fit() -> None:
    header = "steps, batch, inputs, units", "lengths", "tectum ms", "PyTorch ms", "over PyTorch"
    table("An epoch of fit", header, _rows())
