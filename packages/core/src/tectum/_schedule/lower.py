"""Rewrites that bring a graph closer to what any machine does."""

from collections.abc import Sequence

from tectum._graph.traverse import cycles_by_node, rewrite, toposort, users_of, with_args
from tectum._graph.value import POINTWISE, SCALAR, SHARED, Op, Shape, Value

SUMS_OVER_ROWS = Op.TOTAL, Op.OUTER, Op.SCATTER


def is_view(node: Value) -> bool:
    return node.op is Op.SLICE or (node.op is Op.RESHAPE and node.shape.rows > 1)


def base_of(node: Value) -> Value:
    """The value whose memory a view shares."""
    while is_view(node):
        node = node.args[0]
    return node


def sums_examples(node: Value) -> bool:
    return node.op in SUMS_OVER_ROWS and node.axis is SHARED and node.args[0].axis is not SHARED


def start_products_from_addends(outputs: Sequence[Value]) -> list[Value]:
    """Turn ``c + a @ b`` into one product, unless that would drag the product into a loop."""
    users, cycles, results = users_of(toposort(outputs)), cycles_by_node(outputs), set(outputs)

    def rule(node: Value, args: tuple[Value, ...]) -> Value:
        for side in (1, 0) if node.op is Op.ADD else ():
            old, product, addend = node.args[side], args[side], args[1 - side]
            is_bias = addend.shape == Shape(SHARED, node.width)
            is_stored = addend.shape == node.shape and addend.op not in POINTWISE
            if (
                product.op is Op.MATMUL
                and len(product.args) == 2
                and product.args[1].axis is SHARED
                and product.shape == node.shape
                and (is_bias or is_stored)
                and len(users[old]) == 1
                and old not in results
                and cycles.get(old) is cycles.get(node)
            ):
                return with_args(product, (*product.args, addend))
        return with_args(node, args)

    return rewrite(outputs, rule)


def scale_pieces_before_joining(outputs: Sequence[Value]) -> list[Value]:
    """Turn ``concat(a, b) * s`` into ``concat(a * s, b * s)``, which is one pass and not two."""
    users, results = users_of(toposort(outputs)), set(outputs)

    def scaled(piece: Value, factor: Value) -> Value:
        if piece.op is Op.RESHAPE and not is_view(piece):
            return with_args(piece, (piece.args[0] * factor,))
        return piece * factor

    def rule(node: Value, args: tuple[Value, ...]) -> Value:
        for side in (0, 1) if node.op is Op.MUL and node.axis is SHARED else ():
            old, whole, factor = node.args[side], args[side], args[1 - side]
            is_only_use = len(users[old]) == 1 and old not in results
            if whole.op is Op.CONCAT and factor.shape == SCALAR and is_only_use:
                return with_args(whole, tuple(scaled(piece, factor) for piece in whole.args))
        return with_args(node, args)

    return rewrite(outputs, rule)


def insert_copies(outputs: Sequence[Value]) -> list[Value]:
    """Keep the plan's promises: who reads a ``SUM``, and what a product's operands are."""
    copies: dict[Value, Value] = {}
    own_layout = {Op.MATMUL: (0, 2), Op.OUTER: (0, 1), Op.FLIP: (0,)}

    def copy(node: Value) -> Value:
        return copies.setdefault(node, Value(Op.COPY, (node,), node.shape))

    def rule(node: Value, args: tuple[Value, ...]) -> Value:
        sides = own_layout.get(node.op, ())
        args = tuple(
            copy(arg) if side in sides and base_of(arg).op in (Op.INPUT, Op.TABLE) else arg
            for side, arg in enumerate(args)
        )
        return copy(with_args(node, args)) if sums_examples(node) else with_args(node, args)

    return rewrite(outputs, rule)


def lower(outputs: Sequence[Value]) -> list[Value]:
    return insert_copies(scale_pieces_before_joining(start_products_from_addends(outputs)))
