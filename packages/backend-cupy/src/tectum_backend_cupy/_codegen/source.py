"""Lines of C++, and expressions that Python's operators build."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


class Source:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 0

    def line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    @contextlib.contextmanager
    def block(self, header: str = "", end: str = "") -> Iterator[None]:
        self.line(f"{header} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}" + end)

    def __len__(self) -> int:
        return len(self._lines)

    def __str__(self) -> str:
        return "\n".join(self._lines) + "\n"


class Integer:
    """An integer expression, so that one Python function can serve the host and the kernels."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    def _join(self, symbol: str, other: Integer | int) -> Integer:
        return Integer(f"({self} {symbol} {other})")

    def __add__(self, other: Integer | int) -> Integer:
        return self if other == 0 else self._join("+", other)

    __radd__ = __add__

    def __sub__(self, other: Integer | int) -> Integer:
        return self._join("-", other)

    def __mul__(self, other: Integer | int) -> Integer:
        return self if other == 1 else self._join("*", other)

    def __mod__(self, other: Integer | int) -> Integer:
        return self._join("%", other)

    def __xor__(self, other: Integer | int) -> Integer:
        return self._join("^", other)

    def __rshift__(self, other: Integer | int) -> Integer:
        return self._join(">>", other)


class Bits(Integer):
    """32 wrapping bits. Each result gets a name, since a hash uses every result twice."""

    def __init__(self, text: str, source: Source) -> None:
        super().__init__(text)
        self._source = source

    def _join(self, symbol: str, other: Integer | int) -> Bits:
        name, operand = f"bits{len(self._source)}", f"{other}u" if isinstance(other, int) else other
        self._source.line(f"const unsigned {name} = {self} {symbol} {operand};")
        return Bits(name, self._source)
