"""What layers, losses and update rules are written in.

A traced value holds a row of ``width`` numbers for each example, for each step of each example,
or once for all of them. The last kind may be a matrix. The operators ``+ - * / % ** @`` and the
comparisons work on values, and broadcast over examples, steps and a width of 1. A comparison
gives 1 or 0. Numbers and NumPy arrays become constants.
"""

import builtins
import itertools
import math
from collections.abc import Sequence
from typing import overload

import numpy as np

from tectum._errors import TraceError
from tectum._graph import build
from tectum._graph.differentiate import gradients
from tectum._graph.program import next_noise_site
from tectum._graph.recurrence import scan
from tectum._graph.value import (
    BATCH,
    SEQUENCE,
    SHARED,
    Op,
    Operand,
    Value,
    broadcast,
    lift,
    pointwise,
)

__all__ = [
    "abs", "bernoulli", "clip", "concat", "constant", "cos", "elu", "exp", "flip", "floor",
    "gelu", "grad", "last", "leaky_relu", "log", "log_softmax", "logsumexp", "lookup", "max",
    "maximum", "mean", "minimum", "mod", "normal", "normalize", "one_hot", "position", "relu",
    "repeat", "reshape", "scan", "sigmoid", "sign", "silu", "sin", "softmax", "softplus",
    "softsign", "split", "sqrt", "stop_gradient", "sum", "sum_rows", "sum_steps", "tanh",
    "uniform", "where", "zeros_like",
]  # fmt: skip


def constant(x: Operand) -> Value:
    """A number, vector or matrix as a traced value."""
    return lift(x)


def zeros_like(x: Value, width: int | None = None) -> Value:
    """Zeros for each example or step of ``x``, of its width unless another is given."""
    return broadcast(lift(0), x.shape._replace(width=width or x.width))


def exp(x: Operand) -> Value:
    """e to the power of ``x``."""
    return pointwise(Op.EXP, x)


def log(x: Operand) -> Value:
    """The natural logarithm."""
    return pointwise(Op.LOG, x)


def sqrt(x: Operand) -> Value:
    """The square root."""
    return pointwise(Op.SQRT, x)


def sin(x: Operand) -> Value:
    """The sine of an angle in radians."""
    return pointwise(Op.SIN, x)


def cos(x: Operand) -> Value:
    """The cosine of an angle in radians."""
    return pointwise(Op.COS, x)


def abs(x: Operand) -> Value:
    """The absolute value."""
    return pointwise(Op.ABS, x)


def floor(x: Operand) -> Value:
    """The largest whole number that is not above ``x``."""
    return pointwise(Op.FLOOR, x)


def sign(x: Value) -> Value:
    """1 above zero, -1 below it, and 0 at it."""
    return (x > 0) - (x < 0)


def mod(x: Operand, period: Operand) -> Value:
    """``x - floor(x / period) * period``, which has the sign of ``period``."""
    return lift(x) % period


