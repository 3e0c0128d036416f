"""A loop as one kernel: a team of threads takes each example through all the steps.

The weights stay in the team's registers, and what one stage hands to the next in shared memory.
Examples never meet, so there is no barrier across the grid.
"""

from collections.abc import Sequence

from tectum.compiler import Buffer, Operation, Place, Role, Stage, is_shared_product
from tectum_backend_cupy._codegen.module import WARP, Launch, Module, team_for
from tectum_backend_cupy._codegen.operations import emit_stage, matrix_strides
from tectum_backend_cupy._codegen.site import HERE, Site
from tectum_backend_cupy._codegen.source import Integer

WEIGHT_BYTES = 160 * 4
"""Of a thread's 255 registers, which 256 threads can each have on every architecture."""
_CHIP_BYTES = 46 * 2**10
"""A little under the shared memory that a block can have without asking."""


class Persistent:
    def __init__(self, stages: Sequence[Stage], module: Module, halt: Place | None = None) -> None:
        self._stages, self._module, self._source, self._halt = stages, module, module.source, halt
        products = [s for s in stages if isinstance(s, Operation) and is_shared_product(s)]
        widths = [stage.shape.width for stage in stages] + [_depth(stage) for stage in products]
        self._team = team_for(max(widths))
        self._block = max(self._team, WARP)
        splits = [1 << power for power in range(min(self._team, WARP).bit_length())]
        self._splits = {
            stage: min(splits, key=lambda split: self._held(stage, split)) for stage in products
        }
        read = {place.buffer for stage in stages for place in stage.sources}
        written = dict.fromkeys(place.buffer for stage in stages for place in stage.targets)
        # The states of a grid reach back a whole row of it, so they stay in global memory.
        on_chip = [buffer for buffer in written if buffer in read and buffer.key is None]
        self._site = Site(module.source, module.memory, self._team, on_chip)
        self._states = [buffer for buffer in on_chip if buffer.role is Role.STATE]

    def _held(self, product: Operation, split: int) -> int:
        """The weights in each thread, as ``Weights`` deals them out."""
        passes = -(-product.node.width // (self._team // split))
        return passes * -(-_depth(product) // (4 * split)) * 4

    def fits(self, itemsize: int) -> bool:
        held = sum(self._held(stage, split) for stage, split in self._splits.items())
        on_chip = sum(_padded(buffer) for buffer in (*self._site.on_chip, *self._states))
        teams = self._block // self._team
        return held * itemsize <= WEIGHT_BYTES and teams * on_chip * itemsize <= _CHIP_BYTES

    def emit(self) -> Launch:
        module, source, shape = self._module, self._source, self._stages[0].shape
        places = [place for stage in self._stages for place in (*stage.sources, *stage.targets)]
        with module.kernel(shape, places, self._team, block=self._block, by_example=True) as launch:
            module.locate_example(shape.axis, "job")
            self._declare()
            self._move_states(inwards=True)
            source.line("const i64 end = length < last ? length : last;")
            forwards = "i64 step = first; step < end; ++step"
            backwards = "i64 step = end - 1; step >= first; --step"
            with source.block(f"for ({backwards if module.reverse else forwards})"):
                source.line(f"const i64 row = steps.row_of(step) + slot, turn = {module.turn};")
                self._step()
            self._move_states(inwards=False)
        return launch

    def _declare(self) -> None:
        source, site = self._source, self._site
        for buffer in site.on_chip:
            name, halves = site.chip_name(buffer), "[2]" * (buffer in self._states)
            size = f"[{self._block // self._team}]{halves}[{_padded(buffer)}]"
            source.line(f"__shared__ __align__(16) real {name}_teams{size};")
            source.line(f"const auto {name} = {name}_teams[threadIdx.x / {self._team}];")
        source.line("int half = 0;")
        for index, (stage, split) in enumerate(self._splits.items()):
            kind = f"Weights<{self._team}, {_depth(stage)}, {stage.node.width}, {split}>"
            down, across = matrix_strides(stage)
            source.line(f"{kind} weights{index}({site.top(stage.sources[1])}, {down}, {across});")

    def _move_states(self, *, inwards: bool) -> None:
        """Between chunks, both places of a state's ring hold its latest value."""
        site, turns = self._site, (Integer("0"), Integer("1"))
        for buffer in self._states:
            place = Place(buffer, buffer.shape)
            here = f"{site.row(place)}[column]"
            ring = [f"{site.global_row(place, HERE._replace(turn=turn))}[column]" for turn in turns]
            with site.columns(buffer.shape.width):
                self._source.line(" = ".join([here, ring[0]] if inwards else [*ring, here]) + ";")
        self._sync()

    def _step(self) -> None:
        for stage in self._stages:
            with self._source.block():
                if isinstance(stage, Operation) and stage in self._splits:
                    self._multiply(stage)
                else:
                    emit_stage(stage, self._site)
            self._sync()
        self._source.line("half = 1 - half;")
        if self._halt:
            self._source.line(f"if (*{self._site.row(self._halt)} != 0) break;")

    def _multiply(self, stage: Operation) -> None:
        site, (x, _, *addend) = self._site, stage.sources
        operands = f"{site.row(x)}, {site.row(*addend) if addend else 'nullptr'}"
        call = f"weights{list(self._splits).index(stage)}.multiply({operands}"
        with self._source.block(f"{call}, [&](int column, real value)", end=");"):
            site.store(stage.target, "value")

    def _sync(self) -> None:
        self._source.line(f"Team<{self._team}>::sync();")


def _depth(product: Operation) -> int:
    return product.sources[0].shape.width


def _padded(buffer: Buffer) -> int:
    return -(-buffer.shape.size // 4) * 4
