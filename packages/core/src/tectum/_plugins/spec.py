"""Specs: the one way to name a configured component. They are parsed, never evaluated."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tectum._errors import SpecError

MAX_LENGTH = 100_000
MAX_DEPTH = 32
MAX_DIGITS = 300
_LARGEST = 10**MAX_DIGITS
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"
_NUMBERS = {"inf": math.inf, "nan": math.nan}


@dataclass(frozen=True)
class Spec:
    """A name with arguments, each a literal or another spec.

    >>> Spec.parse("bidirectional(gru(32, reset_after=True))").args[0].kwargs
    {'reset_after': True}
    """

    name: str
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @staticmethod
    def parse(text: str | Spec) -> Spec:
        if isinstance(text, Spec):
            return text
        if len(text) > MAX_LENGTH:
            raise SpecError(f"A spec may have {MAX_LENGTH} characters, and this has {len(text)}.")
        try:
            spec = _read(_syntax(text), MAX_DEPTH)
            if not isinstance(spec, Spec):
                raise ValueError("it must begin with a name")
        except (SyntaxError, ValueError, TypeError) as error:
            reason = error.msg if isinstance(error, SyntaxError) else error
            raise SpecError(
                f"Cannot read the spec {text[:200]!r}: {reason}. "
                "A spec looks like name or name(64, option=True)."
            ) from error
        return spec

    def map(self, function: Callable[[Any], Any]) -> Spec:
        """Apply a function to each argument, reaching into lists, tuples and dicts."""

        def visit(value: Any) -> Any:
            if isinstance(value, list):
                return [visit(item) for item in value]
            if isinstance(value, tuple):
                return tuple(map(visit, value))
            if isinstance(value, Mapping):
                return {key: visit(item) for key, item in value.items()}
            return function(value)

        return Spec(self.name, visit(self.args), visit(self.kwargs))

    def __repr__(self) -> str:
        parts = [*map(repr, self.args), *(f"{key}={value!r}" for key, value in self.kwargs.items())]
        return f"{self.name}({', '.join(parts)})" if parts else self.name


def _syntax(text: str) -> ast.expr:
    """Python's parser has limits on depth of its own, which lie far beyond ours."""
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (RecursionError, MemoryError) as error:
        raise ValueError(_TOO_DEEP) from error
    except SyntaxError as error:
        if error.msg == "too many nested parentheses":
            raise ValueError(_TOO_DEEP) from error
        raise


def _read(node: ast.expr | None, depth: int) -> Any:
    if not depth:
        raise ValueError(_TOO_DEEP)
    match node:
        case ast.Constant(value=int() as value) if value >= _LARGEST:
            raise ValueError(f"a whole number may have {MAX_DIGITS} digits")
        case ast.Constant(value=None | int() | float() | str() as value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -_read(operand, depth - 1)
        case ast.Name(name):
            return _NUMBERS.get(name, Spec(name))
        case ast.Tuple(items):
            return tuple(_read(item, depth - 1) for item in items)
        case ast.List(items):
            return [_read(item, depth - 1) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {_read(key, depth - 1): _read(value, depth - 1) for key, value in pairs}
        case ast.Call(ast.Name(name), args, keywords):
            kwargs = {word.arg: _read(word.value, depth - 1) for word in keywords if word.arg}
            if len(kwargs) < len(keywords):
                raise ValueError("each option must be named, and only once")
            return Spec(name, tuple(_read(arg, depth - 1) for arg in args), kwargs)
    raise ValueError("it may hold only numbers, quoted text, lists and other specs")
