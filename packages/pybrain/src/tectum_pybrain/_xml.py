"""PyBrain's XML, and the Python literals in it, read within limits and without running any."""

import math
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from tectum import Array, ModelFileError

MAX_BYTES = 128 * 2**20
MAX_ELEMENTS = 20_000
MAX_ATTRIBUTES = 200_000
MAX_DEPTH = 16

_NUMPY_SCALAR = re.compile(r"np\.(?:float|u?int)\d+\((.*)\)")


class _BoundedBuilder(TreeBuilder):
    _elements = _depth = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._elements += 1
        self._depth += 1
        if self._elements > MAX_ELEMENTS:
            raise ModelFileError(f"it has more than {MAX_ELEMENTS} elements")
        if self._depth > MAX_DEPTH:
            raise ModelFileError(f"its elements are nested more than {MAX_DEPTH} deep")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Any:
        self._depth -= 1
        return super().end(tag)


def parse(path: Path) -> Element:
    if path.stat().st_size > MAX_BYTES:
        raise ModelFileError(f"it is larger than {MAX_BYTES // 2**20} MiB")
    contents = path.read_bytes().lstrip()
    if contents.count(b"=") > MAX_ATTRIBUTES:  # the builder sees a tag only once it is all parsed
        raise ModelFileError(f"it has more than {MAX_ATTRIBUTES} attributes")
    parser = ElementTree.XMLParser(target=_BoundedBuilder(), forbid_dtd=True)
    try:
        parser.feed(contents)
        return parser.close()
    except ModelFileError:
        raise
    except DefusedXmlException as error:
        raise ModelFileError("it has a DOCTYPE, which could declare entities") from error
    except (ParseError, LookupError, ValueError) as error:  # the last two for an unknown encoding
        raise ModelFileError(f"it is cut short or is not well-formed XML ({error})") from error


def number(text: str, what: str) -> float:
    """Read what Python 2, Python 3 and NumPy print for a number.

    >>> [number(text, "dim") for text in ("7L", " -1.5e-06", "np.float64(64.0)")]
    [7.0, -1.5e-06, 64.0]
    """
    wrapped = _NUMPY_SCALAR.fullmatch(text := text.strip())
    try:
        value = float(wrapped[1] if wrapped else text.removesuffix("L"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ModelFileError(f"{what} holds {text[:60]!r}, which is not a finite number")
    return value


def whole_number(text: str, what: str) -> int:
    value = number(text, what)
    if not value.is_integer():
        raise ModelFileError(f"{what} holds {value}, which is not a whole number")
    return int(value)


def boolean(text: str, what: str) -> bool:
    word = text.strip().removeprefix("np.").removesuffix("_")
    if word not in ("True", "1", "False", "0"):
        raise ModelFileError(f"{what} holds {text[:60]!r}, which is neither True nor False")
    return word in ("True", "1")


def numbers(text: str, count: int, what: str) -> Array:
    """Read a list, which must have ``count`` entries."""
    text = text.strip()
    if not (text.startswith("[") and text.endswith("]")):
        raise ModelFileError(f"the Parameters of {what} are not a list in brackets")
    found = text.count(",") + 1 if text[1:-1].strip() else 0
    if found != count:
        raise ModelFileError(f"{what} needs {count} parameters, and has {found}")
    return np.array([number(entry, what) for entry in text[1:-1].split(",")] if count else [])
