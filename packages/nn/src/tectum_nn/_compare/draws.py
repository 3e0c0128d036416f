"""The training and test data that a seed stands for."""

import inspect
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import tectum
from tectum import DataError, Dataset, Spec

TEST_SHARE = 0.2

Data = str | os.PathLike[str] | Dataset | Callable[[int], Dataset]


class Draws(NamedTuple):
    whole: Callable[[int], Dataset]
    origin: str
    """What changes from seed to seed, in words."""
    travels: bool = True
    """Whether workers may draw. A user's function may need this machine, or vary between calls."""

    def split(self, seed: int) -> tuple[Dataset, Dataset]:
        data = _checked(self.whole(seed))
        if data.test is not None:
            return replace(data, test=None), data.test
        train, test = data.split(TEST_SHARE, seed)
        if not len(test):
            raise DataError(f"{len(data)} examples are too few to hold any out. Give test data.")
        return train, test


def draws_of(data: Data) -> Draws:
    if callable(data):
        return Draws(data, "drawn for each seed", travels=False)
    if isinstance(data, str) and is_built_in(data) and _takes_a_seed(spec := Spec.parse(data)):
        origin = "drawn or split anew for each seed"
        is_installed = bool(_provider(spec).distribution)  # and not added in this process alone
        return Draws(lambda seed: tectum.datasets.build(spec, seed=seed), origin, is_installed)
    fixed = _checked(tectum.read_data(data) if isinstance(data, str | os.PathLike) else data)
    if fixed.test is None:
        return Draws(lambda _: fixed, f"each seed holds out its own {TEST_SHARE:.0%}")
    return Draws(lambda _: fixed, "the same training and test data for every seed")


def is_built_in(source: str) -> bool:
    return source.partition("(")[0].strip() in tectum.datasets and not os.path.isfile(source)


def _provider(spec: Spec) -> Any:
    return tectum.datasets.choose(spec.name, spec.kwargs.get("provider"))


def _takes_a_seed(spec: Spec) -> bool:
    factory = _provider(spec).load()
    return "seed" in list(inspect.signature(factory).parameters)[len(spec.args) :] and (
        "seed" not in spec.kwargs
    )


def _checked(data: object) -> Dataset:
    if not isinstance(data, Dataset):
        raise DataError(
            "compare takes a file, the name of a data set, a tectum.Dataset or a function from a "
            f"seed to one, not {type(data).__name__}. For arrays: Dataset(x, y, task='regression')."
        )
    if data.y is None:
        raise DataError("These data have no targets, so there is nothing to score.")
    return data