def maximum(a: Operand, b: Operand) -> Value:
    """The larger of each pair. At a tie the gradient goes to ``b``."""
    return pointwise(Op.MAX, a, b)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller of each pair. At a tie the gradient goes to ``b``."""
    return pointwise(Op.MIN, a, b)


def clip(x: Operand, low: Operand, high: Operand) -> Value:
    """``x`` held within bounds. Its slope is 1 on the closed interval, bounds included."""
    return minimum(high, maximum(low, x))


def where(condition: Operand, a: Operand, b: Operand) -> Value:
    """``a`` where the condition is not zero, and ``b`` elsewhere. Both sides are computed."""
    return pointwise(Op.WHERE, condition, a, b)


def stop_gradient(x: Value) -> Value:
    """``x`` itself, but no gradient flows back through it."""
    return pointwise(Op.STOP, x)


def sigmoid(x: Operand) -> Value:
    """``1 / (1 + exp(-x))``."""
    return pointwise(Op.SIGMOID, x)


def tanh(x: Operand) -> Value:
    """The hyperbolic tangent."""
    return pointwise(Op.TANH, x)


def softplus(x: Operand) -> Value:
    """``log(1 + exp(x))``, without overflow."""
    return pointwise(Op.SOFTPLUS, x)


def relu(x: Value) -> Value:
    """``x`` above zero, and zero elsewhere."""
    return maximum(x, 0)


def leaky_relu(x: Value, slope: float = 0.01) -> Value:
    """``x`` above zero, and ``slope * x`` elsewhere."""
    return where(x > 0, x, slope * x)


def elu(x: Value) -> Value:
    """``x`` above zero, and ``exp(x) - 1`` elsewhere."""
    return where(x > 0, x, exp(minimum(0, x)) - 1)


def silu(x: Value) -> Value:
    """``x * sigmoid(x)``."""
    return x * sigmoid(x)


def gelu(x: Value) -> Value:
    """The tanh form of the Gaussian error linear unit (Hendrycks and Gimpel 2016)."""
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def softsign(x: Value) -> Value:
    """``x / (1 + abs(x))``."""
    return x / (1 + abs(x))


def concat(*parts: Operand) -> Value:
    """Join values side by side."""
    values = [lift(part) for part in parts]
    if len({value.shape.rows for value in values}) != 1:
        raise TraceError("concat takes one or more values, and matrices must have equal rows.")
    return build.concat(values)


def split(x: Value, parts: int | Sequence[int]) -> tuple[Value, ...]:
    """Cut the columns into a number of equal parts, or into parts of the given widths."""
    if isinstance(parts, int) and parts > 10_000:
        raise TraceError(f"A value can be split into at most 10,000 parts, not {parts:,}.")
    widths = [_block_width(x, parts)] * parts if isinstance(parts, int) else parts
    if builtins.sum(widths) != x.width:
        raise TraceError(f"Cannot split a width of {x.width} into {tuple(widths)}.")
    edges = itertools.accumulate(widths, initial=0)
    return tuple(x[start:stop] for start, stop in itertools.pairwise(edges))


def repeat(x: Value, times: int) -> Value:
    """Each column ``times`` over: ``a b`` becomes ``a a a b b b``."""
    if times < 1:
        raise TraceError(f"Cannot repeat a column {times} times.")
    return build.repeat(x, x.width * times)


def reshape(x: Value, rows: int) -> Value:
    """The same numbers, in row-major order, as a matrix of ``rows`` rows; 1 gives a vector."""
    flat = build.reshape(x, 1)
    _block_width(flat, rows)
    return build.reshape(flat, rows)


def sum(x: Value, blocks: int = 1) -> Value:
    """The sum of each row, or of each of its equal ``blocks``. The result's width is ``blocks``."""
    _block_width(x, blocks)
    return build.reduce_blocks(Op.BLOCK_SUM, x, blocks)


def mean(x: Value, blocks: int = 1) -> Value:
    """The mean of a row, or of each of its equal blocks."""
    return sum(x, blocks) * (blocks / x.width)


def max(x: Value, blocks: int = 1) -> Value:
    """The maximum of each row or block. Ties share the gradient equally."""
    _block_width(x, blocks)
    return build.reduce_blocks(Op.BLOCK_MAX, x, blocks)


def logsumexp(x: Value, blocks: int = 1) -> Value:
    """``log(sum(exp(x), blocks))``, without overflow."""
    peak = stop_gradient(max(x, blocks))
    return peak + log(sum(exp(x - build.repeat(peak, x.width)), blocks))


def log_softmax(x: Value, blocks: int = 1) -> Value:
    """``log(softmax(x, blocks))``, without underflow."""
    shifted = x - build.repeat(stop_gradient(max(x, blocks)), x.width)
    return shifted - build.repeat(log(sum(exp(shifted), blocks)), x.width)


def softmax(x: Value, blocks: int = 1) -> Value:
    """``exp(x)``, scaled to add up to 1 over a row, or over each of its equal blocks."""
    weights = exp(x - build.repeat(stop_gradient(max(x, blocks)), x.width))
    return weights * build.repeat(1 / sum(weights, blocks), x.width)


