"""Renders a fused pointwise stage."""

import math
import struct

from tectum import Value
from tectum.compiler import Mode, Op, Pointwise, Write
from tectum_backend_cupy._codegen.site import HERE, Site, coordinate

_RULES = {
    Op.COPY: "{}",
    Op.ADD: "{} + {}",
    Op.SUB: "{} - {}",
    Op.MUL: "{} * {}",
    Op.DIV: "{} / {}",
    Op.NEG: "-{}",
    Op.MAX: "larger({}, {})",
    Op.MIN: "smaller({}, {})",
    Op.LESS: "{} < {}",
    Op.LESS_EQUAL: "{} <= {}",
    Op.EQUAL: "{} == {}",
    Op.WHERE: "{} != 0 ? {} : {}",
    Op.ABS: "fabs({})",
    Op.FLOOR: "floor({})",
    Op.SQRT: "sqrt({})",
    Op.EXP: "exp({})",
    Op.LOG: "log({})",
    Op.SIN: "sin({})",
    Op.COS: "cos({})",
    Op.TANH: "tanh({})",
    Op.SIGMOID: "sigmoid({})",
    Op.SOFTPLUS: "softplus({})",
}
_REDUCTIONS = {Mode.ROW_SUM: ("add", 0.0), Mode.ROW_MAX: ("larger", -math.inf)}


def literal(number: float) -> str:
    if math.isfinite(number):
        return f"real({number!r})"
    (bits,) = struct.unpack("q", struct.pack("d", number))
    return f"real(__longlong_as_double({bits}ll))"


def reduces(stage: Pointwise) -> bool:
    """Whether it needs a team for each row."""
    return any(write.mode in _REDUCTIONS for write in stage.writes)


def emit_pointwise(stage: Pointwise, site: Site) -> None:
    """A sum over rows goes into ``total<i>``, which the kernel declares for write ``i``."""
    source = site.source
    reductions = [(i, w) for i, w in enumerate(stage.writes) if w.mode in _REDUCTIONS]
    for index, write in reductions:
        source.line(f"real total{index} = {literal(_REDUCTIONS[write.mode][1])};")
    with site.columns(stage.shape.width):
        names = _evaluate(stage, site)
        for index, write in enumerate(stage.writes):
            if write.mode in _REDUCTIONS or (write.mode is Mode.ADD and stage.sums_rows):
                combine, _ = _REDUCTIONS.get(write.mode, _REDUCTIONS[Mode.ROW_SUM])
                source.line(f"total{index} = {combine}(total{index}, {names[write.value]});")
            else:
                _write(write, names[write.value], site)
    for index, write in reductions:
        combine, _ = _REDUCTIONS[write.mode]
        source.line(f"total{index} = Team<{site.team}>::reduce<{combine}>(total{index});")
        with source.block("if (rank == 0)"):
            site.store(write.target, f"total{index}", "0")


def _evaluate(stage: Pointwise, site: Site) -> dict[Value, str]:
    names = {node: f"v{index}" for index, node in enumerate([*stage.reads, *stage.nodes])}
    for node, place in stage.reads.items():
        column = "column" if node.width > 1 else 0
        site.source.line(f"const real {names[node]} = {site.row(place)}[{column}];")
    for node in stage.nodes:
        if node.op is Op.CONSTANT:
            expression = literal(node.attr)
        elif node.op is Op.POSITION:
            expression = coordinate(node.attr.along, node.attr.from_end)
        elif node.op is Op.UNIFORM:
            expression = f"uniform(frame->seed, {node.attr}, example, step, column)"
        else:
            expression = _RULES[node.op].format(*(names[arg] for arg in node.args))
        site.source.line(f"const real {names[node]} = {expression};")
    return names


def _write(write: Write, value: str, site: Site) -> None:
    target = write.target
    if write.mode is Mode.STORE:
        site.store(target, value)
    elif write.mode is Mode.ADD:
        site.store(target, f"{site.row(target)}[column] + {value}")
    elif write.mode is Mode.INITIAL:
        with site.source.block(f"for (i64 turn = 0; turn < {HERE.ring(target.buffer)}; ++turn)"):
            site.store(target, value)
    else:
        with site.source.block(f"if ({coordinate(None, write.mode is Mode.LAST)} == 0)"):
            site.store(target, value)
