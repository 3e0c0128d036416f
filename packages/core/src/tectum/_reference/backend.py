"""The backend that is always there."""

from dataclasses import dataclass

from tectum._backend import Backend
from tectum._graph.program import Program
from tectum._reference.interpreter import Interpreter
from tectum._reference.operations import Operations


@dataclass(frozen=True)
class NumpyBackend(Backend):
    """Interprets the graph with NumPy: slow, simple, and the reference for other backends."""

    name = "numpy"

    def compile(self, program: Program) -> Interpreter:
        return Interpreter(program, Operations(program.dtype))
