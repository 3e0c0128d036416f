"""CRFsuite's format: a token on each line, as its label and attributes with tabs between."""

import functools
import math
import os
import re
import warnings
from typing import Any, NamedTuple

import numpy as np

from tectum import DataError, Dataset
from tectum_ssvm._files.lines import fault, read_lines

GROWTH = 12

_NAME_AND_VALUE = re.compile(r"((?:\\[:\\]|[^:])*+):?(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\([:\\])")
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)


class Attribute(NamedTuple):
    name: str
    value: float
    is_sound: bool
    """False if its value was no number, or more than a number."""


def read_crfsuite(path: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Read sequences, each a list with a ``{name: value}`` dict for each token, and their labels.

    ``read_crfsuite(path, **train.schema)`` reads a further file, whose labels may be absent.
    """
    lines = [line.decode() for line in read_lines(path, options.get("encoding"), GROWTH)]
    known = options.get("labels")
    has_labels = known is None or not set(known).isdisjoint(map(_label, lines))
    parse = functools.cache(_attribute)
    x: list[list[dict[str, float]]] = []
    y: list[list[str]] = []
    weights: list[float] = []
    doubts: list[tuple[int, str]] = []
    weight, is_open = 1.0, False
    for index, line in enumerate(lines):
        if not line.strip():
            is_open = False
            continue
        if line.startswith("@") and (has_labels or line.startswith("@weight")):
            weight = _weight(path, index, line)
            if is_open:
                weights[-1], weight = weight, 1.0
            continue
        if not is_open:
            x.append([])
            y.append([])
            weights.append(weight)
            weight, is_open = 1.0, True
        token: dict[str, float] = {}
        for cell in filter(None, line.strip(" ").split("\t")[has_labels:]):
            name, value, is_sound = parse(cell)
            token[name] = total = token.get(name, 0.0) + value
            if not math.isfinite(total):
                raise fault(path, index, f"the value of {cell[:60]!r} is too large.")
            if not is_sound:
                doubts.append((index, cell))
        x[-1].append(token)
        y[-1].append(_label(line))
        if has_labels and not y[-1][-1]:
            raise fault(path, index, "the label is missing.")
    if not any(map(any, x)):
        raise DataError(f"{path} has no attributes. In CRFsuite's format, only tabs separate them.")
    if doubts:
        _warn(path, doubts)
    return Dataset(
        x,
        [np.array(labels, object) for labels in y] if has_labels else None,
        task="classification",
        per_step=True,
        weights=np.array(weights) if set(weights) != {1.0} else None,
        target_names=("label",),
        schema={"format": "crfsuite", "labels": known or sorted(set().union(*y))},
    )


def _label(line: str) -> str:
    return _attribute(line.partition("\t")[0].strip()).name


def _attribute(cell: str) -> Attribute:
    r"""A missing value is 1. Of any other, what reads as a number counts, as with C's ``atof``.

    >>> _attribute(r"w=10\:30:2")
    Attribute(name='w=10:30', value=2.0, is_sound=True)
    """
    if ":" not in cell and "\\" not in cell:
        return Attribute(cell, 1.0, True)
    name, text = _NAME_AND_VALUE.findall(cell)[0]
    number = _NUMBER.match(text or "1")
    is_sound = number is not None and number.end() >= len(text)
    return Attribute(_ESCAPE.sub(r"\1", name), float(number[0]) if number else 0.0, is_sound)


def _weight(path: object, index: int, line: str) -> float:
    name, weight, is_sound = _attribute(line.strip())
    if name != "@weight":
        raise fault(path, index, f"only @weight may begin with @, and this is {name[:60]!r}.")
    if not is_sound or not 0 <= weight < math.inf:
        raise fault(path, index, f"a weight is a number of 0 or more, unlike {line[:60]!r}.")
    return weight


def _warn(path: object, doubts: list[tuple[int, str]]) -> None:
    index, cell = doubts[0]
    message = (
        f"the value of {cell[:60]!r} is no number, and counts as {_attribute(cell).value:g} as in "
        f"CRFsuite ({len(doubts)} such in all). Write a colon in a name as \\:."
    )
    warnings.warn(str(fault(path, index, message)), stacklevel=3)
