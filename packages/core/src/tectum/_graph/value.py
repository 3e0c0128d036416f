# mypy takes `array < value` for an overlap, but __array_ufunc__ hands it to the value.
# mypy: disable-error-code="misc"
"""The one node type of the graph, its shapes and its operations.

A loop is not a node with a body. It is a cycle in the graph that passes through a ``DELAY``,
which reads a value one step back. Every other node is the same at every step, so one set of
rules differentiates, simplifies and schedules feed-forward and recurrent work alike.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tectum._errors import TraceError

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any type."""
Operand: TypeAlias = "Value | float | Array"


class Op(enum.Enum):
    """Each value says what a node's ``attr`` holds, where it has one."""

    INPUT = "an argument of the program"
    TABLE = "a constant array; attr is the array"
    CONSTANT = "a number; attr is the number"
    POSITION = "the index of the step; attr is a Counter"
    UNIFORM = "counter-based noise in [0, 1); attr numbers the place of use"

    COPY = "the operand, broadcast to the node's shape"
    STOP = "the operand, with no gradient"
    ADD = "a + b"
    SUB = "a - b"
    MUL = "a * b"
    DIV = "a / b"
    NEG = "-a"
    MAX = "the larger of a and b, or NaN"
    MIN = "the smaller of a and b, or NaN"
    LESS = "1 where a < b, else 0"
    LESS_EQUAL = "1 where a <= b, else 0"
    EQUAL = "1 where a == b, else 0"
    WHERE = "b where a is not 0, else c"
    ABS = "|a|"
    FLOOR = "the largest whole number not above a"
    SQRT = "the square root"
    EXP = "e ** a"
    LOG = "the natural logarithm"
    SIN = "the sine"
    COS = "the cosine"
    TANH = "the hyperbolic tangent"
    SIGMOID = "1 / (1 + e ** -a)"
    SOFTPLUS = "log(1 + e ** a)"

    SLICE = "a run of columns; attr is the first"
    CONCAT = "the operands side by side"
    RESHAPE = "a vector folded into a matrix, or a matrix laid out as a vector"
    REPEAT = "each column several times over"
    BLOCK_SUM = "sums over equal blocks of columns"
    BLOCK_MAX = "maxima over equal blocks of columns"

    MATMUL = "a @ b, plus c if there is one; attr says whether b is transposed"
    OUTER = "a.T @ b, summed over every example and step"
    LOOKUP = "the rows of b that a numbers"
    SCATTER = "the rows of b, added up in the rows of a matrix that a numbers"

    TOTAL = "the sum over the steps, examples or matrix rows that the node's shape lacks"
    LAST = "each example's last step; its first if attr is true"
    FLIP = "a grid mirrored along one axis; attr is the axis"
    DELAY = "the value one step back, and the operand before the first; attr is a Feedback"


_OPS = list(Op)
POINTWISE = frozenset(_OPS[_OPS.index(Op.CONSTANT) : _OPS.index(Op.SLICE)])
"""Operations whose every element depends on that element of the operands alone."""


@dataclass(frozen=True, eq=False)
class Axis:
    """What a value varies over: nothing, the examples, or the steps of each example."""

    name: str
    depth: int
    steps: int | Value | None = None
    """The length of a counted scan. The sequence axis takes its lengths from the data."""

    @property
    def has_steps(self) -> bool:
        return self.depth == 2


SHARED = Axis("shared", 0)
"""The axis of a value that all examples have in common, such as a weight."""
BATCH = Axis("batch", 1)
"""The axis of a value that each example has one of."""
SEQUENCE = Axis("sequence", 2)
"""The axis of a value that each step of each example has one of."""


class Shape(NamedTuple):
    """``width`` numbers, or a matrix of ``rows`` times that, at each place along ``axis``."""

    axis: Axis
    width: int
    rows: int = 1

    @property
    def size(self) -> int:
        return self.rows * self.width

    def __str__(self) -> str:
        leading = ("batch", "time")[: self.axis.depth]
        matrix = (self.rows,) if self.rows > 1 else ()
        return f"({', '.join(map(str, (*leading, *matrix, self.width)))})"


SCALAR = Shape(SHARED, 1)


class Counter(NamedTuple):
    """How a ``POSITION`` counts: from which end, and along which grid axis, if any."""

    from_end: bool = False
    along: int | None = None


@dataclass(eq=False)
class Feedback:
    """The edge that closes a cycle. ``source`` is set once, when the step has been traced."""

    reverse: bool
    along: int | None = None
    """The grid axis to look back along."""
    team: object = None
    """Delays of one team share a loop even where they do not depend on each other."""
    halts: bool = False
    """Whether the loop may end once this state is non-zero for every example."""
    source: Value | None = None


