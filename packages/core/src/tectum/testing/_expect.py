"""The comparisons that checks share. None is an ``assert``, which ``python -O`` would drop."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest import SkipTest

import numpy as np

from tectum._backend import Backend
from tectum._files import load, save
from tectum._reference.backend import NumpyBackend

REFERENCE = NumpyBackend()


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def expect_same(actual: Any, expected: Any, complaint: str) -> None:
    """Equal bit for bit, through any nest of dicts and lists."""
    np.testing.assert_equal(actual, expected, complaint)


def expect_close(
    actual: Iterable[Any], expected: Iterable[Any], complaint: str, tolerance: float = 1e-9
) -> None:
    for one, other in zip(actual, expected, strict=True):
        expect(np.shape(one) == np.shape(other), f"{complaint} The shapes differ.")
        np.testing.assert_allclose(
            one, other, tolerance, tolerance / 10, equal_nan=False, err_msg=complaint
        )


def skip_if_reference(backend: Backend) -> None:
    if type(backend) is NumpyBackend:
        raise SkipTest("The backend is the reference itself, so there is nothing to compare.")


def through_a_file(model: Any, classes: Iterable[Callable[..., Any]]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        save(model, path)
        return load(path, models=[type(model), *classes])
