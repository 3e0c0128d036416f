"""Walks over the graph. None recurses, so a deep graph cannot exhaust Python's stack."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from tectum._errors import TraceError
from tectum._graph.value import Axis, Op, Value

Edges = Callable[[Value], Iterable[Value]]


def feedback_source(node: Value) -> tuple[Value, ...]:
    return (node.attr.source,) if node.op is Op.DELAY and node.attr.source is not None else ()


def postorder(roots: Iterable[Value], edges: Edges, seen: set[Value]) -> Iterator[Value]:
    """Yield the nodes not yet ``seen``, each after those that its edges lead to."""
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(edges(root)))]
        while stack:
            node, rest = stack[-1]
            child = next((child for child in rest if child not in seen), None)
            if child is None:
                stack.pop()
                yield node
            else:
                seen.add(child)
                stack.append((child, iter(edges(child))))


def toposort(outputs: Iterable[Value]) -> list[Value]:
    """Everything that the outputs need, with operands before their users."""
    roots, order = list(outputs), []
    for node in postorder(roots, lambda node: node.args, set()):
        order.append(node)
        roots += feedback_source(node)
    return order


def users_of(nodes: Iterable[Value]) -> defaultdict[Value, list[Value]]:
    users = defaultdict(list)
    for node in nodes:
        for operand in (*node.args, *feedback_source(node)):
            users[operand].append(node)
    return users


def rewrite(
    outputs: Sequence[Value], rule: Callable[[Value, tuple[Value, ...]], Value]
) -> list[Value]:
    """Copy a graph, making each node by ``rule(old node, new operands)``."""
    new: dict[Value, Value] = {}
    for node in toposort(outputs):
        args = tuple(new[arg] for arg in node.args)
        if node.op is Op.DELAY:
            new[node] = Value(Op.DELAY, args, node.shape, replace(node.attr))
        else:
            new[node] = rule(node, args)
    for node, copy in new.items():
        for source in feedback_source(node):
            copy.attr.source = new[source]
    return [new[output] for output in outputs]


def with_args(node: Value, args: tuple[Value, ...]) -> Value:
    return Value(node.op, args, node.shape, node.attr) if args else node


@dataclass(frozen=True, eq=False)
class Cycle:
    """Nodes that have to be computed together, one step at a time."""

    nodes: tuple[Value, ...]
    axis: Axis
    reverse: bool


def components(outputs: Sequence[Value]) -> list[Value | Cycle]:
    """The graph in an order of evaluation, with each loop gathered into a ``Cycle``."""
    order = toposort(outputs)
    teams = defaultdict(list)
    for node in order:
        if node.op is Op.DELAY and node.attr.team is not None:
            teams[node.attr.team].append(node)

    def teammates(node: Value) -> Sequence[Value]:
        return teams[node.attr.team] if node.op is Op.DELAY else ()

    # Kosaraju's algorithm: the second walk meets each component after all that it needs.
    users = users_of(order)
    finished = list(postorder(order, lambda node: (*users[node], *teammates(node)), set()))
    rank = {node: index for index, node in enumerate(order)}
    seen: set[Value] = set()
    found: list[Value | Cycle] = []
    for root in reversed(finished):
        members = postorder([root], lambda n: (*n.args, *feedback_source(n), *teammates(n)), seen)
        nodes = sorted(members, key=rank.__getitem__)
        if nodes:
            found.append(_cycle(nodes) if len(nodes) > 1 or root.op is Op.DELAY else root)
    return found


def _cycle(nodes: Sequence[Value]) -> Cycle:
    delays = [node for node in nodes if node.op is Op.DELAY]
    axis, reverse = delays[0].axis, delays[0].attr.reverse
    if any(delay.attr.reverse != reverse for delay in delays) or any(
        node.axis is not axis or node.op is Op.FLIP for node in nodes
    ):
        raise TraceError(
            "A state depends on its own later steps: a step feeds back a sum over examples or "
            "steps, a last step, or another scan of that state. Do such work outside the step."
        )
    return Cycle(tuple(nodes), axis, reverse)


def cycles_by_node(outputs: Sequence[Value]) -> dict[Value, Cycle]:
    return {
        node: cycle
        for cycle in components(outputs)
        if isinstance(cycle, Cycle)
        for node in cycle.nodes
    }
