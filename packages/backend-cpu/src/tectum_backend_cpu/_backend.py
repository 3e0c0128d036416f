"""The entry in ``tectum.backends``. LLVM is imported only when something is compiled."""

import os
from dataclasses import dataclass

from tectum import Backend, SpecError
from tectum.compiler import Executable, Program


@dataclass(frozen=True, kw_only=True)
class CpuBackend(Backend):
    """Compiles to SIMD machine code, and splits each batch among threads.

    ``threads`` defaults to ``OMP_NUM_THREADS``, which joblib sets in its workers, or else to the
    cores that this process may use. ``vector_bits`` (128, 256 or 512) defaults to the CPU's widest.
    """

    name = "cpu"
    priority = 10

    threads: int | None = None
    vector_bits: int | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and (not isinstance(self.threads, int) or self.threads < 1):
            raise SpecError(f"threads must be a whole number above 0, not {self.threads!r}.")

    def compile(self, program: Program) -> Executable:
        from tectum_backend_cpu._code import code_for
        from tectum_backend_cpu._executable import CpuExecutable
        from tectum_backend_cpu._target import host

        code = code_for(program, host(self.vector_bits))
        return CpuExecutable(code, self.threads or _default_threads())


def _default_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if limit.isdecimal() and int(limit):
        return int(limit)
    import joblib

    return joblib.cpu_count()