def normalize(x: Value, blocks: int = 1, epsilon: float = 1e-5) -> Value:
    """Give each row or block mean 0 and variance 1; ``epsilon`` is added to the variance."""
    centred = x - build.repeat(mean(x, blocks), x.width)
    return centred * build.repeat(1 / sqrt(mean(centred * centred, blocks) + epsilon), x.width)


def _block_width(x: Value, blocks: int) -> int:
    if blocks < 1 or x.width % blocks:
        raise TraceError(f"A width of {x.width} does not divide into {blocks} equal parts.")
    return x.width // blocks


def sum_rows(x: Value) -> Value:
    """Add up all examples and steps, or the rows of a matrix, into one vector."""
    return build.total(x, SHARED)


def sum_steps(xs: Value) -> Value:
    """Add up the steps of each example."""
    return build.total(_steps(xs), BATCH)


def last(xs: Value, *, reverse: bool = False) -> Value:
    """Each example's own last step, or its first if ``reverse``."""
    return build.last(_steps(xs), reverse=reverse)


def position(xs: Value, *, reverse: bool = False) -> Value:
    """The index of each step, counted from each example's own end if ``reverse``."""
    return build.position(_steps(xs).axis, from_end=reverse)


def flip(xs: Value, axis: int) -> Value:
    """Mirror a grid along one of its axes, which are numbered from 0."""
    if xs.axis is not SEQUENCE or axis < 0:
        raise TraceError(f"Cannot flip a value of shape {xs.shape} along grid axis {axis}.")
    return build.flip(xs, axis)


def _steps(xs: Value) -> Value:
    if not xs.axis.has_steps:
        raise TraceError(
            f"This needs sequences, of shape (batch, time, width), and was given {xs.shape}."
        )
    return xs


def lookup(table: Operand, index: Value) -> Value:
    """The row of ``table`` that ``index`` numbers. One out of range is an error at run time."""
    if index.shape.size != 1:
        raise TraceError(f"An index has width 1, not shape {index.shape}.")
    return build.lookup(index, lift(table))


def one_hot(index: Value, width: int) -> Value:
    """1 in column ``index``, and 0 in the others."""
    return index == np.arange(width)


def uniform(like: Value, width: int | None = None) -> Value:
    """Noise in [0, 1) for each example or step of ``like``.

    It is a function of the call's seed, this place in the code, the example, the step and the
    column, so it does not change with the backend or the number of threads.
    """
    shape = like.shape._replace(width=width or like.width)
    flat = Value(Op.UNIFORM, (), shape._replace(width=shape.size, rows=1), next_noise_site())
    return build.reshape(flat, shape.rows)


def bernoulli(like: Value, probability: Operand) -> Value:
    """A random mask that is 1 with the given probability, and otherwise 0."""
    return uniform(like) < probability


def normal(like: Value, width: int | None = None) -> Value:
    """Standard normal noise, by the Box-Muller transform."""
    radius = sqrt(-2 * log(1 - uniform(like, width)))
    return radius * cos(2 * math.pi * uniform(like, width))


@overload
def grad(y: Value, wrt: Value, seed: Operand = 1) -> Value: ...
@overload
def grad(y: Value, wrt: Sequence[Value], seed: Operand = 1) -> tuple[Value, ...]: ...
def grad(y: Value, wrt: Value | Sequence[Value], seed: Operand = 1) -> Value | tuple[Value, ...]:
    """The gradient of the sum of ``y * seed`` over all its examples, steps and columns.

    The result is ordinary graph: it can be differentiated again, and used in a scan's step, where
    it holds the other states fixed.

    >>> import tectum
    >>> curvature = tectum.compile(lambda x: grad(grad(x**3, x), x), "numpy")
    >>> curvature(np.array([1.0, 2.0])).tolist()
    [6.0, 12.0]
    """
    seed = lift(seed)
    if (y * seed).shape != y.shape:
        raise TraceError(f"A seed of shape {seed.shape} does not fit a value of shape {y.shape}.")
    if isinstance(wrt, Value):
        return gradients([(y, seed)], [wrt])[0]
    return tuple(gradients([(y, seed)], wrt))
