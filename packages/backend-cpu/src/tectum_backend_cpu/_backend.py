"""The entry in ``tectum.backends``. LLVM is imported only when something is compiled."""

from dataclasses import dataclass

from tectum import Backend, thread_limit
from tectum.compiler import Executable, Program
from tectum.settings import Checked, Size


@dataclass(frozen=True, kw_only=True)
class CpuBackend(Checked, Backend):
    """Compiles to SIMD machine code, and splits each batch among threads.

    ``threads`` defaults to ``tectum.thread_limit()``, and ``vector_bits`` (128, 256 or 512) to the
    CPU's widest.
    """

    name = "cpu"
    priority = 10

    threads: Size | None = None
    vector_bits: int | None = None

    def compile(self, program: Program) -> Executable:
        from tectum_backend_cpu._code import code_for
        from tectum_backend_cpu._executable import CpuExecutable
        from tectum_backend_cpu._target import host

        code = code_for(program, host(self.vector_bits))
        return CpuExecutable(code, self.threads or thread_limit())
