"""Settings that check themselves: annotate a dataclass's fields, and inherit from ``Checked``.

>>> from dataclasses import dataclass
>>> @dataclass(frozen=True)
... class Window(Checked):
...     width: Size
...     taper: Rate | None = None
>>> Window(8, taper=2)
Traceback (most recent call last):
tectum._errors.SpecError: In Window, taper must be a number from 0 to 1, not 2.
"""

import contextlib
import dataclasses
import functools
import inspect
import math
import sys
from collections.abc import Callable
from numbers import Integral, Real
from types import NoneType, SimpleNamespace
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from tectum._errors import SpecError

__all__ = [
    "Checked", "Finite", "Flag", "Fraction", "Jobs", "NonNegative", "Positive", "Rate", "Rule",
    "Size", "check", "number", "one_of", "require", "whole",
]  # fmt: skip


class Rule(NamedTuple):
    """What a setting must be. ``Annotated[float, rule]`` is a kind of setting."""

    wording: str
    """It follows "must be" in the error."""
    accepts: Callable[[Any], bool]


def number(wording: str, accepts: Callable[[Any], bool]) -> Rule:
    """Python's or NumPy's numbers, if ``accepts`` takes them. True and False are not numbers."""
    return Rule(wording, lambda n: isinstance(n, Real) and not isinstance(n, bool) and accepts(n))


def whole(wording: str, low: float = -math.inf, high: float = math.inf) -> Rule:
    """Integers from ``low`` to ``high``, both included."""
    return number(wording, lambda n: isinstance(n, Integral) and low <= int(n) <= high)


def one_of(*choices: Any) -> Rule:
    """The rule that a setting is one of these values."""
    *others, last = map(repr, choices)
    return Rule(f"{', '.join(others)} or {last}" if others else last, choices.__contains__)


Size = Annotated[int, whole("a whole number above 0", 1)]
"""A whole number above 0."""
Finite = Annotated[float, number("a finite number", math.isfinite)]
"""Any number but NaN and infinity."""
Positive = Annotated[float, number("a finite number above 0", lambda n: 0 < n < math.inf)]
"""A finite number above 0."""
NonNegative = Annotated[float, number("a finite number of at least 0", lambda n: 0 <= n < math.inf)]
"""A finite number of at least 0."""
Rate = Annotated[float, number("a number from 0 to 1", lambda n: 0 <= n <= 1)]
"""A number in [0, 1]."""
Fraction = Annotated[float, number("a number of at least 0 and below 1", lambda n: 0 <= n < 1)]
"""A number in [0, 1)."""
Jobs = Annotated[
    int, number("a number of workers, or -1 for all cores", lambda n: n and n % 1 == 0)
]
"""joblib's ``n_jobs``."""
Flag = Annotated[bool, one_of(True, False)]
"""``True`` or ``False``."""


class Checked:
    """A dataclass whose fields must keep the rules in their annotations.

    A subclass that repeats a field with a plain type, to change its default, keeps the rule.
    """

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, rule in _field_rules(kind).items():
            self.require(rule.accepts(getattr(self, name)), name, rule.wording)

    def require(self, holds: object, name: str, wording: str) -> None:
        """For what no annotation can say, such as a rule between two fields."""
        require(holds, f"In {type(self).__name__}, {name}", getattr(self, name), wording)


def require(holds: object, name: str, value: Any, wording: str) -> None:
    """Raise a ``SpecError`` that says what ``name`` must be, unless the condition ``holds``."""
    if not holds:
        raise SpecError(f"{name} must be {wording}, not {value!r}.")


def check(kind: Any, /, **settings: Any) -> None:
    """Check values that are not fields against a kind or a rule: ``check(Size, steps=steps)``."""
    rule = _rule_in(kind)
    if rule is None:
        raise TypeError(f"check takes a Rule or a kind of setting, such as Size, not {kind!r}.")
    for name, value in settings.items():
        require(rule.accepts(value), name, value, rule.wording)


def _rule_in(kind: Any) -> Rule | None:
    if isinstance(kind, Rule):
        return kind
    if get_origin(kind) not in (Annotated, Union):
        return None
    rules = [rule for rule in map(_rule_in, get_args(kind)) if rule]
    if not rules:
        return None
    if get_origin(kind) is Annotated:
        wording = " and ".join(rule.wording for rule in rules)
        return Rule(wording, lambda value: all(rule.accepts(value) for rule in rules))
    is_optional = NoneType in get_args(kind)
    if len(rules) + is_optional < len(get_args(kind)):
        return None  # a member without a rule takes anything
    return Rule(
        " or ".join(rule.wording for rule in rules),
        lambda value: (is_optional and value is None) or any(one.accepts(value) for one in rules),
    )


@functools.cache
def _field_rules(kind: Any) -> dict[str, Rule]:
    names = {field.name for field in dataclasses.fields(kind)}
    return {
        name: rule
        for base in reversed(kind.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
        if name in names and (rule := _rule_in(_resolved(annotation, base)))
    }


def _resolved(annotation: Any, owner: type) -> Any:
    """Under ``from __future__ import annotations``, an annotation is text."""
    if isinstance(annotation, str):
        scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        holder = SimpleNamespace(__annotations__={"field": annotation})
        with contextlib.suppress(NameError):  # a name imported for type checkers alone
            return get_type_hints(holder, scope, include_extras=True)["field"]
    return annotation
