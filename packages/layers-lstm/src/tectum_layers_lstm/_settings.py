"""The kinds of setting that cells have, each of which checks itself."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple

from tectum import Layer, SpecError


class Rule(NamedTuple):
    wording: str
    accepts: Callable[[Any], bool]


def whole(wording: str, low: int, high: float = math.inf) -> Rule:
    return number(wording, lambda n: isinstance(n, Integral) and low <= int(n) <= high)


def number(wording: str, accepts: Callable[[Any], bool]) -> Rule:
    return Rule(wording, lambda n: isinstance(n, Real) and not isinstance(n, bool) and accepts(n))


Size = Annotated[int, whole("a whole number above 0", 1)]
Rate = Annotated[float, number("a number from 0 to 1", lambda n: 0 <= n <= 1)]
Positive = Annotated[float, number("a finite number above 0", lambda n: 0 < n < math.inf)]
Flag = Annotated[bool, Rule("True or False", lambda value: value in (True, False))]


class Cell(Layer):
    """A dataclass whose settings must keep the rules in their annotations."""

    def __post_init__(self) -> None:
        for name, field in getattr(self, "__dataclass_fields__", {}).items():
            for rule in getattr(field.type, "__metadata__", ()):
                if isinstance(rule, Rule):
                    self.require(rule.accepts(getattr(self, name)), name, rule.wording)

    def require(self, holds: bool, name: str, wording: str) -> None:
        if not holds:
            raise SpecError(
                f"In {type(self).__name__}, {name} must be {wording}, not {getattr(self, name)!r}."
            )
