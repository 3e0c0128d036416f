"""Cuts a sweep over sequences into chunks of whole steps.

Sequences are sorted from longest to shortest, so those still running at a step are the first few.
Rows are packed step after step with no padding, in order of time whichever way the sweep goes.
"""

from typing import NamedTuple

from tectum_backend_cpu._ir import I64, Cell, Module, Pointer

MOST_ROWS = 512


class Chunk(NamedTuple):
    """Tables that describe the current chunk."""

    totals: Pointer
    """Its rows, and the steps of the sweep that have been handed out."""
    step: Pointer
    """For each of its steps, in the order of the sweep: the index,"""
    live: Pointer
    """how many sequences run,"""
    first_row: Pointer
    """and where their rows begin."""
    row_slot: Pointer
    """For each of its rows: which sequence,"""
    row_step: Pointer
    """and which step."""

    @staticmethod
    def at(memory: Pointer) -> "Chunk":
        return Chunk(*(memory + index * MOST_ROWS for index in range(len(Chunk._fields))))


CHUNK_WORDS = len(Chunk._fields) * MOST_ROWS


def define_next_chunk(module: Module) -> None:
    """Describe the next steps that have at most ``limit`` rows together, and return how many."""
    f = module.function("next_chunk", 5)
    memory, table, count, reverse, limit = f.args
    chunk, lengths, backwards = Chunk.at(memory.pointer(I64)), table.pointer(I64), reverse > 0
    longest, done = lengths[0], chunk.totals[1]
    steps, rows, live = Cell(f.integer(0)), Cell(f.integer(0)), Cell(count)
    with f.forever() as full:
        k = steps.value
        f.jump_if(done + k >= longest, full)
        step = backwards.choose(longest - 1 - (done + k), done + k)
        with f.forever() as grown:
            f.jump_if(live.value >= count, grown)
            f.jump_if(lengths[live.value] <= step, grown)
            live.value += 1
        with f.forever() as shrunk:
            f.jump_if(lengths[live.value - 1] > step, shrunk)
            live.value -= 1
        f.jump_if(rows.value + live.value > limit, full)
        chunk.step[k], chunk.live[k], chunk.first_row[k] = step, live.value, rows.value
        rows.value += live.value
        steps.value = k + 1
    with f.loop(0, steps.value) as k:
        step, running, before = chunk.step[k], chunk.live[k], chunk.first_row[k]
        first = chunk.first_row[k] = backwards.choose(rows.value - before - running, before)
        with f.loop(0, running) as slot:
            chunk.row_slot[first + slot], chunk.row_step[first + slot] = slot, step
    chunk.totals[0], chunk.totals[1] = rows.value, done + steps.value
    f.finish(steps.value)
