"""Threads that take over a task within a microsecond.

A worker spins in machine code for a moment after each task, and then sleeps in Python. Tasks are
claimed, not assigned, and the caller claims too, so nobody ever waits for a worker that is asleep,
busy for another caller, or lost in a fork. A task's result does not depend on who runs it.
"""

import ctypes
import enum
import os
import queue
import sys
import threading

from tectum_backend_cpu._ir import I32, I64, Cell, Function, Module, Pointer, Var
from tectum_backend_cpu._jit import MachineCode
from tectum_backend_cpu._target import Target, flushing_denormals

_IDLE_SPINS = 20_000
_SPINS_PER_YIELD = 2048


class Field(enum.IntEnum):
    """The words of the mailbox that the threads share."""

    OWNED = 0
    UNCLAIMED = 1
    FUNCTION = 2
    FRAME = 3
    TASKS = 4
    UNFINISHED = 5
    AWAKE = 6
    YIELD = 7


class _Mailbox:
    def __init__(self, address: Var, target: Target) -> None:
        self.f, self.words, self._target = address.function, address.pointer(I64), target

    def _at(self, field: Field) -> Pointer:
        return self.words + field

    def get(self, field: Field) -> Var:
        return self.f.emit(I64, f"load atomic i64, {self._at(field)} acquire, align 8")

    def set(self, field: Field, value: Var | int) -> None:
        self.f.write(f"store atomic {self.f.integer(value)}, {self._at(field)} release, align 8")

    def add(self, field: Field, amount: int) -> None:
        self.f.assign(f"atomicrmw add {self._at(field)}, i64 {amount} acq_rel")

    def swap(self, field: Field, old: Var, new: Var) -> Var:
        """Whether the field held ``old``, and so now holds ``new``."""
        pair = self.f.assign(f"cmpxchg {self._at(field)}, {old}, {new} acq_rel acquire")
        return self.f.emit(I64.integer(1), f"extractvalue {{ i64, i1 }} {pair}, 1")

    def run_one_of(self, unclaimed: Var) -> None:
        with self.f.when(self.swap(Field.UNCLAIMED, unclaimed, unclaimed - 1)):
            # The job cannot change now, since it waits for this task.
            function, frame, tasks = map(self.get, (Field.FUNCTION, Field.FRAME, Field.TASKS))
            self.f.invoke(function, frame, tasks - unclaimed, tasks)
            self.add(Field.UNFINISHED, -1)

    def pause(self, spins: Var) -> None:
        if self._target.is_x86:
            self.f.perform("llvm.x86.sse2.pause")
        elif self._target.is_arm:
            self.f.perform("llvm.aarch64.hint", self.f.constant(I32, 1))
        # On a crowded machine, the thread that is being waited for may need this core.
        with self.f.when(((spins + 1) % _SPINS_PER_YIELD).equals(0)):
            self.f.invoke(self.get(Field.YIELD))


def define_pool(module: Module, target: Target) -> None:
    _define_parallel(module.function("parallel", 4), target)
    _define_serve(module.function("serve", 1), target)


def _define_parallel(f: Function, target: Target) -> None:
    """Call ``function(frame, task, tasks)`` for each task, and return when all are done."""
    address, function, frame, tasks = f.args
    box, alone = _Mailbox(address, target), f.label()
    f.jump_if(tasks.equals(1), alone)
    f.jump_if(box.swap(Field.OWNED, f.integer(0), f.integer(1)) ^ 1, alone)
    for field, value in (Field.FUNCTION, function), (Field.FRAME, frame), (Field.TASKS, tasks):
        box.set(field, value)
    box.set(Field.UNFINISHED, tasks - 1)
    box.set(Field.UNCLAIMED, tasks - 1)
    f.invoke(function, frame, 0, tasks)
    spins = Cell(f.integer(0))
    with f.forever() as finished:
        f.jump_if(box.get(Field.UNFINISHED).equals(0), finished)
        with f.when((unclaimed := box.get(Field.UNCLAIMED)) > 0):
            box.run_one_of(unclaimed)
        box.pause(spins.value)
        spins.value += 1
    box.set(Field.OWNED, 0)
    f.finish()
    f.enter(alone)
    with f.loop(0, tasks) as task:
        f.invoke(function, frame, task, tasks)


def _define_serve(f: Function, target: Target) -> None:
    """Run tasks until none has come for a while."""
    box = _Mailbox(f.args[0], target)
    box.add(Field.AWAKE, 1)
    spins = Cell(f.integer(0))
    with flushing_denormals(f, target), f.forever() as idle:
        with f.when((unclaimed := box.get(Field.UNCLAIMED)) > 0):
            box.run_one_of(unclaimed)
            spins.value = f.integer(0)
        f.jump_if((spins.value > _IDLE_SPINS) & box.get(Field.OWNED).equals(0), idle)
        box.pause(spins.value)
        spins.value += 1
    box.add(Field.AWAKE, -1)


class Pool:
    """The one set of workers of this process."""

    def __init__(self, code: MachineCode) -> None:
        self.code = code
        self._serve = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(code.address("serve"))
        self._mailbox = (ctypes.c_int64 * len(Field))()
        self.address = ctypes.addressof(self._mailbox)
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self._mailbox[:] = [0] * len(Field)
        self._mailbox[Field.YIELD] = ctypes.cast(give_way, ctypes.c_void_p).value or 0
        self._calls: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._lock, self._workers = threading.Lock(), 0

    def wake(self, workers: int) -> None:
        """See that so many workers are spinning, or soon will be."""
        missing = workers - self._mailbox[Field.AWAKE] - self._calls.qsize()
        if missing <= 0:
            return
        with self._lock:
            for _ in range(self._workers, workers):
                threading.Thread(target=self._work, name="tectum", daemon=True).start()
                self._workers += 1
        for _ in range(missing):
            self._calls.put(None)

    def _work(self) -> None:
        while True:
            self._calls.get()
            self._serve(self.address)
