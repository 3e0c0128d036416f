"""Writes LLVM IR with Python's operators and ``with`` blocks.

It writes text directly, because ``llvmlite.ir`` would take longer to build a cell than LLVM takes
to compile it.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

_LONG_LINES = 8000
_NAME, _DEFINED = re.compile(r"%[av][\w.]+"), re.compile(r"(%[\w.]+) = ")

Operand: TypeAlias = "Var | float"


class Type(NamedTuple):
    """A scalar, or a vector of ``lanes`` of them."""

    is_float: bool
    bits: int
    lanes: int = 0

    def __str__(self) -> str:
        element = {32: "float", 64: "double"}[self.bits] if self.is_float else f"i{self.bits}"
        return f"<{self.lanes} x {element}>" if self.lanes else element

    @property
    def suffix(self) -> str:
        """As in the name of an intrinsic."""
        return f"v{self.lanes}" * bool(self.lanes) + f"{'f' if self.is_float else 'i'}{self.bits}"

    def times(self, lanes: int) -> Type:
        return self._replace(lanes=lanes)

    def integer(self, bits: int | None = None) -> Type:
        return Type(False, bits or self.bits, self.lanes)

    def literal(self, number: float) -> str:
        if not self.is_float:
            half = 2 ** (self.bits - 1)
            return str((int(number) + half) % (2 * half) - half)
        with np.errstate(over="ignore"):
            rounded = np.float64(np.float32(number) if self.bits == 32 else number)
        return f"0x{int(rounded.view(np.uint64)):016X}"


I32, I64, F64 = Type(False, 32), Type(False, 64), Type(True, 64)


class Var:
    """A number or vector in a register. Integer division and ``>>`` are unsigned."""

    def __init__(self, function: Function, type: Type, name: str) -> None:
        self.function, self.type, self.name = function, type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Operand) -> Var:
        return other if isinstance(other, Var) else self.function.constant(self.type, other)

    def _binary(self, for_integers: str, for_floats: str, other: Operand) -> Var:
        op = for_floats if self.type.is_float else for_integers
        return self.function.emit(self.type, f"{op} {self}, {self.like(other).name}")

    def _compare(self, for_integers: str, for_floats: str, other: Operand) -> Var:
        op = f"fcmp {for_floats}" if self.type.is_float else f"icmp {for_integers}"
        return self.function.emit(self.type.integer(1), f"{op} {self}, {self.like(other).name}")

    def __add__(self, other: Operand) -> Var:
        return self._binary("add", "fadd", other)

    def __sub__(self, other: Operand) -> Var:
        return self._binary("sub", "fsub", other)

    def __mul__(self, other: Operand) -> Var:
        return self._binary("mul", "fmul", other)

    def __truediv__(self, other: Operand) -> Var:
        return self._binary("udiv", "fdiv", other)

    def __mod__(self, other: Operand) -> Var:
        return self._binary("urem", "frem", other)

    def __and__(self, other: Operand) -> Var:
        return self._binary("and", "", other)

    def __or__(self, other: Operand) -> Var:
        return self._binary("or", "", other)

    def __xor__(self, other: Operand) -> Var:
        return self._binary("xor", "", other)

    def __lshift__(self, other: Operand) -> Var:
        return self._binary("shl", "", other)

    def __rshift__(self, other: Operand) -> Var:
        return self._binary("lshr", "", other)

    __radd__, __rmul__, __floordiv__ = __add__, __mul__, __truediv__

    def __rsub__(self, other: float) -> Var:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Var:
        return self.like(other) / self

    def __neg__(self) -> Var:
        return self.function.emit(self.type, f"fneg {self}")

    def __abs__(self) -> Var:
        return self.apply("fabs")

    def __lt__(self, other: Operand) -> Var:
        return self._compare("slt", "olt", other)

    def __le__(self, other: Operand) -> Var:
        return self._compare("sle", "ole", other)

    def __gt__(self, other: Operand) -> Var:
        return self._compare("sgt", "ogt", other)

    def __ge__(self, other: Operand) -> Var:
        return self._compare("sge", "oge", other)

    def equals(self, other: Operand) -> Var:
        return self._compare("eq", "oeq", other)

    def differs(self, other: Operand) -> Var:
        """True for NaN, too."""
        return self._compare("ne", "une", other)

    def choose(self, a: Operand, b: Operand) -> Var:
        """``a`` where this condition holds, and ``b`` elsewhere."""
        typed = next((side for side in (a, b) if isinstance(side, Var)), self.function.integer(0))
        return self.function.emit(typed.type, f"select {self}, {typed.like(a)}, {typed.like(b)}")

    def at_most(self, bound: Operand) -> Var:
        """NaN stays NaN."""
        return (self > bound).choose(bound, self)

    def at_least(self, bound: Operand) -> Var:
        return (self < bound).choose(bound, self)

    def apply(self, intrinsic: str, *others: Operand) -> Var:
        name = f"llvm.{intrinsic}.{self.type.suffix}"
        return self.function.call(name, self.type, self, *map(self.like, others))

    def fma(self, factor: Operand, addend: Operand) -> Var:
        return self.apply("fmuladd", factor, addend)

    def cast(self, instruction: str, type: Type) -> Var:
        if type == self.type:
            return self
        return self.function.emit(type, f"{instruction} {self} to {type}")

    def shuffle(self, lanes: Iterable[int], other: Var | None = None) -> Var:
        picks = self.function.vector(I32, list(lanes))
        second = other or f"{self.type} poison"
        type = self.type.times(picks.type.lanes)
        return self.function.emit(type, f"shufflevector {self}, {second}, {picks}")

    def splat(self, lanes: int) -> Var:
        type = self.type.times(1)
        single = self.function.emit(type, f"insertelement {type} poison, {self}, i64 0")
        return single.shuffle([0] * lanes)

    def first(self) -> Var:
        return self.function.emit(self.type.times(0), f"extractelement {self}, i64 0")

    def pointer(self, element: Type) -> Pointer:
        return Pointer(self.function, element, self.function.assign(f"inttoptr {self} to ptr"))


class Pointer:
    """An address, which counts in elements."""

    def __init__(self, function: Function, element: Type, name: str) -> None:
        self.function, self.element, self.name = function, element, name

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def __add__(self, offset: Var | int) -> Pointer:
        step = f"getelementptr {self.element}, {self}, {self.function.integer(offset)}"
        return Pointer(self.function, self.element, self.function.assign(step))

    def __getitem__(self, index: Var | int) -> Var:
        return (self + index).load()

    def __setitem__(self, index: Var | int, value: Operand) -> None:
        typed = value if isinstance(value, Var) else self.function.constant(self.element, value)
        (self + index).store(typed)

    def address(self) -> Var:
        return self.function.emit(I64, f"ptrtoint {self} to i64")

    def load(self, lanes: int = 0, mask: Var | None = None) -> Var:
        """Lanes outside the mask are zero, and their memory is not touched."""
        function, type = self.function, self.element.times(lanes)
        if mask is None:
            return function.emit(type, f"load {type}, {self}, align 1")
        name, alignment = f"llvm.masked.load.{type.suffix}.p0", function.constant(I32, 1)
        return function.call(name, type, self, alignment, mask, function.constant(type, 0))

    def store(self, value: Var, mask: Var | None = None) -> None:
        function = self.function
        if mask is None:
            function.write(f"store {value}, {self}, align 1")
        else:
            name = f"llvm.masked.store.{value.type.suffix}.p0"
            function.perform(name, value, self, function.constant(I32, 1), mask)


class Cell:
    """A variable, which LLVM keeps in a register."""

    def __init__(self, initial: Var) -> None:
        self._slot = initial.function.array(initial.type, 1)
        self.value = initial

    @property
    def value(self) -> Var:
        return self._slot.load(self._slot.element.lanes)

    @value.setter
    def value(self, new: Var) -> None:
        self._slot.store(new)


class Function:
    """A function whose arguments and result are all 64-bit integers, addresses among them."""

    def __init__(self, module: Module, name: str, arity: int) -> None:
        self.module, self.name = module, name
        self.args = [Var(self, I64, f"%a{index}") for index in range(arity)]
        self.parameters = list(map(str, self.args))
        self._numbers = itertools.count()
        self._entry: dict[str, str] = {}
        self._lines: list[str] = []
        self._types: dict[str, Type] = {}

    def write(self, line: str) -> None:
        self._lines.append(line)

    def assign(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.write(f"{name} = {instruction}")
        return name

    def emit(self, type: Type, instruction: str) -> Var:
        self._types[name := self.assign(instruction)] = type
        return Var(self, type, name)

    def constant(self, type: Type, number: float) -> Var:
        text = type.literal(number)
        return Var(self, type, f"splat ({type.times(0)} {text})" if type.lanes else text)

    def vector(self, element: Type, numbers: Sequence[float]) -> Var:
        text = ", ".join(f"{element} {element.literal(number)}" for number in numbers)
        return Var(self, element.times(len(numbers)), f"<{text}>")

    def integer(self, number: Var | int) -> Var:
        return number if isinstance(number, Var) else self.constant(I64, number)

    def first_lanes(self, count: Var, lanes: int) -> Var:
        """A mask that holds the first ``count`` lanes."""
        bound = count.at_most(lanes).cast("trunc", I32).splat(lanes)
        return self.vector(I32, range(lanes)) < bound

    def array(self, element: Type, length: int) -> Pointer:
        name = f"%v{next(self._numbers)}"
        self._entry[name] = f"{name} = alloca {element}, i64 {length}"
        return Pointer(self, element, name)

    def invariant(self, address: Var, index: int) -> Var:
        """A word at an argument's or an invariant's address, loaded once, on entry."""
        name = f"%{address.name[1:]}.{index}"
        self._entry[name] = (
            f"{name}.base = inttoptr {address} to ptr\n"
            f"{name}.at = getelementptr i64, ptr {name}.base, i64 {index}\n"
            f"{name} = load i64, ptr {name}.at"
        )
        return Var(self, I64, name)

    def _declare(self, name: str, result: object, args: Sequence[Var | Pointer]) -> str:
        types = ", ".join(str(arg.type) if isinstance(arg, Var) else "ptr" for arg in args)
        self.module.declarations[name] = f"declare {result} @{name}({types})"
        return f"call {result} @{name}({', '.join(map(str, args))})"

    def call(self, intrinsic: str, result: Type, *args: Var | Pointer) -> Var:
        return self.emit(result, self._declare(intrinsic, result, args))

    def perform(self, intrinsic: str, *args: Var | Pointer) -> None:
        self.write(self._declare(intrinsic, "void", args))

    def address_of(self, function: Function) -> Var:
        return self.emit(I64, f"ptrtoint ptr @{function.name} to i64")

    def invoke(self, callee: Function | Var, *args: Var | Pointer | float) -> Var:
        """Call a function of this module, or the one at an address."""
        target = f"@{callee.name}" if isinstance(callee, Function) else callee.pointer(I64).name
        zero = self.constant(I64, 0)
        words = [arg.address() if isinstance(arg, Pointer) else zero.like(arg) for arg in args]
        return self.emit(I64, f"call i64 {target}({', '.join(map(str, words))})")

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def enter(self, label: str) -> None:
        """Fall through to a new block."""
        self.write(f"br label %{label}\n{label}:")

    def jump_if(self, condition: Var, label: str) -> None:
        onward = self.label()
        self.write(f"br {condition}, label %{label}, label %{onward}\n{onward}:")

    def finish(self, result: Var | float = 0) -> None:
        self.write(f"ret {self.constant(I64, 0).like(result)}\n{self.label()}:")

    @contextlib.contextmanager
    def when(self, condition: Var) -> Iterator[None]:
        done = self.label()
        self.jump_if(condition ^ 1, done)
        yield
        self.enter(done)

    @contextlib.contextmanager
    def forever(self) -> Iterator[str]:
        """Repeat a block until it jumps to the label that this yields."""
        head, done = self.label(), self.label()
        self.enter(head)
        yield done
        self.write(f"br label %{head}\n{done}:")

    @contextlib.contextmanager
    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Var]:
        counter = Cell(self.constant(I64, 0).like(start))
        with self.forever() as done:
            index = counter.value
            self.jump_if(index >= stop, done)
            yield index
            counter.value = index + step

    @contextlib.contextmanager
    def separable(self) -> Iterator[None]:
        """A block that leaves no value behind, and that no jump leaves.

        In a long function it becomes a call, as LLVM's time grows with the square of the length.
        """
        if len(self._lines) < _LONG_LINES:
            yield
            return
        outer, callee = (
            (self._entry, self._lines),
            self.module.function(f"block{len(self.module)}", 0),
        )
        self._entry, self._lines = callee._entry, callee._lines
        yield
        self._entry, self._lines = outer
        text = str(callee)
        for name in sorted(set(_NAME.findall(text)).difference(_DEFINED.findall(text))):
            if name in self._types or name.startswith("%a"):  # an argument or an invariant
                callee.parameters.append(f"{self._types.get(name, I64)} {name}")
            else:
                callee.parameters.append(f"ptr {name}")
        self.assign(f"call i64 @{callee.name}({', '.join(callee.parameters)})")

    def __str__(self) -> str:
        head = f"define i64 @{self.name}({', '.join(self.parameters)}) #0 {{"
        return "\n".join([head, *self._entry.values(), *self._lines, "ret i64 0\n}"])


class Module:
    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self._functions: list[Function] = []

    def function(self, name: str, arity: int) -> Function:
        self._functions.append(Function(self, name, arity))
        return self._functions[-1]

    def __len__(self) -> int:
        return len(self._functions)

    def __str__(self) -> str:
        # Without the width, LLVM halves 512-bit vectors on the CPUs that it thinks prefer that.
        attributes = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'
        return "\n\n".join([*self.declarations.values(), *map(str, self._functions), attributes])
