"""The contract of a data set."""

from typing import Any
from unittest import SkipTest

import numpy as np

from tectum._dataset import Dataset
from tectum._plugins.registries import datasets
from tectum.testing._example import Example
from tectum.testing._expect import expect
from tectum.testing._outcomes import Checks


def dataset_checks(data: object, example: Example) -> Checks:
    if not isinstance(data, Dataset):
        return {}
    parts: list[Dataset] = [data] if data.test is None else [data, data.test]

    def inputs() -> None:
        expect(all(map(len, parts)), "It, or its test part, has no examples.")
        pieces = [piece for part in parts for piece in _pieces(part.x)]
        expect(all(map(_is_finite, pieces)), "x holds NaN or infinity.")
        widths = {piece.shape[-1] for piece in pieces if len(piece.shape) > 1}
        expect(len(widths) < 2, f"Its examples have different numbers of inputs: {sorted(widths)}.")

    def targets() -> None:
        if data.y is None:
            expect(data.task is None, f"It is for {data.task}, and has no targets.")
        for part in parts if data.y is not None else ():
            expect((part.task, part.per_step) == (data.task, data.per_step), _OTHER_TASK)
            expect(all(map(_is_finite, _pieces(part.y))), "y holds NaN or infinity.")
            if part.per_step:
                steps, given = ([np.shape(one)[:1] for one in f] for f in (part.x, part.y))
                expect(steps == given, "per_step is set, and y has no target for each step.")

    def seeding() -> None:
        if isinstance(example.component, Dataset):
            raise SkipTest("Give its spec or function, so that it can be made a second time.")
        again = example.make(datasets)
        for first, second in zip(parts, (again, again.test), strict=False):
            expect(first.fingerprint() == second.fingerprint(), _UNSEEDED)

    return {"inputs": inputs, "targets": targets, "seeding": seeding}


_OTHER_TASK = "Its test part has another task, or another per_step."
_UNSEEDED = "It differs each time that it is made, so no run on it could be resumed."


def _pieces(values: Any) -> list[Any]:
    pieces = values if isinstance(values, list) else [values]
    return [piece if hasattr(piece, "tocsr") else np.asarray(piece) for piece in pieces]


def _is_finite(piece: Any) -> bool:
    values = piece.tocsr().data if hasattr(piece, "tocsr") else piece
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())
