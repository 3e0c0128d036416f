import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest

from tectum import SpecError, settings
from tectum.settings import Checked, Positive, Size, check, number, one_of


@dataclass(frozen=True)
class Window(Checked):
    width: Size = 4
    gain: "Positive | None" = None
    source: "OnlyForTypeCheckers" = None  # noqa: F821


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (Size, [1, np.int32(7)], [0, 2.0, True, "3", None]),
        (Size | None, [1, None], [0]),
        (Size | Annotated[str, one_of("all")], [1, "all"], [0, "some", None]),
        (Annotated[Size, number("even", lambda n: n % 2 == 0)], [2], [3, 0]),
        (Positive, [1, np.float32(0.5)], [0, math.inf, math.nan, "1"]),
        (settings.NonNegative, [0, 2.5], [-1e-9, math.inf]),
        (settings.Finite, [-3, 0.0], [math.nan, -math.inf]),
        (settings.Rate, [0, 1], [1.01, -0.1]),
        (settings.Fraction, [0, 0.99], [1]),
        (settings.Flag, [True, np.False_], ["no", None]),
        (one_of("sum", None), ["sum", None], ["mean", []]),
    ],
)
def test_each_kind_of_setting_takes_its_values_and_no_others(kind, good, bad):
    for value in good:
        check(kind, setting=value)
    for value in bad:
        with pytest.raises(SpecError, match=r"^setting must be"):
            check(kind, setting=value)


def test_annotations_that_are_text_are_checked_too():
    assert Window(gain=2).gain == 2
    with pytest.raises(SpecError, match="In Window, gain must be a finite number above 0, not 0"):
        Window(gain=0)


def test_a_field_that_is_repeated_with_a_plain_type_keeps_its_rule():
    @dataclass(frozen=True)
    class Wide(Window):
        width: int = 100

    with pytest.raises(SpecError, match="In Wide, width must be"):
        Wide(0)


def test_checking_against_a_type_without_a_rule_is_a_mistake():
    with pytest.raises(TypeError, match="kind of setting"):
        check(int, steps=3)
