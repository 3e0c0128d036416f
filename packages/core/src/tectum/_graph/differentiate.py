"""Reverse mode. The gradient of a cycle is a cycle that runs the other way."""

import functools
import operator
from collections import defaultdict
from collections.abc import Sequence

from tectum._graph import build
from tectum._graph.backward_rules import RULES, refuse_matrix_per_example
from tectum._graph.traverse import feedback_source, postorder, toposort, users_of
from tectum._graph.value import SHARED, Feedback, Op, Shape, Value, broadcast, zeros

Piece = tuple[int, Value]
"""A gradient for the columns of a value from the given one on."""


def gradients(seeds: Sequence[tuple[Value, Value]], wrt: Sequence[Value]) -> list[Value]:
    """The gradient, for each of ``wrt``, of the sum of ``output * seed`` over the pairs."""
    order = toposort(output for output, _ in seeds)
    users = users_of(order)
    active = set(postorder(wrt, lambda node: filter(_passes_gradient, users[node]), set()))
    pieces: defaultdict[Value, list[Piece]] = defaultdict(list)
    for output, seed in seeds:
        pieces[output].append((0, broadcast(seed, output.shape)))

    adjoints = {}
    for node in order:
        for source in feedback_source(node):
            if source in active:
                adjoints[node] = _adjoint(node)
                pieces[source].append((0, adjoints[node]))

    found: dict[Value, Value] = {}
    for node in reversed(order):
        if node not in active or not pieces[node]:
            continue
        upstream = found[node] = _assemble(pieces[node], node.shape)
        if node in adjoints:
            adjoints[node].attr.source = upstream
        if node.op is Op.SLICE:
            pieces[node.args[0]].append((node.attr, upstream))
        elif _passes_gradient(node):
            for operand, gradient in zip(node.args, RULES[node.op](node, upstream), strict=True):
                if gradient is not None and operand in active:
                    refuse_matrix_per_example(node, operand)
                    pieces[operand].append((0, _fit(gradient, operand.shape)))
    return [found[value] if value in found else zeros(value.shape) for value in wrt]


def _adjoint(delay: Value) -> Value:
    link = Feedback(not delay.attr.reverse, delay.attr.along, source=zeros(delay.shape))
    return Value(Op.DELAY, (zeros(Shape(SHARED, delay.width)),), delay.shape, link)


def _passes_gradient(node: Value) -> bool:
    if node.op is Op.DELAY:
        # While a step is being traced its states are open, and a gradient stays within the step.
        return node.attr.source is not None
    return node.op is Op.SLICE or node.op in RULES


def _fit(gradient: Value, shape: Shape) -> Value:
    """Undo broadcasting by summing, and undo a sum by broadcasting."""
    if gradient.width > shape.width:
        gradient = build.reduce_blocks(Op.BLOCK_SUM, gradient, 1)
    if gradient.axis.depth > shape.axis.depth or gradient.shape.rows > shape.rows:
        gradient = build.total(gradient, shape.axis, shape.rows)
    return broadcast(gradient, shape)


def _assemble(pieces: Sequence[Piece], shape: Shape) -> Value:
    """Add up the pieces. Those for different columns are laid side by side, not padded."""
    spans = defaultdict(list)
    for start, gradient in pieces:
        spans[start, start + gradient.width].append(gradient)
    layers = []
    while spans:
        parts, filled = [], 0
        for start, stop in sorted(spans):
            if start >= filled:
                parts.append(zeros(shape._replace(width=start - filled)))
                parts.append(functools.reduce(operator.add, spans.pop((start, stop))))
                filled = stop
        parts.append(zeros(shape._replace(width=shape.width - filled)))
        parts = [part for part in parts if part.width]
        layers.append(parts[0] if len(parts) == 1 else build.concat(parts))
    return functools.reduce(operator.add, layers)