class Value:
    """A traced array. Arithmetic on it builds the graph; see ``tectum.ops`` for the rest."""

    __slots__ = ("args", "attr", "op", "shape")
    __array_ufunc__ = None  # makes `array * value` call `value.__rmul__`
    __hash__ = object.__hash__

    def __init__(self, op: Op, args: tuple[Value, ...], shape: Shape, attr: Any = None) -> None:
        self.op, self.args, self.shape, self.attr = op, args, shape, attr

    @property
    def width(self) -> int:
        """The length of the last axis."""
        return self.shape.width

    @property
    def axis(self) -> Axis:
        return self.shape.axis

    @property
    def T(self) -> Transposed:  # noqa: N802
        """This matrix transposed, for tied products: ``x @ w.T``."""
        return Transposed(self)

    def __add__(self, other: Operand) -> Value:
        return pointwise(Op.ADD, self, other)

    def __radd__(self, other: Operand) -> Value:
        return pointwise(Op.ADD, other, self)

    def __sub__(self, other: Operand) -> Value:
        return pointwise(Op.SUB, self, other)

    def __rsub__(self, other: Operand) -> Value:
        return pointwise(Op.SUB, other, self)

    def __mul__(self, other: Operand) -> Value:
        return pointwise(Op.MUL, self, other)

    def __rmul__(self, other: Operand) -> Value:
        return pointwise(Op.MUL, other, self)

    def __truediv__(self, other: Operand) -> Value:
        return pointwise(Op.DIV, self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return pointwise(Op.DIV, other, self)

    def __mod__(self, other: Operand) -> Value:
        return self - pointwise(Op.FLOOR, self / other) * other

    def __neg__(self) -> Value:
        return pointwise(Op.NEG, self)

    def __abs__(self) -> Value:
        return pointwise(Op.ABS, self)

    def __pow__(self, exponent: Operand) -> Value:
        if not isinstance(exponent, int | float) or not float(exponent).is_integer():
            return pointwise(Op.EXP, exponent * pointwise(Op.LOG, self))
        if exponent < 0:
            return 1 / self**-exponent
        if exponent < 2:
            return self if exponent else broadcast(lift(1), self.shape)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __rpow__(self, base: Operand) -> Value:
        return lift(base) ** self

    def __lt__(self, other: Operand) -> Value:
        return pointwise(Op.LESS, self, other)

    def __le__(self, other: Operand) -> Value:
        return pointwise(Op.LESS_EQUAL, self, other)

    def __gt__(self, other: Operand) -> Value:
        return pointwise(Op.LESS, other, self)

    def __ge__(self, other: Operand) -> Value:
        return pointwise(Op.LESS_EQUAL, other, self)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return pointwise(Op.EQUAL, self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return 1 - (self == other)

    def __matmul__(self, other: Value | Transposed | Array) -> Value:
        if isinstance(other, Transposed):
            return matmul(self, other.matrix, transposed=True)
        return matmul(self, lift(other))

    def __getitem__(self, columns: int | slice) -> Value:
        """Take columns: ``x[2:5]``, or ``x[0]`` for a value of width 1."""
        if not isinstance(columns, int | slice):
            raise TraceError("Index a traced value by its columns alone, as in x[0] or x[2:5].")
        if isinstance(columns, int):
            chosen = range(self.width)[columns:][:1] if columns >= -self.width else range(0)
        else:
            chosen = range(self.width)[columns]
        if not chosen or chosen.step != 1:
            raise TraceError(f"{columns} is no run of columns in a value of width {self.width}.")
        return Value(Op.SLICE, (self,), self.shape._replace(width=len(chosen)), chosen.start)

    def __iter__(self) -> NoReturn:
        raise TraceError("A traced value cannot be unpacked. Use ops.split(x, parts).")

    def __bool__(self) -> NoReturn:
        raise TraceError(
            "A traced value has no number yet, so Python's if, while, and, or, min, max and math "
            "functions cannot use it. Use ops.where(condition, a, b) to choose, ops.maximum or "
            "ops.minimum to compare, and ops.scan(..., until=) to loop."
        )

    __float__ = __index__ = __bool__

    def __repr__(self) -> str:
        return f"<Value {self.op.name.lower()} {self.shape}>"


class Transposed(NamedTuple):
    matrix: Value


def lift(operand: Operand) -> Value:
    """Make a constant of a number, a vector or a matrix."""
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, Real):
        return Value(Op.CONSTANT, (), SCALAR, float(operand))
    if isinstance(operand, np.ndarray) and operand.ndim <= 2 and operand.size:
        table = np.array(operand, np.float64, order="C", ndmin=2)
        return Value(Op.TABLE, (), Shape(SHARED, table.shape[1], table.shape[0]), table)
    raise TraceError(f"Expected a traced value, a number, a vector or a matrix, not {operand!r}.")


def common_axis(*values: Value) -> Axis:
    axis = max((value.axis for value in values), key=lambda axis: axis.depth)
    if any(value.axis.has_steps and value.axis is not axis for value in values):
        raise TraceError(
            "These values run over the steps of different scans, and scans do not nest. "
            "Use the final state of one in the other, or unroll the inner one with a Python loop."
        )
    return axis


def pointwise(op: Op, *operands: Operand) -> Value:
    """Apply ``op`` to each element, broadcasting over examples, steps and a width of 1."""
    args = tuple(map(lift, operands))
    shape = Shape(
        common_axis(*args), max(arg.width for arg in args), max(arg.shape.rows for arg in args)
    )
    matrix_meets_examples = shape.rows > 1 and any(
        arg.shape.rows == 1 and arg.axis is not SHARED for arg in args
    )
    if matrix_meets_examples or any(
        arg.width not in (1, shape.width) or arg.shape.rows not in (1, shape.rows) for arg in args
    ):
        shapes = " and ".join(str(arg.shape) for arg in args)
        raise TraceError(f"Cannot {op.name.lower()} values of shapes {shapes}.")
    return Value(op, args, shape)


def broadcast(value: Value, shape: Shape) -> Value:
    return value if value.shape == shape else Value(Op.COPY, (value,), shape)


def zeros(shape: Shape) -> Value:
    return broadcast(lift(0), shape)


def matmul(x: Value, matrix: Value, *, transposed: bool = False) -> Value:
    depth, width = matrix.shape.rows, matrix.width
    if transposed:
        depth, width = width, depth
    if x.width != depth:
        raise TraceError(f"Cannot multiply {x.shape} by a matrix of {depth} rows, {width} columns.")
    shape = x.shape._replace(axis=common_axis(x, matrix))
    return Value(Op.MATMUL, (broadcast(x, shape), matrix), shape._replace(width=width), transposed)
