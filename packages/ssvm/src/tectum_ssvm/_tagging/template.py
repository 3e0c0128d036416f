"""The language of feature templates. It is parsed, never evaluated."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from tectum import SpecError
from tectum.reading import read_utf8

MAX_TERMS = 1000
EDGES = {"first": -1, "last": 1}
"""Patterns that hold where the sentence has no token at this offset."""

_TERM = re.compile(
    r"(?:(?P<function>[a-z]+)(?P<size>[1-9]\d?)?\()?"
    r"(?P<column>w|pos|c[1-9]\d{0,3})\[(?P<offset>[-+]?\d{1,3})\](?(function)\))",
    re.ASCII,
)


def shape(word: str) -> str:
    """A word's runs of capitals, small letters and digits, and its other characters.

    >>> shape("McDonald's"), shape("1,024")
    ("XxXx'x", '0,0')
    """
    marks = (
        "X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    return re.sub(r"(.)\1+", r"\1", "".join(marks))


FUNCTIONS: dict[str, Callable[[str], str]] = {"": str, "lower": str.lower, "shape": shape}
AFFIXES: dict[str, Callable[[int], slice]] = {"prefix": slice, "suffix": lambda n: slice(-n, None)}


def column_name(index: int) -> str:
    return ("w", "pos")[index] if index < 2 else f"c{index + 1}"


class Field(NamedTuple):
    """A column, or a function of it."""

    column: int
    function: str = ""
    size: int = 0

    def apply(self, values: list[str]) -> list[str]:
        if self.function in AFFIXES:
            part = AFFIXES[self.function](self.size)
            return [value[part] for value in values]
        return list(map(FUNCTIONS[self.function], values))


class Term(NamedTuple):
    field: Field
    offset: int

    def __str__(self) -> str:
        column, function, size = self.field
        cell = f"{column_name(column)}[{self.offset}]"
        return f"{function}{size or ''}({cell})" if function else cell


@dataclass(frozen=True)
class Template:
    """Patterns, each of which gives a token one feature: the values of its terms.

    >>> Template.parse("w[0]  pos[-1]|suffix3(w[0])  first").names
    ['w[0]', 'pos[-1]|suffix3(w[0])', 'first']
    """

    patterns: tuple[tuple[Term, ...], ...]
    edges: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read patterns that spaces or line ends separate. ``#`` begins a comment."""
        words: dict[str, int] = {}
        for number, line in enumerate(text.splitlines(), 1):
            for word in re.sub(r"\s*\|\s*", "|", " ".join(line.partition("#")[0].split())).split():
                words.setdefault(word, number)
        if sum(word.count("|") + 1 for word in words) > MAX_TERMS:
            raise SpecError(f"A template may have {MAX_TERMS} terms, and this has more.")
        patterns = tuple(
            tuple(_term(term, number) for term in word.split("|"))
            for word, number in words.items()
            if word not in EDGES
        )
        if not patterns:
            raise SpecError("The template has no pattern, such as w[0].")
        return cls(tuple(dict.fromkeys(patterns)), tuple(edge for edge in EDGES if edge in words))

    @classmethod
    def named(cls, name: str, columns: int) -> Self:
        """A built-in template for tokens of so many columns, a file of patterns, or patterns."""
        if name in BUILT_IN:
            return cls.parse(BUILT_IN[name]([column_name(index) for index in range(1, columns)]))
        if "[" in name:
            return cls.parse(name)
        if not Path(name).is_file():
            raise SpecError(
                f"The template {name!r} is not {', '.join(BUILT_IN)}, a file, "
                "or patterns such as 'w[0] w[-1]|w[0]'."
            )
        return cls.parse(read_utf8(Path(name), "utf-8").decode())

    @property
    def names(self) -> list[str]:
        return [*("|".join(map(str, pattern)) for pattern in self.patterns), *self.edges]

    @property
    def fields(self) -> list[Field]:
        return list(dict.fromkeys(term.field for pattern in self.patterns for term in pattern))

    def __str__(self) -> str:
        return " ".join(self.names)


def _term(text: str, line: int) -> Term:
    match = _TERM.fullmatch(text)
    if not match or (match["function"] or "") not in (AFFIXES if match["size"] else FUNCTIONS):
        raise SpecError(
            f"Template, line {line}: cannot read {text[:60]!r}. A term is w[0], pos[-1], c3[2] or "
            "the like, perhaps inside lower(), shape(), prefixN() or suffixN()."
        )
    name = match["column"]
    column = int(name[1:]) - 1 if name.startswith("c") else ("w", "pos").index(name)
    field = Field(column, match["function"] or "", int(match["size"] or 0))
    return Term(field, int(match["offset"]))


def _runs(term: str, size: int, reach: int = 2) -> str:
    """Each run of ``size`` adjacent tokens within ``reach`` of the current one."""
    starts = range(-reach, reach + 2 - size)
    return " ".join("|".join(term.format(start + i) for i in range(size)) for start in starts)


def _chunking(tags: list[str]) -> str:
    of_tags = [_runs(f"{column}[{{}}]", size) for column in tags for size in (1, 2, 3)]
    return " ".join([_runs("w[{}]", 1), _runs("w[{}]", 2, reach=1), *of_tags, *EDGES])


def _names(tags: list[str]) -> str:
    words = ["w[0]", _runs("lower(w[{}])", 1), _runs("lower(w[{}])", 2, reach=1)]
    shapes = [_runs("shape(w[{}])", 1), *(_runs("shape(w[{}])", n, reach=1) for n in (2, 3))]
    affixes = [f"{affix}{size}(w[0])" for affix in AFFIXES for size in (1, 2, 3, 4)]
    of_tags = [_runs(f"{column}[{{}}]", size) for column in tags for size in (1, 2)]
    return " ".join([*words, *shapes, *affixes, *of_tags, *EDGES])


def _token(tags: list[str]) -> str:
    return " ".join(["lower(w[0]) suffix3(w[0]) shape(w[0])", *(f"{tag}[0]" for tag in tags)])


BUILT_IN = {"chunking": _chunking, "names": _names, "token": _token}
"""Each makes its patterns for the columns that follow the word."""
