"""For each operation, its operands' gradients given its own. None stands for zero."""

from collections.abc import Callable, Sequence

from tectum._errors import TraceError
from tectum._graph import build
from tectum._graph.value import SHARED, Op, Operand, Value, matmul, pointwise

Gradients = Sequence[Value | None]
Rule = Callable[[Value, Value], Gradients]
RULES: dict[Op, Rule] = {}


def backward_rule(*ops: Op) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _where(condition: Value, a: Operand, b: Operand) -> Value:
    return pointwise(Op.WHERE, condition, a, b)


@backward_rule(Op.COPY, Op.ADD, Op.TOTAL)
def pass_through(node: Value, upstream: Value) -> Gradients:
    return [upstream] * len(node.args)


@backward_rule(Op.SUB)
def sub_backward(node: Value, upstream: Value) -> Gradients:
    return upstream, -upstream


@backward_rule(Op.NEG)
def neg_backward(node: Value, upstream: Value) -> Gradients:
    return (-upstream,)


@backward_rule(Op.MUL)
def mul_backward(node: Value, upstream: Value) -> Gradients:
    a, b = node.args
    return upstream * b, upstream * a


@backward_rule(Op.DIV)
def div_backward(node: Value, upstream: Value) -> Gradients:
    share = upstream / node.args[1]
    return share, -(share * node)


@backward_rule(Op.MAX, Op.MIN)
def extremum_backward(node: Value, upstream: Value) -> Gradients:
    # A tie goes to the second operand: relu has slope 0 at 0, and clip slope 1 at its bounds.
    a, b = node.args
    first_wins = a > b if node.op is Op.MAX else a < b
    return _where(first_wins, upstream, 0), _where(first_wins, 0, upstream)


@backward_rule(Op.WHERE)
def where_backward(node: Value, upstream: Value) -> Gradients:
    condition = node.args[0]
    return None, _where(condition, upstream, 0), _where(condition, 0, upstream)


@backward_rule(Op.ABS)
def abs_backward(node: Value, upstream: Value) -> Gradients:
    (x,) = node.args
    return (upstream * ((x > 0) - (x < 0)),)


@backward_rule(Op.SQRT)
def sqrt_backward(node: Value, upstream: Value) -> Gradients:
    return (0.5 * upstream / node,)


@backward_rule(Op.EXP)
def exp_backward(node: Value, upstream: Value) -> Gradients:
    return (upstream * node,)


@backward_rule(Op.LOG)
def log_backward(node: Value, upstream: Value) -> Gradients:
    return (upstream / node.args[0],)


@backward_rule(Op.SIN)
def sin_backward(node: Value, upstream: Value) -> Gradients:
    return (upstream * pointwise(Op.COS, *node.args),)


@backward_rule(Op.COS)
def cos_backward(node: Value, upstream: Value) -> Gradients:
    return (-(upstream * pointwise(Op.SIN, *node.args)),)


@backward_rule(Op.TANH)
def tanh_backward(node: Value, upstream: Value) -> Gradients:
    return (upstream * (1 - node * node),)


@backward_rule(Op.SIGMOID)
def sigmoid_backward(node: Value, upstream: Value) -> Gradients:
    return (upstream * (node * (1 - node)),)


@backward_rule(Op.SOFTPLUS)
def softplus_backward(node: Value, upstream: Value) -> Gradients:
    return (upstream * pointwise(Op.SIGMOID, *node.args),)


@backward_rule(Op.CONCAT)
def concat_backward(node: Value, upstream: Value) -> Gradients:
    gradients, start = [], 0
    for part in node.args:
        gradients.append(upstream[start : start + part.width])
        start += part.width
    return gradients


@backward_rule(Op.RESHAPE)
def reshape_backward(node: Value, upstream: Value) -> Gradients:
    return (build.reshape(upstream, node.args[0].shape.rows),)


@backward_rule(Op.REPEAT)
def repeat_backward(node: Value, upstream: Value) -> Gradients:
    return (build.reduce_blocks(Op.BLOCK_SUM, upstream, node.args[0].width),)


@backward_rule(Op.BLOCK_SUM)
def block_sum_backward(node: Value, upstream: Value) -> Gradients:
    return (build.repeat(upstream, node.args[0].width),)


@backward_rule(Op.BLOCK_MAX)
def block_max_backward(node: Value, upstream: Value) -> Gradients:
    (x,) = node.args
    wins = x == build.repeat(node, x.width)
    ties = build.reduce_blocks(Op.BLOCK_SUM, wins, node.width)
    return (wins * build.repeat(upstream / ties, x.width),)


@backward_rule(Op.MATMUL)
def matmul_backward(node: Value, upstream: Value) -> Gradients:
    x, matrix = node.args
    for_matrix = build.outer(upstream, x) if node.attr else build.outer(x, upstream)
    return matmul(upstream, matrix, transposed=not node.attr), for_matrix


@backward_rule(Op.OUTER)
def outer_backward(node: Value, upstream: Value) -> Gradients:
    left, right = node.args
    return matmul(right, upstream, transposed=True), matmul(left, upstream)


@backward_rule(Op.LOOKUP)
def lookup_backward(node: Value, upstream: Value) -> Gradients:
    index, table = node.args
    return None, Value(Op.SCATTER, (index, upstream), table.shape._replace(axis=SHARED))


@backward_rule(Op.SCATTER)
def scatter_backward(node: Value, upstream: Value) -> Gradients:
    return None, build.lookup(node.args[0], upstream)


@backward_rule(Op.LAST)
def last_backward(node: Value, upstream: Value) -> Gradients:
    steps_to_go = build.position(node.args[0].axis, from_end=not node.attr)
    return (_where(steps_to_go, 0, upstream),)


@backward_rule(Op.FLIP)
def flip_backward(node: Value, upstream: Value) -> Gradients:
    return (build.flip(upstream, node.attr),)


@backward_rule(Op.DELAY)
def delay_backward(node: Value, upstream: Value) -> Gradients:
    # On a grid the border is a `where` around the delay, which passes the gradient itself.
    link = node.attr
    return (build.last(upstream, reverse=not link.reverse) if link.along is None else None,)


def refuse_matrix_per_example(node: Value, operand: Value) -> None:
    is_matrix = node.op in (Op.MATMUL, Op.LOOKUP) and operand is node.args[1]
    if is_matrix and operand.axis is not SHARED:
        raise TraceError("A matrix that differs from example to example has no gradient here.")
