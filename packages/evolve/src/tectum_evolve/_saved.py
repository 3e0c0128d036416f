"""Saving and opening whatever has ``export`` and ``restore``."""

import os
from collections.abc import Collection
from typing import Self

import tectum


class Saved:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file from which the run goes on exactly as it would have."""
        tectum.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, trainers: Collection[type] = ()) -> Self:
        """``trainers`` supplies classes that no registry has."""
        found = tectum.load(path, models=[cls], trainers=trainers)
        if not isinstance(found, cls):
            raise tectum.ModelFileError(
                f"{path} holds a {type(found).__name__}, not a {cls.__name__}."
            )
        return found
