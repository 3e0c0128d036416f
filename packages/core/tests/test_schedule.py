"""What the schedule promises every backend. That it is right is tested by running it."""

import pytest

from tectum import ops
from tectum.compiler import (
    BATCH,
    SEQUENCE,
    SHARED,
    Lifetime,
    Loop,
    Op,
    Operation,
    Part,
    Program,
    Role,
    Shape,
    Sweep,
    argument,
    schedule,
    stages_of,
)

UNITS = 8


def matrix(rows=UNITS):
    return argument(Shape(SHARED, UNITS, rows))


def sweeps(phases):
    return [item for phase in phases for item in phase.items if isinstance(item, Sweep)]


def operations(items):
    return [stage.node.op for stage in stages_of(items) if isinstance(stage, Operation)]


def loops(sweep):
    return [item for item in sweep.items if isinstance(item, Loop)]


def kept_for_every_step(plan):
    return [
        buffer.shape.width
        for buffer, lifetime in plan.lifetimes.items()
        if buffer.role is Role.WORK
        and buffer.shape.axis.has_steps
        and lifetime in (Lifetime.PHASE, Lifetime.CALL)
    ]


def recurrent(xs, w, u, *, reverse=False):
    def step(h, x):
        h = ops.tanh(x @ w + h @ u)
        return h, h

    return ops.scan(step, ops.repeat(ops.constant(0), UNITS), xs, reverse=reverse)[1]


@pytest.fixture
def arguments():
    return argument(Shape(SEQUENCE, 3)), matrix(3), matrix()


def test_only_the_recurrent_products_stay_in_the_loops(arguments):
    ys, dy = recurrent(*arguments), argument(Shape(SEQUENCE, UNITS))
    parts = [Part(arguments, [ys]), Part([dy], ops.grad(ys, arguments[1:], dy))]
    plan = schedule(Program(parts, "float32"))
    (forward,), (backward,) = map(sweeps, plan.parts)
    assert operations(loops(forward)) == operations(loops(backward)) == [Op.MATMUL]
    assert operations([forward]) == [Op.MATMUL] * 2
    assert operations([backward]) == [Op.MATMUL, Op.OUTER, Op.OUTER]
    assert sorted(kept_for_every_step(plan)) == [3, UNITS, UNITS]  # x, the state and its tanh


def test_a_stack_predicts_in_one_sweep_and_keeps_no_step(arguments):
    upper = matrix(), matrix()
    ys = recurrent(recurrent(*arguments), *upper)
    plan = schedule(Program([Part([*arguments, *upper], [ys])], "float32"))
    assert [len(loops(sweep)) for sweep in sweeps(plan.parts[0])] == [2]
    assert kept_for_every_step(plan) == []


def test_each_direction_computes_its_own_input_product(arguments):
    other = matrix(3), matrix()
    ys = ops.concat(recurrent(*arguments), recurrent(arguments[0], *other, reverse=True))
    plan = schedule(Program([Part([*arguments, *other], [ys])], "float32"))
    assert [operations([sweep]) for sweep in sweeps(plan.parts[0])] == [[Op.MATMUL] * 2] * 2


def test_a_clamped_input_is_multiplied_once_and_a_halting_loop_may_end_early():
    x, w = argument(Shape(BATCH, 3)), matrix(3)
    settled, _ = ops.scan(
        lambda s, _: (ops.tanh(s + x @ w), None),
        ops.zeros_like(x, UNITS),
        steps=100,
        until=lambda s: ops.sum(s) > 1,
    )
    (phases,) = schedule(Program([Part([x, w], [settled])], "float32")).parts
    (sweep,) = sweeps(phases)
    assert (operations(phases), operations([sweep])) == ([Op.MATMUL], [])
    assert sweep.halt is not None


def test_the_difference_of_two_weight_gradients_is_one_product():
    x, w = argument(Shape(BATCH, 3)), matrix(3)
    a, b = (argument(Shape(BATCH, UNITS)) for _ in range(2))
    difference = ops.grad((x @ w) * a, w) - ops.grad((x @ w) * b, w)
    (phases,) = schedule(Program([Part([x, w, a, b], [difference])], "float32")).parts
    assert operations(phases) == [Op.OUTER]
