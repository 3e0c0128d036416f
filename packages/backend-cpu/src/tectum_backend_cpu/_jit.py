"""From IR to machine code in this process, by way of a cache on disk."""

import contextlib
import hashlib
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm
import platformdirs

import tectum
from tectum_backend_cpu._target import Target

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

_DIGEST_BYTES = hashlib.sha256().digest_size
_MOST_LINES, _MOST_LINES_IN_A_FUNCTION = 1_500_000, 400_000
"""At either, LLVM takes about a minute."""
_MOST_FILES, _MOST_BYTES = 2000, 256 * 2**20
_OWN_NAME = re.compile(r"(\.draft-\w+\.)?[0-9a-f]{48,64}\.o")
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit LLVM in the middle of a call
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class MachineCode:
    """Loaded functions, which stay in memory for as long as this object does."""

    def __init__(self, key: str, target: Target, render: Callable[[], str] | None = None) -> None:
        """``key`` is the IR, or else all that decides what IR ``render`` will give."""
        with _lock:
            code = llvm.ObjectFileRef.from_data(_cached(key, target, render or (lambda: key)))
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(target))
            self._engine.add_object_file(code)
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        with _lock:
            return self._engine.get_function_address(name)


def _machine(target: Target) -> llvm.TargetMachine:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, jit=True
    )


def compile_object(source: str, target: Target) -> bytes:
    lengths = [function.count("\n") for function in source.split("\ndefine ")]
    for subject, lines, most in (
        ("This model", sum(lengths), _MOST_LINES),
        ("One stage of this model", max(lengths), _MOST_LINES_IN_A_FUNCTION),
    ):
        if lines > most:
            raise tectum.BackendError(
                f"{subject} comes to {lines:,} instructions, and the cpu backend compiles at most "
                f"{most:,}. Use fewer layers, or a backend that compiles nothing, such as numpy."
            )
    machine = _machine(target)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The vectors are explicit, so a few quick passes do all that the full pipeline would.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return machine.emit_object(module)


def _cached(text: str, target: Target, render: Callable[[], str]) -> bytes:
    """The key fixes the IR, so no change to a graph or to this compiler can meet stale code."""
    key = hashlib.sha256(f"{llvmlite.__version__}{target}{text}".encode()).digest()
    folder = Path(os.environ.get("TECTUM_CACHE") or platformdirs.user_cache_dir("tectum")) / "cpu"
    path = folder / f"{key.hex()}.o"
    with contextlib.suppress(OSError):
        saved = path.read_bytes()
        digest, code = saved[:_DIGEST_BYTES], saved[_DIGEST_BYTES:]
        if hashlib.sha256(key + code).digest() == digest:
            with contextlib.suppress(OSError):
                os.utime(path)  # marks it as used
            return code
    code = compile_object(render(), target)
    with contextlib.suppress(OSError):  # without a cache, only the start is slower
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tectum.replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(key + code).digest() + code)
        _trim(folder)
    return code


def _trim(folder: Path) -> None:
    """Remove the files that have gone unused for longest, until the rest fit."""
    with os.scandir(folder) as entries:
        files = [(entry.stat(), entry.path) for entry in entries if _OWN_NAME.fullmatch(entry.name)]
    total = 0
    for count, (facts, path) in enumerate(sorted(files, key=lambda f: -f[0].st_mtime_ns), 1):
        total += facts.st_size
        if count > _MOST_FILES or total > _MOST_BYTES:
            os.unlink(path)
