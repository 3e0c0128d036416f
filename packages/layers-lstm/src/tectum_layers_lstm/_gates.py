"""The two pieces that gated cells are made of."""

from tectum import Scope, Value, ops


def gate(scope: Scope, name: str, drive: Value, cell: Value, peepholes: bool) -> Value:
    """A sigmoid gate, as wide as ``cell``, which it sees through ``peephole_<name>`` if asked to.

    A narrower drive has one gate for each equal block of cells, which sees all of its block.
    """
    if peepholes:
        drive += ops.sum(scope.parameter(f"peephole_{name}", cell.width) * cell, blocks=drive.width)
    return ops.repeat(ops.sigmoid(drive), cell.width // drive.width)


def blend(share: Value | float, first: Value, second: Value) -> Value:
    """``share * first + (1 - share) * second``, with one product."""
    return second + share * (first - second)
