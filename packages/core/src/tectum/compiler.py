"""What a backend is written against: programs, their schedules, and the interpreter.

A backend that generates code renders ``schedule(program)``. One that wraps another array library
hands its ``Operations`` to ``Interpreter``. ``Kernel`` runs a program of several parts, such as a
forward pass and its pullback, on any backend.
"""

from tectum._arrays import is_on_device
from tectum._backend import Batch, Executable, Session, choose_backend, index_error
from tectum._graph.noise import NOISE_BITS, noise, noise_key
from tectum._graph.program import Part, Program, argument, tracing
from tectum._graph.value import BATCH, SEQUENCE, SHARED, Axis, Op, Shape
from tectum._kernel import Call, Kernel
from tectum._reference.interpreter import Interpreter
from tectum._reference.operations import Operations
from tectum._schedule.plan import (
    Buffer,
    Lifetime,
    Loop,
    Mode,
    Operation,
    Phase,
    Place,
    Pointwise,
    Role,
    Schedule,
    Stage,
    Sweep,
    Write,
    is_shared_product,
    stages_of,
)
from tectum._schedule.schedule import schedule

__all__ = [
    "BATCH", "NOISE_BITS", "SEQUENCE", "SHARED", "Axis", "Batch", "Buffer", "Call", "Executable",
    "Interpreter", "Kernel", "Lifetime", "Loop", "Mode", "Op", "Operation", "Operations", "Part",
    "Phase", "Place", "Pointwise", "Program", "Role", "Schedule", "Session", "Shape", "Stage",
    "Sweep", "Write", "argument", "choose_backend", "index_error", "is_on_device",
    "is_shared_product", "noise", "noise_key", "schedule", "stages_of", "tracing",
]  # fmt: skip
