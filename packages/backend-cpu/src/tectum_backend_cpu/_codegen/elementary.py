"""Elementary functions on whole vectors, to within a few units in the last place.

The C library works on one number at a time, and LLVM has no vector versions of its own.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tectum_backend_cpu._ir import Cell, Type, Var


class _Format(NamedTuple):
    fraction_bits: int
    bias: int
    exp_terms: int
    """Enough of each series that the rest is below the rounding error."""
    atanh_terms: int
    sine_terms: int


_FORMATS = {32: _Format(23, 127, 7, 7, 6), 64: _Format(52, 1023, 13, 17, 11)}

# Constants in pieces whose leading ones multiply by a whole number without rounding.
_LN2 = 0.693359375, -2.1219444005469057e-4
_PI = 3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21
_LARGEST_ANGLE = 1e5


def _polynomial(x: Var, coefficients: Sequence[float]) -> Var:
    """Lowest power first. The even and odd powers are two chains, which run side by side."""
    square, chains = x * x, []
    for terms in coefficients[::2], coefficients[1::2]:
        chain = x.like(terms[-1])
        for coefficient in reversed(terms[:-1]):
            chain = chain.fma(square, coefficient)
        chains.append(chain)
    return chains[1].fma(x, chains[0])


def _nearest(x: Var, factor: float, offset: int = 0) -> tuple[Var, Var]:
    """Round ``x * factor``: as a float, and plus ``offset`` in the low bits of an integer."""
    magic = 1.5 * 2 ** _FORMATS[x.type.bits].fraction_bits + offset
    shifted = x.fma(factor, magic)
    return shifted - magic, shifted.cast("bitcast", x.type.integer())


def _split_exp(x: Var, shift: int | Var = 0) -> tuple[Var, Var]:
    """``scale, rest`` with exp(x) = scale * (1 + rest), where scale is a normal power of 2."""
    form = _FORMATS[x.type.bits]
    n, bits = _nearest(x, 1 / math.log(2), form.bias)
    r = n.fma(-_LN2[1], n.fma(-_LN2[0], x))
    series = [1 / math.factorial(k) for k in range(2, form.exp_terms + 1)]
    scale = ((bits + shift) << form.fraction_bits).cast("bitcast", x.type)
    return scale, (r * r).fma(_polynomial(r, series), r)


def _exponent_range(type: Type) -> float:
    """Beyond this, exp(-x) is denormal, and so zero."""
    return _FORMATS[type.bits].bias * math.log(2)


def exp(x: Var) -> Var:
    limit, integer = _exponent_range(x.type), x.type.integer()
    # The largest results need a scale one beyond the largest power, so it is applied in two goes.
    positive = x > 0
    scale, rest = _split_exp(x.at_least(-limit).at_most(limit + 1), positive.cast("sext", integer))
    return scale.fma(rest, scale) * positive.choose(x.like(2), 1)


def sigmoid(x: Var) -> Var:
    limit = _exponent_range(x.type)
    scale, rest = _split_exp((-x).at_least(-limit).at_most(limit))
    return 1 / scale.fma(rest, scale + 1)


def tanh(x: Var) -> Var:
    scale, rest = _split_exp((x + x).at_least(-40).at_most(40))
    expm1 = scale.fma(rest, scale - 1)
    return expm1 / (expm1 + 2)


def _log1p(u: Var) -> Var:
    """For u from -1/2 to 1, as 2 atanh(u / (2 + u))."""
    s = u / (u + 2)
    terms = range(_FORMATS[u.type.bits].atanh_terms)
    return s * _polynomial(s * s, [2 / (2 * k + 1) for k in terms])


def log(x: Var) -> Var:
    form, integer = _FORMATS[x.type.bits], x.type.integer()
    bits = x.cast("bitcast", integer)
    # Counting from the square root of 1/2 leaves a mantissa on either side of 1.
    above = bits - x.like(math.sqrt(0.5)).cast("bitcast", integer)
    exponent = x.function.emit(integer, f"ashr {above}, {above.like(form.fraction_bits).name}")
    mantissa = (bits - (exponent << form.fraction_bits)).cast("bitcast", x.type)
    n = exponent.cast("trunc", integer.integer(32)).cast("sitofp", x.type)
    result = n.fma(_LN2[0], n.fma(_LN2[1], _log1p(mantissa - 1)))
    edge = x.equals(0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return ((x > 0) & (x < math.inf)).choose(result, edge)


def softplus(x: Var) -> Var:
    return x.at_least(0) + _log1p(exp(-abs(x)))


def sin(x: Var) -> Var:
    return _sine(x, "sin", 0)


def cos(x: Var) -> Var:
    return _sine(x, "cos", 0.5)


def _sine(x: Var, name: str, half_turns: float) -> Var:
    """sin(x + half_turns * pi). The angle is reduced in double precision, whatever that of x."""
    f, angle = x.function, x.cast("fpext", x.type._replace(bits=64))
    n, bits = _nearest(angle.fma(1 / math.pi, half_turns), 1)
    r = angle
    for piece in _PI:
        r = (n - half_turns).fma(-piece, r)
    r = (bits & 1).equals(0).choose(r, -r).cast("fptrunc", x.type)
    terms = range(1, _FORMATS[x.type.bits].sine_terms + 1)
    series = _polynomial(r * r, [(-1) ** k / math.factorial(2 * k + 1) for k in terms])
    result = Cell((r * r * r).fma(series, r))
    huge = abs(x) > _LARGEST_ANGLE
    with f.when(huge.cast("bitcast", Type(False, x.type.lanes)).differs(0)):
        result.value = huge.choose(x.apply(name), result.value)
    return result.value
