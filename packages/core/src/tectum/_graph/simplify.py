"""Rewrites that make a graph cheaper without changing what it computes."""

import operator
from collections.abc import Callable, Hashable, Sequence

from tectum._graph import build
from tectum._graph.traverse import rewrite, with_args
from tectum._graph.value import POINTWISE, Op, Value, broadcast, lift, pointwise

_FOLDS: dict[Op, Callable[..., float]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.NEG: operator.neg,
}
# Zero times a value is not here: it is NaN when the value is.
_NEUTRAL = {(Op.ADD, 0): 0, (Op.ADD, 1): 0, (Op.SUB, 1): 0, (Op.MUL, 0): 1, (Op.MUL, 1): 1}


def drop_copies(node: Value) -> Value | None:
    """Broadcast as late as possible, so that work which is the same at every step is done once."""
    if node.op in (Op.COPY, Op.STOP):
        (x,) = node.args
        if x.op is Op.COPY:
            return broadcast(x.args[0], node.shape)
        return x if x.shape == node.shape else None
    if node.op in POINTWISE and any(arg.op is Op.COPY for arg in node.args):
        args = [arg.args[0] if arg.op is Op.COPY else arg for arg in node.args]
        return broadcast(pointwise(node.op, *args), node.shape)
    return None


def fold_constants(node: Value) -> Value | None:
    if node.op in _FOLDS and all(arg.op is Op.CONSTANT for arg in node.args):
        return lift(_FOLDS[node.op](*(arg.attr for arg in node.args)))
    for side, arg in enumerate(node.args):
        if arg.op is Op.CONSTANT and _NEUTRAL.get((node.op, side)) == arg.attr:
            return node.args[1 - side]
    return None


def lift_negation(node: Value) -> Value | None:
    """Move a minus sign outwards, until a sum or another sign takes it in."""
    for side, arg in enumerate(node.args):
        if node.op is Op.MUL and arg.op is Op.CONSTANT and arg.attr == -1:
            return -node.args[1 - side]
        if arg.op is not Op.NEG:
            continue
        (inner,), other = arg.args, node.args[-1 - side]
        if node.op is Op.NEG:
            return inner
        if node.op is Op.ADD:
            return other - inner
        if node.op is Op.SUB:
            return other + inner if side else -(inner + other)
        if node.op in (Op.MUL, Op.DIV, Op.MATMUL, Op.OUTER):
            return -with_args(node, (other, inner) if side else (inner, other))
    return None


def join_halves(node: Value) -> Value | None:
    """The slope of x * x / 2 comes out as x / 2 + x / 2."""
    if node.op is Op.ADD and node.args[0] is node.args[1] and node.args[0].op is Op.MUL:
        for factor, x in node.args[0].args, node.args[0].args[::-1]:
            if factor.op is Op.CONSTANT:
                return 2 * factor.attr * x
    return None


def narrow_slices(node: Value) -> Value | None:
    if node.op is Op.CONCAT and len(node.args) == 1:
        return node.args[0]
    if node.op is not Op.SLICE:
        return None
    (x,), start = node.args, node.attr
    if x.width == node.width:
        return x
    if x.op is Op.SLICE:
        return x.args[0][x.attr + start : x.attr + start + node.width]
    if x.op is Op.COPY and x.args[0].width == 1:
        return broadcast(x.args[0], node.shape)
    if x.op is Op.CONCAT:
        for part in x.args:
            if 0 <= start <= part.width - node.width:
                return part[start : start + node.width]
            start -= part.width
    return None


def factor_outer_products(node: Value) -> Value | None:
    """x'a - x'b is x'(a - b): one product in place of two."""
    if node.op in (Op.ADD, Op.SUB) and all(arg.op is Op.OUTER for arg in node.args):
        (left, right), (other_left, other_right) = (arg.args for arg in node.args)
        if left is other_left and right.shape == other_right.shape:
            return build.outer(left, pointwise(node.op, right, other_right))
    return None


_RULES = (
    drop_copies,
    fold_constants,
    lift_negation,
    join_halves,
    narrow_slices,
    factor_outer_products,
)


def simplify(outputs: Sequence[Value]) -> list[Value]:
    """Apply the rules wherever they fit, and merge nodes that are the same."""
    interned: dict[Hashable, Value] = {}
    finished: set[Value] = set()

    def finish(node: Value) -> Value:
        for rule in _RULES:
            if (better := rule(node)) is not None:
                return adopt(better)
        node = interned.setdefault(_identity(node), node)
        finished.add(node)
        return node

    def adopt(node: Value) -> Value:
        """Finish the few new nodes that a rule has made."""
        if node in finished or node.op is Op.DELAY:
            return node
        return finish(with_args(node, tuple(map(adopt, node.args))))

    return rewrite(outputs, lambda node, args: finish(with_args(node, args)))


def _identity(node: Value) -> Hashable:
    if node.op is Op.INPUT:
        return id(node)
    if node.op is Op.TABLE:
        return node.attr.tobytes(), node.shape
    return node.op, tuple(map(id, node.args)), node.shape, repr(node.attr)
